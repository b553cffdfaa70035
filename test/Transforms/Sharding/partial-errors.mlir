// RUN: pd-opt %s --split-input-file --pdev-read-layouts --verify-diagnostics

pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @unsigned(%a: tensor<4xui8>) -> tensor<4xui8> {
  // expected-error @below {{cannot make 'tensor<4xui8>' partial}}
  %r = pdev.constrain %a to <[], partial sum [x]> on @m : tensor<4xui8>
  return %r : tensor<4xui8>
}

// -----

pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @booleans(%a: tensor<4xi1>) -> tensor<4xi1> {
  // expected-error @below {{can only have partial sums along its own axes}}
  %r = pdev.manual @m over ["x"] (%a) from [#pdev.layout<[]>]
      to [#pdev.layout<[], partial sum [x]>] : (tensor<4xi1>) -> tensor<4xi1> {
  ^bb0(%piece: tensor<4xi1>):
    pdev.yield %piece : tensor<4xi1>
  }
  return %r : tensor<4xi1>
}
