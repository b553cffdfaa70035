//===- Passes.td - The TensorFlow front end -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_IMPORT_TENSORFLOW_PASSES_TD
#define PARALLELDEVICE_IMPORT_TENSORFLOW_PASSES_TD

include "mlir/Pass/PassBase.td"

def ImportTensorFlowPass : Pass<"pdev-import-tensorflow", "::mlir::ModuleOp"> {
  let summary = "Lower TensorFlow's ops to linalg and pdev";
  let description = [{
    Rebuilds each public function from the types in its `pdev.input` attributes,
    inferring shapes and evaluating shape arithmetic on the way. Resources become
    variables, and `device` attributes become `pdev.device`. A function without
    TensorFlow's ops or types is left alone.
  }];
  let dependentDialects = ["::mlir::linalg::LinalgDialect",
                           "::mlir::math::MathDialect",
                           "::mlir::pdev::PdevDialect"];
}

#endif // PARALLELDEVICE_IMPORT_TENSORFLOW_PASSES_TD
