//===- Passes.td - The TensorFlow front end -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_IMPORT_TENSORFLOW_PASSES_TD
#define PARALLELDEVICE_IMPORT_TENSORFLOW_PASSES_TD

include "mlir/Pass/PassBase.td"

def FlattenGraphsPass : Pass<"pdev-flatten-tensorflow-graphs", "::mlir::ModuleOp"> {
  let summary = "Replace graphs and islands by the ops in them";
  let description = [{
    Islands that no fetch depends on are dropped. A location that is a Python
    stack becomes its innermost frame outside TensorFlow, Keras and installed
    packages.
  }];
}

def ReadSavedModelPass : Pass<"pdev-read-saved-model", "::mlir::ModuleOp"> {
  let summary = "Give a SavedModel's variables their values";
  let description = [{
    The values of global tensors, and those that the initializers assign, move to
    the arguments and handles that stand for them.
  }];
  let dependentDialects = ["::mlir::pdev::PdevDialect"];
  let options = [
    Option<"function", "function", "std::string", "",
           "An exported name that should become a function's symbol">,
  ];
}

def InferResultsPass : Pass<"pdev-infer-tensorflow-results", "::mlir::ModuleOp"> {
  let summary = "Give an op that is executed alone its results";
  let description = [{
    A TensorFlow op that has `_infer_results` and no results gets the number and
    the element types that its operands and attributes imply, and its function
    returns them. The C API's `pdev_op_execute` runs such programs.
  }];
}

def ImportTensorFlowPass : Pass<"pdev-import-tensorflow", "::mlir::ModuleOp"> {
  let summary = "Lower TensorFlow's ops to linalg and pdev";
  let description = [{
    Rebuilds each public function from the types in its `pdev.input` attributes,
    inferring shapes and evaluating shape arithmetic on the way. Calls are
    inlined, control flow becomes scf, resources become variables, and `device`
    attributes become `pdev.device`. A function without TensorFlow's ops or types
    is left alone.
  }];
  let dependentDialects = ["::mlir::linalg::LinalgDialect",
                           "::mlir::math::MathDialect",
                           "::mlir::pdev::PdevDialect",
                           "::mlir::scf::SCFDialect"];
  let options = [
    ListOption<"devices", "devices", "std::string",
               "The devices for the replicas of a TPU program">,
    Option<"ignoreDevices", "ignore-devices", "bool", "false",
           "Drop the devices that the ops ask for">,
  ];
}

#endif // PARALLELDEVICE_IMPORT_TENSORFLOW_PASSES_TD
