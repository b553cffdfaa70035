// RUN: pd-opt %s --split-input-file --verify-diagnostics --pdev-verify-limits | FileCheck %s

// The limits on nesting and on the number of ops need generated programs, in tools/limits.py.

// CHECK: @at_the_limits(tensor<17592186044416xf32>, i128, vector<4096xf32>, tensor<?x?xf32>)
func.func private @at_the_limits(tensor<17592186044416xf32>, i128, vector<4096xf32>, tensor<?x?xf32>)

// Inlining reports it, with a better message.
// CHECK: call @recursion()
func.func @recursion() {
  call @recursion() : () -> ()
  return
}

// -----

// expected-error @below {{'tensor<17592186044417xf32>' exceeds the limit of 64 TiB}}
func.func private @bytes(tensor<17592186044417xf32>)

// -----

// expected-error @below {{exceeds the limit of 64 TiB}}
func.func private @strides_of_an_empty_tensor(tensor<0x4294967296x4294967296xf32>)

// -----

// expected-error @below {{an integer must have from 1 to 128 bits, unlike 'i129'}}
func.func private @element_width(tensor<i129>)

// -----

// expected-error @below {{'vector<4097xf32>' exceeds the limit of 4096 elements}}
func.func private @vector(vector<4097xf32>)

// -----

func.func @sparse() {
  // expected-error @below {{a sparse constant exceeds the limit of 16777216 elements}}
  %0 = arith.constant sparse<[[0]], [1.0]> : tensor<16777217xf32>
  return
}

// -----

func.func @step(%n: index) {
  %back = arith.constant -1 : index
  // expected-error @below {{the step of a loop must be positive}}
  scf.for %i = %n to %n step %back {
  }
  return
}
