//===- Registration.cpp - Dialects and passes -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Compiler/Registration.h"

#include "ParallelDevice/Codegen/Passes.h"
#include "ParallelDevice/Compiler/Pipelines.h"
#include "ParallelDevice/Dialect/Exec/ExecOps.h"
#include "ParallelDevice/Import/Shard/Passes.h"
#include "ParallelDevice/Import/StableHLO/Passes.h"
#include "ParallelDevice/Import/TensorFlow/Passes.h"
#include "ParallelDevice/Import/Tosa/Passes.h"
#include "ParallelDevice/Transforms/Passes.h"
#include "mlir/Conversion/Passes.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Bufferization/Transforms/Passes.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

void pdev::registerDialects(DialectRegistry &registry) {
  registry.insert<PdevDialect, exec::ExecDialect>();
  registerBufferizationModels(registry);
  registerPartitioningRules(registry);
  registerStablehloDialects(registry);
  registerTensorFlowDialects(registry);
}

void pdev::registerDialectsWithUpstream(DialectRegistry &registry) {
  registerAllDialects(registry);
  registerAllExtensions(registry);
  registerBuiltinDialectTranslation(registry);
  registerGPUDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
  registerDialects(registry);
}

void pdev::registerPasses() {
  registerTensorFlowImportPasses();
  registerStablehloImportPasses();
  registerShardImportPasses();
  registerTosaImportPasses();
  registerTransformsPasses();
  registerCodegenPasses();
  PassPipelineRegistration<ImportOptions>(
      "pdev-import-pipeline", "From any front end to one function on linalg",
      buildImportPipeline);
  PassPipelineRegistration<PartitionOptions>(
      "pdev-partition-pipeline", "Split a function with layouts over its mesh",
      buildPartitionPipeline);
  PassPipelineRegistration<DistributeOptions>(
      "pdev-distribute-pipeline", "Replicate and place the entry function",
      buildDistributePipeline);
  PassPipelineRegistration<>("pdev-outline-pipeline",
                             "Make a specialised, checked program per device",
                             buildOutlinePipeline);
  PassPipelineRegistration<CpuOptions>("pdev-bufferize-pipeline",
                                       "Fuse, and plan the buffers",
                                       buildBufferizePipeline);
  PassPipelineRegistration<CpuOptions>("pdev-cpu-pipeline",
                                       "Emit CPU kernels, and lower to LLVM",
                                       buildCpuPipeline);
  PassPipelineRegistration<GpuOptions>(
      "pdev-gpu-pipeline", "Fuse, emit GPU kernels, and lower those to NVVM",
      buildGpuPipeline);
}

void pdev::registerUpstreamPassesInPipelines() {
  arith::registerArithExpandOpsPass();
  bufferization::registerBufferDeallocationSimplificationPass();
  bufferization::registerLowerDeallocationsPass();
  bufferization::registerOptimizeAllocationLivenessPass();
  bufferization::registerOwnershipBasedBufferDeallocationPass();
  math::registerMathExpandOpsPass();
  memref::registerExpandStridedMetadataPass();
  memref::registerResolveShapedTypeResultDimsPass();
  registerConvertBufferizationToMemRefPass();
  registerConvertGpuOpsToNVVMOpsPass();
  registerConvertMathToFuncsPass();
  registerConvertToLLVMPass();
  registerCSEPass();
  registerLiftControlFlowToSCFPass();
  registerLowerAffinePass();
  registerReconcileUnrealizedCastsPass();
  registerSCFToControlFlowPass();
  registerSymbolDCEPass();
}
