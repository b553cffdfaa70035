// RUN: pd-opt %s --split-input-file --verify-diagnostics --pdev-read-stablehlo --pdev-import-stablehlo

func.func @main(%t: tensor<2xf32>) {
  %k = stablehlo.create_token : !stablehlo.token
  // expected-error @below {{unsupported ops: stablehlo.outfeed (1); infeed, outfeed}}
  %r = "stablehlo.outfeed"(%t, %k) : (tensor<2xf32>, !stablehlo.token) -> !stablehlo.token
  return
}

// -----

func.func @main(%x: tensor<2xf32>) {
  // expected-error @below {{unsupported ops: custom_call @mine (1)}}
  %r = stablehlo.custom_call @mine(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @main(%x: tensor<2xf32>) {
  // expected-error @below {{has the unsupported attribute "fast"}}
  %r = stablehlo.abs %x {fast} : tensor<2xf32>
  return
}

// -----

func.func @main(%x: tensor<2xf32>, %y: tensor<2xf64>) {
  // expected-error @below {{mixes the element types}}
  %r = stablehlo.add %x, %y : (tensor<2xf32>, tensor<2xf64>) -> tensor<2xf32>
  return
}

// -----

func.func @main(%x: tensor<2xf32>) {
  // expected-error @below {{must be a tensor of booleans or integers}}
  %r = stablehlo.not %x : tensor<2xf32>
  return
}

// -----

func.func @main(%x: tensor<2xf32>, %y: tensor<3xf32>) {
  // expected-error @below {{needs operands of one shape}}
  %r = stablehlo.add %x, %y : (tensor<2xf32>, tensor<3xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @main(%x: tensor<4xf32>) {
  // expected-error @below {{but is declared to give}}
  %r = stablehlo.slice %x [0:3] : (tensor<4xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @main(%x: tensor<4xf32>) {
  // expected-error @below {{needs ranges within its operand}}
  %r = stablehlo.slice %x [2:5] : (tensor<4xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @main(%x: tensor<2xf32>, %y: tensor<3xf32>) {
  // expected-error @below {{needs equal sizes in its batching and contracting dimensions}}
  %r = stablehlo.dot_general %x, %y, contracting_dims = [0] x [0]
      : (tensor<2xf32>, tensor<3xf32>) -> tensor<f32>
  return
}

// -----

func.func @main(%x: tensor<2x2xf32>) {
  // expected-error @below {{'permutation' to be distinct dimensions below 2}}
  %r = stablehlo.transpose %x, dims = [1, 1] : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @main(%x: tensor<4xf32>) {
  // expected-error @below {{needs a result with as many elements as its operand}}
  %r = stablehlo.reshape %x : (tensor<4xf32>) -> tensor<5xf32>
  return
}

// -----

func.func @main(%x: tensor<2x3xf32>) {
  // expected-error @below {{needs square matrices}}
  %r = stablehlo.cholesky %x, lower = true : tensor<2x3xf32>
  return
}

// -----

func.func @main(%x: tensor<2xf32>) {
  // expected-error @below {{there is no mesh "m"}}
  %r = sdy.sharding_constraint %x <@m, [{"x"}]> : tensor<2xf32>
  return
}

// -----

func.func @main(%x: tensor<2xf32>) {
  // expected-error @below {{the mesh has no axis "y"}}
  %r = sdy.sharding_constraint %x <mesh<["x"=2]>, [{"y"}]> : tensor<2xf32>
  return
}

// -----

func.func @main(%x: tensor<4xf32>, %shape: tensor<1xi32>) {
  // expected-error @below {{operand 1 must be known at compile time}}
  %r = stablehlo.dynamic_reshape %x, %shape : (tensor<4xf32>, tensor<1xi32>) -> tensor<?xf32>
  return
}

// -----

func.func @main(%x: tensor<2xf32>) {
  // expected-warning @below {{'mhlo.sharding' is ignored; export with Shardy, or give --shard}}
  %r = stablehlo.abs %x {mhlo.sharding = "{devices=[2]0,1}"} : tensor<2xf32>
  return
}
