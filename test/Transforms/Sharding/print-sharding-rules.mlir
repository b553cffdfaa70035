// RUN: pd-opt %s --pdev-print-sharding-rules --verify-diagnostics -o %t.after
// RUN: pd-opt %s | diff - %t.after

!t = tensor<8x8xf32>
!v = tensor<8xf32>

func.func @linalg(%a: !t, %v: !v) {
  // expected-remark @below {{math.exp: [i, j] -> [i, j]}}
  %0 = math.exp %a : !t
  // expected-remark @below {{linalg.matmul: [i, k], [k, j], [i, j] -> [i, j]; sum over k}}
  %1 = linalg.matmul ins(%a, %a : !t, !t) outs(%a : !t) -> !t
  // expected-remark @below {{linalg.transpose: [j, i], [i, j] -> [i, j]; keeps partial sums}}
  %2 = linalg.transpose ins(%a : !t) outs(%a : !t) permutation = [1, 0]
  // expected-remark @below {{linalg.reduce: [i, j], [i] -> [i]; max over j}}
  %3 = linalg.reduce { arith.maximumf } ins(%a : !t) outs(%v : !v) dimensions = [1]
  // The order of a subtraction matters.
  // expected-remark @below {{linalg.reduce: [i, _], [i] -> [i]}}
  %4 = linalg.reduce { arith.subf } ins(%a : !t) outs(%v : !v) dimensions = [1]
  return
}

func.func @shapes(%a: !t, %dynamic: tensor<?x8xf32>, %shape: tensor<1xindex>, %at: index) {
  // expected-remark @below {{tensor.collapse_shape: [i, _] -> [i*8]}}
  %0 = tensor.collapse_shape %a [[0, 1]] : !t into tensor<64xf32>
  // expected-remark @below {{tensor.reshape: [i, _] -> [i*8]}}
  %1 = tensor.reshape %a(%shape) : (!t, tensor<1xindex>) -> tensor<64xf32>
  // expected-remark @below {{tensor.extract_slice: [~i, j] -> [i, j]}}
  %2 = tensor.extract_slice %a[1, 0] [6, 8] [1, 1] : !t to tensor<6x8xf32>
  // expected-remark @below {{math.exp: [_, i] -> [_, i]}}
  %3 = math.exp %dynamic : tensor<?x8xf32>
  // expected-remark @below {{tensor.extract: [~, ~] -> ()}}
  %4 = tensor.extract %a[%at, %at] : !t
  return
}

func.func @structured(%a: !t, %at: tensor<3xi32>) {
  // expected-remark @below {{pdev.sort: [i, _] -> [i, _], [i, _]}}
  %0:2 = pdev.sort %a axis 1 : !t, tensor<8x8xi32>
  // expected-remark @below {{pdev.scan: [i, j] -> [i, j]; communicates along j}}
  %1 = pdev.scan sum %a axis 1 : !t
  // expected-remark @below {{pdev.gather: [k, j], [i] -> [i, j]; sum over k}}
  %2 = pdev.gather %a[%at] axis 0 : !t, tensor<3xi32> -> tensor<3x8xf32>
  // expected-remark @below {{pdev.top_k: [i, j] -> [i, _], [i, _]; communicates along j}}
  %3:2 = pdev.top_k %a : !t -> tensor<8x6xf32>, tensor<8x6xi32>
  // expected-remark @below {{linalg.softmax: no rule, so it runs on whole tensors}}
  %4 = linalg.softmax dimension(1) ins(%a : !t) outs(%a : !t) -> !t
  return
}

// Each device's winners would be all of its piece.
pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @a_rule_that_depends_on_the_mesh(%a: !t) attributes {pdev.mesh = @m} {
  // expected-remark @below {{pdev.top_k: [i, _] -> [i, _], [i, _]}}
  %0:2 = pdev.top_k %a : !t -> tensor<8x6xf32>, tensor<8x6xi32>
  return
}

// Control flow, variables and constraints pass layouts on, and scalars have none.
func.func @only_ops_that_compute_tensors(%variable: !pdev.variable<!v>, %c: i1, %x: f32) {
  %old = pdev.read_variable %variable : !pdev.variable<!v>
  %new = scf.if %c -> !v {
    // expected-remark @below {{math.exp: [i] -> [i]}}
    %0 = math.exp %old : !v
    scf.yield %0 : !v
  } else {
    %1 = math.exp %x : f32
    %2 = pdev.constrain %old to <[[]]> : !v
    scf.yield %2 : !v
  }
  pdev.assign_variable %variable, %new : !pdev.variable<!v>
  return
}
