// RUN: pd-opt %s --pdev-infer-tensorflow-results --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s

// CHECK-LABEL: @top_k({{.*}}) -> (tensor<*xf16>, tensor<*xi32>)
// CHECK: %[[R:.*]]:2 = "tf.TopKV2"(%arg0, %arg1) {sorted = true}
// CHECK: return %[[R]]#0, %[[R]]#1
func.func @top_k(%x: tensor<*xf16>, %k: tensor<*xi32>) {
  "tf.TopKV2"(%x, %k) {_infer_results, sorted = true} : (tensor<*xf16>, tensor<*xi32>) -> ()
  return
}

// CHECK-LABEL: @unpack({{.*}}) -> (tensor<*xi8>, tensor<*xi8>, tensor<*xi8>)
// CHECK: "tf.Unpack"(%arg0) :
func.func @unpack(%x: tensor<*xi8>) {
  "tf.Unpack"(%x) {_infer_results, num = 3} : (tensor<*xi8>) -> ()
  return
}

// -----

func.func @no_type(%x: tensor<*xi8>) {
  // expected-error @+1 {{needs the attribute that gives the type of its result}}
  "tf.Cast"(%x) {_infer_results} : (tensor<*xi8>) -> ()
  return
}

// -----

func.func @negative_count(%x: tensor<*xi8>) {
  // expected-error @+1 {{needs the attribute 'num', from 0 to 65536}}
  "tf.Unpack"(%x) {_infer_results, num = -1} : (tensor<*xi8>) -> ()
  return
}
