// RUN: pd-opt %s --split-input-file --verify-diagnostics --pdev-read-saved-model=function=serve \
// RUN:   | FileCheck %s --implicit-check-not='"tf_saved_model.'

!handle = tensor<!tf_type.resource<tensor<i32>>>
"tf_saved_model.global_tensor"() {sym_name = "w", value = dense<2> : tensor<i32>} : () -> ()
"tf_saved_model.global_tensor"() {sym_name = "unset"} : () -> ()

// CHECK-LABEL: @global_tensors
// CHECK-SAME: {pdev.initial = dense<2> : tensor<i32>, tf_saved_model.bound_input = @w}
// CHECK-SAME: {tf_saved_model.bound_input = @unset}
func.func @global_tensors(%w: !handle {tf_saved_model.bound_input = @w},
                          %unset: !handle {tf_saved_model.bound_input = @unset}) {
  return
}

// -----

!handle = tensor<!tf_type.resource<tensor<i32>>>
"tf_saved_model.session_initializer"() {initializers = [@initialize]} : () -> ()

// CHECK-LABEL: func.func private @initialize
func.func @initialize() {
  %value = "tf.Const"() {value = dense<7> : tensor<i32>} : () -> tensor<i32>
  %w = "tf.VarHandleOp"() {shared_name = "w"} : () -> !handle
  "tf.AssignVariableOp"(%w, %value) : (!handle, tensor<i32>) -> ()
  return
}

// CHECK-LABEL: func.func @handles
// CHECK-NEXT: "tf.VarHandleOp"() {{.*}} = dense<7> : tensor<i32>
// CHECK-NEXT: "tf.VarHandleOp"() {shared_name = "other"}
func.func @handles() {
  %w = "tf.VarHandleOp"() {shared_name = "w"} : () -> !handle
  %other = "tf.VarHandleOp"() {shared_name = "other"} : () -> !handle
  return
}

// -----

// CHECK: func.func @__inference_12()
// CHECK: func.func @serve() attributes {tf_saved_model.exported_names = ["serve"]}
func.func @__inference_12() attributes {tf_saved_model.exported_names = ["serve"]} {
  return
}

// -----

"tf_saved_model.session_initializer"() {initializers = [@restore]} : () -> ()
func.func @restore() {
  // expected-error @below {{is not supported in an initializer, which may only assign constants}}
  %0 = "tf.RestoreV2"() : () -> tensor<f32>
  return
}
