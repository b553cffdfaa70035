// RUN: pd-opt %s --split-input-file --verify-diagnostics --pdev-replicate-ops

!p = !pdev.tensor<4xf32, @m, varying [x]>
pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @implicit_copy_off(%p: !p) {
  // expected-note @below {{computed here}}
  %x = pdev.to_local %p : !p -> tensor<4xf32>
  // expected-error @below {{unpack it explicitly}}
  %y = math.exp %x {pdev.device = "CPU:0"} : tensor<4xf32>
  return
}

// -----

!p = !pdev.tensor<4xf32, @m, varying [x]>
pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
pdev.mesh @n <x = 2> devices ["CPU:2", "CPU:3"]
func.func @two_meshes(%p: !p) {
  %x = pdev.to_local %p : !p -> tensor<4xf32>
  // expected-error @below {{cannot mix meshes @n and @m}}
  %y = math.exp %x {pdev.device = @n} : tensor<4xf32>
  return
}

// -----

pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @plain_variable(%v: !pdev.variable<tensor<4xf32>>) {
  // expected-error @below {{cannot be copied on}}
  %x = pdev.read_variable %v {pdev.device = @m} : !pdev.variable<tensor<4xf32>>
  return
}
