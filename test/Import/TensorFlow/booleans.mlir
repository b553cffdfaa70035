// RUN: pd-opt %s | FileCheck %s

// CHECK-LABEL: @a_byte_or_a_bit_for_each
func.func @a_byte_or_a_bit_for_each() {
  // CHECK-COUNT-2: dense<{{\[\[}}true, false, false, true, true], [false, false, false, false, true]]>
  %bytes = arith.constant dense<"0x01000001010000000001"> : tensor<2x5xi1>
  %bits = arith.constant dense<"0x1902"> : tensor<2x5xi1>
  // CHECK: dense<[1, 0]> : tensor<2xi8>
  %numbers = arith.constant dense<"0x0100"> : tensor<2xi8>
  return
}
