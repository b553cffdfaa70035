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
    TensorFlow wraps a function's body in a `tf_executor.graph`, and each op in
    an island. This leaves the plain ops. Islands that the graph's results do
    not depend on are dropped. A location that is a Python stack becomes its
    innermost frame outside TensorFlow, Keras and installed packages, which is
    the user's line.

    ```mlir
    // Before --pdev-flatten-tensorflow-graphs
    func.func @main(%x: tensor<f32>) -> tensor<f32> {
      %r = tf_executor.graph {
        %y, %c0 = tf_executor.island wraps "tf.Exp"(%x) : (tensor<f32>) -> tensor<f32>
        %unused, %c1 = tf_executor.island wraps "tf.Log"(%x) : (tensor<f32>) -> tensor<f32>
        tf_executor.fetch %y : tensor<f32>
      }
      return %r : tensor<f32>
    }
    ```

    ```mlir
    // After
    func.func @main(%x: tensor<f32>) -> tensor<f32> {
      %y = "tf.Exp"(%x) : (tensor<f32>) -> tensor<f32>
      return %y : tensor<f32>
    }
    ```
  }];
}

def ReadSavedModelPass : Pass<"pdev-read-saved-model", "::mlir::ModuleOp"> {
  let summary = "Give a SavedModel's variables their values";
  let description = [{
    A SavedModel keeps the first values of its variables in global tensors, or
    assigns them in initializer functions. This moves each value to the argument
    or the `tf.VarHandleOp` that stands for the variable, and removes the
    `tf_saved_model` ops.

    ```mlir
    // Before --pdev-read-saved-model
    !handle = tensor<!tf_type.resource<tensor<f32>>>
    "tf_saved_model.global_tensor"() {sym_name = "w", value = dense<2.0> : tensor<f32>} : () -> ()
    func.func @main(%w: !handle {tf_saved_model.bound_input = @w}) {
      return
    }
    ```

    ```mlir
    // After
    func.func @main(%w: !handle {pdev.initial = dense<2.000000e+00> : tensor<f32>, ...}) {
      return
    }
    ```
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
    The C API's `pdev_op_execute` runs a single op, whose caller does not say
    what it returns. Such an op has `_infer_results` and no results. This gives
    it the number of results and the element types that its operands and
    attributes imply, and makes its function return them.

    ```mlir
    // Before --pdev-infer-tensorflow-results
    func.func @main(%x: tensor<*xf32>) {
      "tf.Less"(%x, %x) {_infer_results} : (tensor<*xf32>, tensor<*xf32>) -> ()
      return
    }
    ```

    ```mlir
    // After
    func.func @main(%x: tensor<*xf32>) -> tensor<*xi1> {
      %r = "tf.Less"(%x, %x) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xi1>
      return %r : tensor<*xi1>
    }
    ```
  }];
}

def ImportTensorFlowPass : Pass<"pdev-import-tensorflow", "::mlir::ModuleOp"> {
  let summary = "Lower TensorFlow's ops to linalg and pdev";
  let description = [{
    Rebuilds each public function for the argument types in its `pdev.input`
    attributes, inferring shapes and evaluating shape arithmetic on the way.
    Calls are inlined, control flow becomes scf, resources become variables, and
    `device` attributes become `pdev.device`. A function without TensorFlow's
    ops or types is left alone.

    ```mlir
    // Before --pdev-import-tensorflow
    func.func @main(%x: tensor<?xf32> {pdev.input = [tensor<4xf32>]}) -> tensor<*xf32> {
      %y = "tf.Exp"(%x) {device = "/CPU:1"} : (tensor<?xf32>) -> tensor<*xf32>
      return %y : tensor<*xf32>
    }
    ```

    ```mlir
    // After
    func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
      ...
      %y = linalg.generic ... attrs = {pdev.device = "/CPU:1"} {
      ^bb0(%in: f32, %out: f32):
        %e = math.exp %in : f32
        linalg.yield %e : f32
      } -> tensor<4xf32>
      return %y : tensor<4xf32>
    }
    ```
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
