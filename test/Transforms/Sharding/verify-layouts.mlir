// RUN: pd-opt %s --split-input-file --verify-diagnostics --pdev-verify-layouts

pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
// expected-error @below {{names axis "y", but the mesh has}}
func.func @unknown_axis(%a: tensor<4xf32> {pdev.layout = #pdev.layout<[[y]]>})
    attributes {pdev.mesh = @m} {
  return
}

// -----

pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @partial_operand(%a: tensor<4xf32> {pdev.layout = #pdev.layout<[[]], partial sum [x]>})
    attributes {pdev.mesh = @m} {
  // expected-error @below {{needs an operand in}}
  %r = math.exp %a : tensor<4xf32>
  return
}

// -----

pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @split_operand_whole_result(%a: tensor<4xf32> {pdev.layout = #pdev.layout<[[x]]>})
    attributes {pdev.mesh = @m} {
  // expected-error @below {{gives a result in}}
  %r = math.exp %a : tensor<4xf32>
  return
}

// -----

pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @wrong_step(%a: tensor<4xf32> {pdev.layout = #pdev.layout<[[x]]>})
    attributes {pdev.mesh = @m} {
  // expected-error @below {{does not name the one step}}
  %r = pdev.constrain %a to <[[]]> on @m by slice : tensor<4xf32>
  return
}
