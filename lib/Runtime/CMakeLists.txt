find_package(Threads REQUIRED)

add_library(PDRuntime STATIC
  Cluster/CallLink.cpp
  Cluster/Cluster.cpp
  Cluster/ClusterSpec.cpp
  Cluster/CrossTaskGroup.cpp
  Cluster/LoadMpi.cpp
  Cluster/Mailbox.cpp
  Cluster/RemoteDevice.cpp
  Cluster/Transfers.cpp
  Collectives/Agreement.cpp
  Collectives/Channels.cpp
  Collectives/Collectives.cpp
  Collectives/Exchange.cpp
  Collectives/Groups.cpp
  Collectives/SliceCopies.cpp
  Compile/CompileCache.cpp
  Compile/Compiler.cpp
  Compile/Differences.cpp
  Compile/Process.cpp
  Compile/Verify.cpp
  Core/Arenas.cpp
  Core/Cancellation.cpp
  Core/Cgroups.cpp
  Core/Context.cpp
  Core/Device.cpp
  Core/DeviceRegistry.cpp
  Core/Host.cpp
  Core/Modules.cpp
  Core/Plugins.cpp
  Core/Tensor.cpp
  Devices/CPU/Combine.cpp
  Devices/CPU/CpuDevice.cpp
  Devices/CPU/MemoryPool.cpp
  Devices/CPU/SharedMemory.cpp
  Devices/GPU/Blas.cpp
  Devices/GPU/Copies.cpp
  Devices/GPU/CudaApi.cpp
  Devices/GPU/Gpu.cpp
  Devices/GPU/GpuDevice.cpp
  Devices/GPU/Nccl.cpp
  Devices/GPU/Program.cpp
  Devices/GPU/Simulator.cpp
  Devices/Logging/LoggingDevice.cpp
  Eager/Function.cpp
  Eager/Handle.cpp
  Eager/Op.cpp
  Eager/OpRunner.cpp
  Eager/Snapshot.cpp
  Execution/Allocations.cpp
  Execution/Call.cpp
  Execution/CallCoordinator.cpp
  Execution/CallQueue.cpp
  Execution/Executable.cpp
  Execution/HostCall.cpp
  Execution/HostLibrary.cpp
  Execution/Launcher.cpp
  Execution/PreparedWeights.cpp
  Execution/Print.cpp
  Execution/Runner.cpp
  Execution/Sort.cpp
  Execution/Trace.cpp
  Execution/Watchdog.cpp
  IO/Checkpoint.cpp
  IO/Distribution.cpp
  IO/Outputs.cpp
  Threading/ThreadTeam.cpp
  Threading/Threads.cpp)
target_include_directories(PDRuntime PRIVATE .)
target_link_libraries(PDRuntime
  PUBLIC PDSupport
  PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

# For `#pragma omp simd` alone: no OpenMP library is linked. Clang warns about
# the loops that a sanitizer keeps it from vectorising.
set_source_files_properties(Devices/CPU/Combine.cpp PROPERTIES COMPILE_OPTIONS
  "-fopenmp-simd;-fno-trapping-math;$<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>")

target_include_directories(PDRuntime SYSTEM PRIVATE ${PDEV_JSON_INCLUDE_DIR})
set(definitions PDEV_VERSION="${PROJECT_VERSION}" PDEV_LIBRARY_FOLDER="${CMAKE_INSTALL_LIBDIR}")
target_compile_definitions(PDRuntime PRIVATE ${definitions})
pdev_join_folders(PDRuntime)

# pdev_runtime_module(<name> <source>...)
# A library that the runtime loads on demand; see Core/Modules.h.
function(pdev_runtime_module name)
  add_library(${name} MODULE ${ARGN})
  target_include_directories(${name} PRIVATE .)
  target_compile_definitions(${name} PRIVATE ${definitions})
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  add_dependencies(PDRuntime ${name})
endfunction()

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI COMPONENTS CXX)
if(MPI_FOUND)
  pdev_runtime_module(pdev_mpi Cluster/MpiBackEnd.cpp)
  target_link_libraries(pdev_mpi PRIVATE MPI::MPI_CXX)
endif()

set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS context)

# The unit tests link these too, to run kernels of their own.
add_library(PDSimGPU OBJECT
  Devices/SimGPU/Blas.cpp
  Devices/SimGPU/Controls.cpp
  Devices/SimGPU/Driver.cpp
  Devices/SimGPU/Grid.cpp
  Devices/SimGPU/Memory.cpp
  Devices/SimGPU/Nccl.cpp
  Devices/SimGPU/Stream.cpp)
target_include_directories(PDSimGPU PRIVATE .)
target_compile_definitions(PDSimGPU PRIVATE ${definitions})
target_link_libraries(PDSimGPU PRIVATE PDSupport Boost::context Threads::Threads)
pdev_join_folders(PDSimGPU)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/Devices/SimGPU/exports.map)
pdev_runtime_module(pdev_simgpu)
target_link_libraries(pdev_simgpu PRIVATE PDSimGPU)
target_link_options(pdev_simgpu PRIVATE LINKER:--version-script=${exports},--gc-sections)
set_target_properties(pdev_simgpu PROPERTIES LINK_DEPENDS ${exports})
