// RUN: pd-opt %s --split-input-file --verify-diagnostics

!p = !pdev.tensor<4xf32, @m, varying [x]>
pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @all_reduce_c1(%p: !p) {
  pdev.replicate @m(%p) : (!p) -> () body(%x: tensor<4xf32>) {
    // expected-error @below {{runs over "y", but the axes of @m are ["x"]}}
    %y = pdev.all_reduce sum %x over [y] : tensor<4xf32>
  }
  return
}

// -----

!p = !pdev.tensor<4xf32, @m, varying [x]>
pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @all_reduce_c1_twice(%p: !p) {
  pdev.replicate @m(%p) : (!p) -> () body(%x: tensor<4xf32>) {
    // expected-error @below {{names axis "x" twice}}
    %y = pdev.all_reduce sum %x over [x, x] : tensor<4xf32>
  }
  return
}

// -----

!p = !pdev.tensor<4xf32, @m, varying [x]>
pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @all_reduce_c2(%p: !p) {
  pdev.replicate @m(%p) : (!p) -> () body(%x: tensor<4xf32>) {
    // expected-error @below {{groups must hold each position from 0 to 1 once}}
    %y = pdev.all_reduce sum %x groups [[0, 0]] : tensor<4xf32>
  }
  return
}

// -----

!p = !pdev.tensor<4xf32, @m, varying [x]>
pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @all_reduce_c2_ragged(%p: !p) {
  pdev.replicate @m(%p) : (!p) -> () body(%x: tensor<4xf32>) {
    // expected-error @below {{groups must have one size}}
    %y = pdev.all_reduce sum %x groups [[0, 1], []] : tensor<4xf32>
  }
  return
}

// -----

!p = !pdev.tensor<4xf32, @m, varying [x]>
pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @device_id_c3(%p: !p) {
  pdev.launch "CPU:0" {
    // expected-error @below {{cannot be inside 'pdev.launch'}}
    %id = pdev.device_id
  }
  return
}

// -----

!p = !pdev.tensor<4xf32, @m, varying [x]>
pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @all_reduce_c4(%p: !p) {
  pdev.replicate @m(%p) : (!p) -> () body(%x: tensor<4xf32>) {
    // expected-error @below {{cannot take the 'umax' of 'f32'}}
    %y = pdev.all_reduce umax %x : tensor<4xf32>
  }
  return
}

// -----

!p = !pdev.tensor<4xf32, @m, varying [x]>
pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @all_gather_c4(%p: !p) {
  pdev.replicate @m(%p) : (!p) -> () body(%x: tensor<4xf32>) {
    // expected-error @below {{has no dimension 1}}
    %y = pdev.all_gather %x dim 1 : tensor<4xf32> -> tensor<4xf32>
  }
  return
}

// -----

!p = !pdev.tensor<4xf32, @m, varying [x]>
pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @reduce_scatter_c5(%p: !p) {
  pdev.replicate @m(%p) : (!p) -> () body(%x: tensor<4xf32>) {
    // expected-error @below {{does not fit 'tensor<?xf32>'}}
    %y = pdev.reduce_scatter sum %x dim 0 : tensor<4xf32> -> tensor<2xi32>
  }
  return
}

// -----

!p = !pdev.tensor<4xf32, @m, varying [x]>
pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @all_to_all_c4(%p: !p) {
  pdev.replicate @m(%p) : (!p) -> () body(%x: tensor<4xf32>) {
    // expected-error @below {{has no dimension -1}}
    %y = pdev.all_to_all %x split 0 concat -1 : tensor<4xf32> -> tensor<4xf32>
  }
  return
}

// -----

!p = !pdev.tensor<4xf32, @m, varying [x]>
pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @permute_c4(%p: !p) {
  pdev.replicate @m(%p) : (!p) -> () body(%x: tensor<4xf32>) {
    // expected-error @below {{source 2 is neither a rank nor -1}}
    %y = pdev.permute %x from [0, 2] : tensor<4xf32>
  }
  return
}

// -----

!p = !pdev.tensor<4xf32, @m, varying [x]>
pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @broadcast_from_c4(%p: !p) {
  pdev.replicate @m(%p) : (!p) -> () body(%x: tensor<4xf32>) {
    // expected-error @below {{root 2 is not a rank of the group}}
    %y = pdev.broadcast_from %x root 2 : tensor<4xf32>
  }
  return
}
