// RUN: pd-opt %s --split-input-file --verify-diagnostics

pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @unknown_axis() {
  // expected-error @below {{needs distinct axes of @m, unlike "y"}}
  pdev.manual @m over ["y"] () from [] to [] : () -> () {
    pdev.yield
  }
  return
}

// -----

pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @uneven(%a: tensor<7xf32>) {
  // expected-error @below {{does not cut 'tensor<7xf32>' into 'tensor<3xf32>'}}
  pdev.manual @m over ["x"] (%a) from [#pdev.layout<[[x]]>] to [] : (tensor<7xf32>) -> () {
  ^bb0(%piece: tensor<3xf32>):
    pdev.yield
  }
  return
}

// -----

pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @constraint(%a: tensor<8xf32>) {
  pdev.manual @m over ["x"] (%a) from [#pdev.layout<[[x]]>] to [] : (tensor<8xf32>) -> () {
  ^bb0(%piece: tensor<4xf32>):
    // expected-error @below {{names the manual axis "x"}}
    %r = pdev.constrain %piece to <[[x]]> on @m : tensor<4xf32>
    pdev.yield
  }
  return
}
