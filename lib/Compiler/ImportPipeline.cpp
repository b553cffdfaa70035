//===- ImportPipeline.cpp - From any front end to linalg ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Compiler/Pipelines.h"
#include "ParallelDevice/Import/Shard/Passes.h"
#include "ParallelDevice/Import/StableHLO/Passes.h"
#include "ParallelDevice/Import/TensorFlow/Passes.h"
#include "ParallelDevice/Import/Tosa/Passes.h"
#include "ParallelDevice/Transforms/Passes.h"
#include "mlir/Conversion/ControlFlowToSCF/ControlFlowToSCF.h"

using namespace mlir;
using namespace mlir::pdev;

// Nothing canonicalizes before placement, since that drops `pdev.device`.

void pdev::addEntrySelection(OpPassManager &passes,
                             const ImportOptions &options) {
  passes.addPass(createReadStablehloPass());
  passes.addPass(createVerifyLimitsPass());
  passes.addPass(createFlattenGraphsPass());
  passes.addPass(createInferResultsPass());
  passes.addPass(createReadSavedModelPass({options.function}));
  passes.addPass(createSelectEntryPass({options.function}));
}

void pdev::addEntryImport(OpPassManager &passes, const ImportOptions &options) {
  passes.addPass(createLiftControlFlowToSCFPass());
  passes.addPass(createBindInputsPass(
      {llvm::to_vector(options.types), options.replicate}));
  passes.addPass(createImportTensorFlowPass(
      {llvm::to_vector(options.devices), options.ignoreDevices}));
  passes.addPass(createImportStablehloPass(
      {llvm::to_vector(options.devices), options.replacesMesh,
       options.isForPjrt, llvm::to_vector(options.wholeResults)}));
  passes.addPass(createInlinePass());
  passes.addPass(createImportShardPass({llvm::to_vector(options.devices)}));
  passes.addPass(createImportTosaPass());
  passes.addPass(createSpecializePass());
  // Import has found sizes that the text did not give.
  passes.addPass(createVerifyLimitsPass());
}

void pdev::buildImportPipeline(OpPassManager &passes,
                               const ImportOptions &options) {
  addEntrySelection(passes, options);
  addEntryImport(passes, options);
}
