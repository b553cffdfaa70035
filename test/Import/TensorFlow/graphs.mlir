// RUN: pd-opt %s --split-input-file --verify-diagnostics --pdev-flatten-tensorflow-graphs \
// RUN:   --mlir-print-debuginfo --mlir-print-local-scope | FileCheck %s

// CHECK-LABEL: @islands
// CHECK-NEXT: %[[E:.*]] = "tf.Exp"(%arg0) {{.*}} loc("model.py":7:1)
// CHECK-NEXT: "tf.NoOp"
// CHECK-NEXT: return %[[E]]
func.func @islands(%x: tensor<f32>) -> tensor<f32> {
  %r = tf_executor.graph {
    %y, %done = tf_executor.island wraps "tf.Exp"(%x) : (tensor<f32>) -> tensor<f32>
        loc(callsite("main.py":2:1 at callsite("model.py":7:1 at "tensorflow/python/ops/math_ops.py":1:1)))
    %unfetched, %never = tf_executor.island wraps "tf.Log"(%x) : (tensor<f32>) -> tensor<f32>
    %last = tf_executor.island(%done) {
      "tf.NoOp"() : () -> ()
    }
    tf_executor.fetch %y, %last : tensor<f32>, !tf_executor.control
  }
  return %r : tensor<f32>
}

// -----

func.func @version_one(%x: tensor<f32>, %p: tensor<i1>) {
  tf_executor.graph {
    // expected-error @below {{enable_control_flow_v2}}
    %a, %b, %done = tf_executor.Switch %x, %p : tensor<f32>
  }
  return
}

// -----

func.func @cycle() -> tensor<f32> {
  %r = tf_executor.graph {
    %y, %done = tf_executor.island {
      // expected-error @below {{uses a value before its definition}}
      tf_executor.yield %y : tensor<f32>
    }
    tf_executor.fetch %y : tensor<f32>
  }
  return %r : tensor<f32>
}
