// RUN: pd-opt %s --split-input-file --verify-diagnostics --pdev-import-tensorflow

func.func @unsupported(%x: tensor<4xf32>) {
  // expected-error @below {{unsupported ops: tf.Igamma (2), tf.Betainc (1)}}
  %a = "tf.Igamma"(%x) : (tensor<4xf32>) -> tensor<*xf32>
  // expected-note @below {{the first tf.Betainc}}
  %b = "tf.Betainc"(%x, %x) : (tensor<4xf32>, tensor<4xf32>) -> tensor<*xf32>
  %c = "tf.Igamma"(%x) : (tensor<4xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @operand_count(%x: tensor<4xf32>) {
  // expected-error @below {{cannot have 1 operands}}
  %a = "tf.AddV2"(%x) : (tensor<4xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @operand_type(%x: tensor<4xf32>) {
  // expected-error @below {{operand 0 must be a tensor of booleans}}
  %a = "tf.LogicalNot"(%x) : (tensor<4xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @mixed_types(%x: tensor<4xf32>) {
  // expected-error @below {{mixes the element types 'f32' and 'f64'}}
  %a = "tf.Exp"(%x) : (tensor<4xf32>) -> tensor<*xf64>
  return
}

// -----

func.func @unknown_attribute(%x: tensor<4xf32>) {
  // expected-error @below {{has the unsupported attribute "base"}}
  %a = "tf.Exp"(%x) <{base = 2}> : (tensor<4xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @attribute_value(%x: tensor<2x2xf32>) {
  // expected-error @below {{has the unsupported value "CHWN" for 'data_format'}}
  %a = "tf.BiasAddGrad"(%x) <{data_format = "CHWN"}> : (tensor<2x2xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @missing_attribute(%x: tensor<4xf32>) {
  // expected-error @below {{needs the attribute 'value'}}
  %a = "tf.Const"() : () -> tensor<4xf32>
  return
}

// -----

func.func @shapes(%x: tensor<4xf32>, %y: tensor<3xf32>) {
  // expected-error @below {{cannot broadcast 'tensor<4xf32>' with 'tensor<3xf32>'}}
  %a = "tf.Mul"(%x, %y) : (tensor<4xf32>, tensor<3xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @rank(%x: tensor<4xf32>) {
  // expected-error @below {{operand 0 must have rank 2}}
  %a = "tf.MatMul"(%x, %x) : (tensor<4xf32>, tensor<4xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @declared_result(%x: tensor<4xf32>) {
  // expected-error @below {{is declared to give}}
  %a = "tf.Exp"(%x) : (tensor<4xf32>) -> tensor<5xf32>
  return
}

// -----

func.func @axis(%x: tensor<4xf32>, %i: tensor<i32>) {
  // expected-error @below {{operand 1 must be known at compile time}}
  %a = "tf.Sum"(%x, %i) : (tensor<4xf32>, tensor<i32>) -> tensor<*xf32>
  return
}

// -----

func.func @device(%x: tensor<4xf32>) {
  // expected-error @below {{/device:CPU:x}}
  %a = "tf.Exp"(%x) {device = "/device:CPU:x"} : (tensor<4xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @lonely_recv(%x: tensor<4xf32>) {
  // expected-error @below {{nothing sends 'a'}}
  %a = "tf.Recv"() <{tensor_name = "a"}> : () -> tensor<*xf32>
  return
}

// -----

// expected-error @below {{the shape of argument 0 is unknown}}
func.func @variable(%v: tensor<*x!tf_type.resource>) {
  return
}

// -----

func.func @replicas_of_two_types(%x: tensor<4xi64>, %y: tensor<4xf32>) {
  // expected-error @below {{needs inputs of one rank and element type}}
  "tf_device.replicate"(%x, %y) ({
  ^bb0(%local: tensor<4xf32>):
    "tf_device.return"() : () -> ()
  }) {n = 2 : i32} : (tensor<4xi64>, tensor<4xf32>) -> ()
  return
}
