// RUN: pd-opt %s --split-input-file --verify-diagnostics

pdev.mesh @m <x = 1> devices ["CPU:0"]
func.func @constrain_c1(%a: tensor<4x4xf32>) {
  // expected-error @below {{has a layout for 1 dimensions, but the tensor has 2}}
  %0 = pdev.constrain %a to <[[x]]> on @m : tensor<4x4xf32>
  return
}

// -----

pdev.mesh @m <x = 1> devices ["CPU:0"]
func.func @constrain_c2(%a: tensor<4x4xf32>) {
  // expected-error @below {{names axis "x" twice}}
  %0 = pdev.constrain %a to <[[x], [x]]> on @m : tensor<4x4xf32>
  return
}

// -----

func.func @constrain_c2_no_mesh(%a: tensor<4xf32>) {
  // expected-error @below {{names axis "x", but no mesh}}
  %0 = pdev.constrain %a to <[[x]]> : tensor<4xf32>
  return
}

// -----

func.func @constrain_c3(%a: tensor<4xf32>) {
  // expected-error @below {{has no dimension 1}}
  %0 = pdev.constrain %a to <[[]]> open [1] : tensor<4xf32>
  return
}

// -----

func.func @fetch_c4(%a: tensor<4x4xf32>, %i: index) {
  // expected-error @below {{needs two origins of 2 entries}}
  %0 = pdev.fetch %a at [%i] into %a at [%i] : tensor<4x4xf32>, tensor<4x4xf32>
  return
}

// -----

// expected-error @below {{expected valid keyword or string}}
!unnamed = !pdev.tensor<4xf32, @m, varying [x, 1]>
