pdev_compiler_library(PDCodegen
  Buffers/BindBuffers.cpp
  Buffers/Bufferize.cpp
  Buffers/ComputeInSlot.cpp
  Buffers/ElideCopies.cpp
  Buffers/FillBorders.cpp
  Buffers/FusedModels.cpp
  Buffers/GrowInPlace.cpp
  Buffers/InsertCommit.cpp
  Buffers/KernelOps.cpp
  Buffers/LowerExpandShape.cpp
  Buffers/OverwriteInputs.cpp
  Buffers/PlanBuffers.cpp
  Buffers/ReuseBuffers.cpp
  Buffers/RowGroup.cpp
  Buffers/ServiceModels.cpp
  Buffers/StackOwnershipLists.cpp
  Buffers/TileRows.cpp
  CPU/BFloat.cpp
  CPU/EmitKernels.cpp
  CPU/ExpandMath.cpp
  CPU/Globals.cpp
  CPU/Link.cpp
  CPU/LowerRuntimeCalls.cpp
  CPU/Matmul/Attention.cpp
  CPU/Matmul/Blocks.cpp
  CPU/Matmul/Matmul.cpp
  CPU/Matmul/Multiplier.cpp
  CPU/Matmul/Staging.cpp
  CPU/Matmul/Tile.cpp
  CPU/NativeCode.cpp
  CPU/SplitModule.cpp
  CPU/Target.cpp
  CPU/TileForCaches.cpp
  CPU/VectorLoops.cpp
  CPU/WorkShare.cpp
  Constants.cpp
  GPU/Dispatcher.cpp
  GPU/Elementwise.cpp
  GPU/EmitKernels.cpp
  GPU/ExchangeKernels.cpp
  GPU/Gemm.cpp
  GPU/Kernels.cpp
  GPU/Libdevice.cpp
  GPU/LowerKernelOps.cpp
  GPU/MoveScalars.cpp
  GPU/OutlineKernels.cpp
  GPU/Ptx.cpp
  GPU/Reduction.cpp
  GPU/Simulator.cpp
  GPU/TileForBlocks.cpp
  GPU/TiledProduct.cpp
  Kernels/BodyEmitter.cpp
  Kernels/KernelBuilder.cpp
  Kernels/LoopNest.cpp
  Kernels/NestKey.cpp
  Kernels/Products.cpp
  Optimize.cpp
  Tensors/Contractions/BatchSteps.cpp
  Tensors/Contractions/Concatenations.cpp
  Tensors/Contractions/Factor.cpp
  Tensors/Contractions/FormAttention.cpp
  Tensors/Contractions/FormContractions.cpp
  Tensors/Contractions/Formulas.cpp
  Tensors/Contractions/FuseEpilogues.cpp
  Tensors/Contractions/RecomputeScores.cpp
  Tensors/Contractions/Softmax.cpp
  Tensors/Fuse.cpp
  Tensors/LowerStructuredOps.cpp
  Tensors/PromoteVariables.cpp
  Tensors/StripExecutable.cpp
  Tensors/Structured/Compaction.cpp
  Tensors/Structured/Convolution.cpp
  Tensors/Structured/Indexing.cpp
  Tensors/Structured/Loops.cpp
  Tensors/Structured/Parallel.cpp
  Tensors/Structured/RadixSort.cpp
  Tensors/Structured/Scan.cpp
  Tensors/Structured/Sort.cpp
  Tensors/UnitDims.cpp
  Tensors/Weights/HoistWeights.cpp
  Tensors/Weights/PackWeights.cpp
  Tensors/Weights/WeightAnalysis.cpp
  LINK PDDialect ${CMAKE_DL_LIBS})
target_include_directories(PDCodegen PRIVATE .)

# With lld as a library, pd-compile needs no linker where it runs.
if(LLD_FOUND)
  target_link_libraries(PDCodegen PRIVATE
    $<${PDEV_UNLESS_STATIC}:lldELF> $<${PDEV_UNLESS_STATIC}:lldCommon>)
  set_source_files_properties(CPU/Link.cpp PROPERTIES
    COMPILE_DEFINITIONS PDEV_HAVE_LLD SKIP_PRECOMPILE_HEADERS ON)
endif()

# These are on LLVM's IR, whose headers are large and whose Value is not MLIR's.
set_property(SOURCE CPU/SplitModule.cpp GPU/Libdevice.cpp GPU/Simulator.cpp
  PROPERTY UNITY_GROUP PDCodegenOnLLVM)
set_property(SOURCE CPU/NativeCode.cpp GPU/Ptx.cpp PROPERTY UNITY_GROUP PDCodegen)
set_property(SOURCE CPU/Link.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
