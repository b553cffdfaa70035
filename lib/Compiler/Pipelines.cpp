//===- Pipelines.cpp - The named pipelines --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Compiler/Pipelines.h"

#include "ParallelDevice/Codegen/Passes.h"
#include "ParallelDevice/Transforms/Canonicalize.h"
#include "ParallelDevice/Transforms/Passes.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/BufferizationToMemRef/BufferizationToMemRef.h"
#include "mlir/Conversion/ControlFlowToSCF/ControlFlowToSCF.h"
#include "mlir/Conversion/ConvertToLLVM/ToLLVMPass.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/MathToFuncs/MathToFuncs.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Bufferization/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::pdev;

static void addCleanUp(OpPassManager &passes,
                       const Canonicalizers &canonicalizers) {
  passes.addPass(canonicalizers.create());
  passes.addPass(createCSEPass());
}

static void addChecksAndShapes(OpPassManager &program,
                               NormalizePassOptions options) {
  Canonicalizers canonicalizers;
  program.addPass(createNormalizePass(options));
  // Canonicalization assumes that casts and slices are valid, so check first.
  program.addPass(createInsertChecksPass());
  addCleanUp(program, canonicalizers);
  program.addPass(memref::createResolveShapedTypeResultDimsPass());
  addCleanUp(program, canonicalizers);
  program.addPass(createReportFailedChecksPass());
}

void pdev::buildPartitionPipeline(OpPassManager &passes,
                                  const PartitionOptions &options) {
  passes.addPass(createUnrollManualPass());
  // The checks must see the whole tensors, and the rules their static shapes.
  addChecksAndShapes(passes.nest<func::FuncOp>(), {/*keepSignedness=*/true});
  passes.addPass(createUnmergeDimsPass());
  passes.addPass(createSplitConstantsPass());
  passes.addPass(
      createChooseLayoutsPass({options.chooseLayouts, options.memoryLimit}));
  passes.addPass(createSplitBatchPass());
  passes.addPass(createPropagateLayoutsPass());
  passes.addPass(createVerifyLayoutsPass({"propagation"}));
  passes.addPass(createInsertReshardsPass());
  passes.addPass(createDeferReductionsPass());
  passes.addPass(createAssignStagesPass({options.memoryLimit}));
  passes.addPass(createVerifyLayoutsPass({"reshards"}));
  passes.addPass(createChooseCollectivesPass());
  passes.addPass(createLocalizePass());
  passes.addPass(createScheduleMicrobatchesPass());
}

void pdev::buildDistributePipeline(OpPassManager &passes,
                                   const DistributeOptions &options) {
  passes.addPass(createUnrollManualPass());
  if (options.replicate)
    passes.addPass(createReplicateFunctionPass(
        {llvm::to_vector(options.devices), options.count}));
  passes.addPass(createResolveDevicesPass({llvm::to_vector(options.devices),
                                           llvm::to_vector(options.deviceTypes),
                                           options.softPlacement}));
  passes.addPass(createReplicateOpsPass());
  passes.addPass(createLowerLayoutChangesPass());
  passes.addPass(createMergeReplicatesPass());
  passes.addPass(createPlacePass());
  passes.addPass(createVerifyCollectivesPass());
  passes.addPass(createVerifySchedulePass());
}

void pdev::buildOutlinePipeline(OpPassManager &passes) {
  passes.addPass(createOutlineProgramsPass());
  addChecksAndShapes(passes.nest<func::FuncOp>(), {});

  passes.addPass(createRefineResultsPass());
}

/// Leaves tensors in linalg ops and loops.
static void addTensorLowering(OpPassManager &passes,
                              const Canonicalizers &canonicalizers,
                              bool forGpu) {
  passes.addPass(createStripExecutablePass());
  OpPassManager &tensors = passes.nest<func::FuncOp>();
  tensors.addPass(createPromoteVariablesPass());
  tensors.addPass(createLowerStructuredOpsPass({forGpu}));
  addCleanUp(tensors, canonicalizers);
}

static void addCpuFusion(OpPassManager &passes,
                         const Canonicalizers &canonicalizers,
                         const CpuOptions &options) {
  OpPassManager &tensors = passes.nest<func::FuncOp>();
  // Fusion would bury the casts before a contraction, and may form further
  // ones.
  tensors.addPass(createFormContractionsPass({options.targetCpu}));
  tensors.addPass(createBatchStepsPass());
  tensors.addPass(createCSEPass());
  tensors.addPass(createFusePass());
  tensors.addPass(createFormContractionsPass({options.targetCpu}));
  tensors.addPass(createRecomputeScoresPass());
  tensors.addPass(createFuseEpiloguesPass());
  tensors.addPass(createFormAttentionPass());
  if (options.prepareWeights) {
    tensors.addPass(createPackWeightsPass({options.targetCpu}));
    tensors.addPass(createCSEPass());
    passes.addPass(createHoistWeightsPass());
  }
  addCleanUp(passes.nest<func::FuncOp>(), canonicalizers);
}

static void addBufferization(OpPassManager &passes,
                             const Canonicalizers &canonicalizers) {
  passes.addPass(createBufferizePass());
  OpPassManager &buffers = passes.nest<func::FuncOp>();
  addCleanUp(buffers, canonicalizers);
  buffers.addPass(createReuseBuffersPass());
  buffers.addPass(createBindBuffersPass());
}

static void addPlanning(OpPassManager &passes,
                        const Canonicalizers &canonicalizers) {
  passes.addNestedPass<func::FuncOp>(createPlanBuffersPass());

  // Only what the plan has left is freed at run time.
  passes.addNestedPass<func::FuncOp>(
      bufferization::createOwnershipBasedBufferDeallocationPass());
  passes.addPass(canonicalizers.create());
  passes.addPass(bufferization::createBufferDeallocationSimplificationPass());
  passes.addPass(bufferization::createLowerDeallocationsPass());
  passes.addNestedPass<func::FuncOp>(createStackOwnershipListsPass());
  passes.addPass(createConvertBufferizationToMemRefPass());
  addCleanUp(passes, canonicalizers);
}

/// Leaves the bodies of linalg ops with what the kernel emitters know.
static void addBodyExpansions(OpPassManager &passes) {
  passes.addPass(createLowerAffinePass());
  passes.addPass(math::createMathExpandOpsPass({{"clampf"}}));
  passes.addPass(createConvertMathToFuncs());
}

static void addFlattening(OpPassManager &passes) {
  passes.addPass(memref::createExpandStridedMetadataPass());
  passes.addPass(createLowerAffinePass());
  passes.addPass(createCSEPass());
  passes.addPass(createSCFToControlFlowPass());
}

static void addHostLowering(OpPassManager &passes, const CpuOptions &options) {
  passes.addPass(createExpandMathPass({options.targetCpu}));
  // Nested, so that functions run in parallel.
  OpPassManager &functions = passes.nest<func::FuncOp>();
  functions.addPass(arith::createArithExpandOpsPass({/*includeBf16=*/true}));
  addFlattening(functions);
  passes.addPass(createLowerRuntimeCallsPass());
  passes.addPass(createConvertToLLVMPass({.allowPatternRollback = false}));
  passes.addPass(createReconcileUnrealizedCastsPass());
}

void pdev::buildBufferizePipeline(OpPassManager &passes,
                                  const CpuOptions &options) {
  Canonicalizers canonicalizers;
  addTensorLowering(passes, canonicalizers, /*forGpu=*/false);
  addCpuFusion(passes, canonicalizers, options);
  addBufferization(passes, canonicalizers);
  passes.addPass(createTileRowsPass({options.targetCpu}));
  passes.addNestedPass<func::FuncOp>(createInsertCommitPass());
  addPlanning(passes, canonicalizers);
  // Otherwise a buffer of dynamic size would last to the end of its block.
  passes.addNestedPass<func::FuncOp>(
      bufferization::createOptimizeAllocationLivenessPass());
}

void pdev::buildCpuPipeline(OpPassManager &passes, const CpuOptions &options) {
  passes.addNestedPass<func::FuncOp>(createLowerExpandShapePass());
  addBodyExpansions(passes);
  passes.addPass(createEmitKernelsPass({options.targetCpu}));
  addHostLowering(passes, options);
}

void pdev::buildGpuPipeline(OpPassManager &passes, const GpuOptions &options) {
  Canonicalizers canonicalizers;
  addTensorLowering(passes, canonicalizers, /*forGpu=*/true);
  OpPassManager &tensors = passes.nest<func::FuncOp>();
  tensors.addPass(createFusePass({/*forGpu=*/true}));
  tensors.addPass(createRecomputeScoresPass({/*forGpu=*/true}));
  addCleanUp(tensors, canonicalizers);
  addBufferization(passes, canonicalizers);
  passes.addNestedPass<func::FuncOp>(createTileGpuRowsPass());
  passes.addNestedPass<func::FuncOp>(createInsertCommitPass());
  addBodyExpansions(passes);
  // Deallocation comes later here, and refuses the loops of the helpers for
  // powers.
  passes.addPass(createLiftControlFlowToSCFPass());
  passes.addNestedPass<func::FuncOp>(
      createEmitGpuKernelsPass({options.allowTf32}));
  passes.addNestedPass<func::FuncOp>(createMoveScalarsPass());
  passes.addPass(createOutlineGpuKernelsPass());
  addPlanning(passes, canonicalizers);
  passes.addPass(createSymbolDCEPass());

  OpPassManager &kernels = passes.nest<gpu::GPUModuleOp>();
  kernels.addNestedPass<func::FuncOp>(createLowerExpandShapePass());
  addFlattening(kernels);
  kernels.addPass(createLowerKernelOpsPass());
  // The next pass would give each func.func a wrapper for C.
  kernels.addPass(createConvertToLLVMPass({.filterDialects = {"func"}}));
  kernels.addPass(createConvertGpuOpsToNVVMOps());
  // What libdevice does not have, such as counting bits.
  kernels.addPass(createConvertToLLVMPass({.filterDialects = {"math"}}));
  kernels.addPass(createReconcileUnrealizedCastsPass());
}

void pdev::buildHostPipeline(OpPassManager &passes, const CpuOptions &options) {
  passes.addNestedPass<func::FuncOp>(createLowerExpandShapePass());
  addHostLowering(passes, options);
}
