// RUN: pd-opt %s --split-input-file --verify-diagnostics --allow-unregistered-dialect

// expected-error @below {{has two axes named "x"}}
pdev.mesh @mesh_c1 <x = 1, x = 1> devices ["CPU:0"]

// -----

// expected-error @below {{axis "x" has size 0}}
pdev.mesh @mesh_c1_empty <x = 0> devices []

// -----

// expected-error @below {{has axes for 3 devices, but lists 1}}
pdev.mesh @mesh_c2 <x = 3> devices ["CPU:0"]

// -----

// expected-error @below {{has more than 4096 devices}}
pdev.mesh @mesh_c2_overflow <x = 4294967296, y = 4294967296> devices []

// -----

// expected-error @below {{CPU:first}}
pdev.mesh @mesh_c3 <x = 1> devices ["CPU:first"]

// -----

!p = !pdev.tensor<4xf32, @m, varying [x]>
pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @mesh_c4(%p: !p) {
  // expected-error @below {{uses a value on @m; unpack it explicitly}}
  "other.print"(%p) : (!p) -> ()
  return
}

// -----

!p = !pdev.tensor<4xf32, @m, varying [x]>
pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @mesh_c4_launch(%p: !p) {
  pdev.launch "CPU:0" {
    // expected-error @below {{uses a value on @m; unpack it explicitly}}
  "other.print"(%p) : (!p) -> ()
  }
  return
}

// -----

pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
// expected-error @below {{axis "x" is named twice}}
func.func @tensor_c1(%p: !pdev.tensor<4xf32, @m, split [[x]], varying [x]>) {
  return
}

// -----

pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
// expected-error @below {{'split' needs an entry for each dimension}}
func.func @tensor_c2(%p: !pdev.tensor<4x4xf32, @m, split [[x]]>) {
  return
}

// -----

pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
// expected-error @below {{cannot split dynamic dimension 0}}
func.func @tensor_c2_dynamic(%p: !pdev.tensor<?xf32, @m, split [[x]]>) {
  return
}

// -----

pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
// expected-error @below {{dimension 0 of size 4 is not whole blocks of 3}}
func.func @tensor_c2_block(%p: !pdev.tensor<4xf32, @m, split [[x] block 3]>) {
  return
}

// -----

pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
// expected-error @below {{does not fit}}
func.func @tensor_c3(%p: !pdev.tensor<4xf32, @m, varying [x], components [4, 3]>) {
  return
}

// -----

pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
// expected-error @below {{names axis "y", but the axes of @m are ["x"]}}
func.func @tensor_c4(%p: !pdev.tensor<4xf32, @m, varying [y]>) {
  return
}

// -----

pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
// expected-error @below {{lists 1 components, but @m has 2 devices}}
func.func @tensor_c4_components(%p: !pdev.tensor<?xf32, @m, varying [x], components [3]>) {
  return
}

// -----

func.func @no_mesh(%a: tensor<4xf32>) {
  // expected-error @below {{@m is not a mesh}}
  %p = pdev.broadcast %a : tensor<4xf32> -> !pdev.tensor<4xf32, @m>
  return
}

// -----

!p = !pdev.tensor<4xf32, @m, varying [x]>
pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @pack_c1(%a: tensor<4xf32>) {
  // expected-error @below {{expected 2 operands, one for each device of @m, but got 3}}
  %p = pdev.pack %a, %a, %a : (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) -> !p
  return
}

// -----

!p = !pdev.tensor<4xf32, @m, varying [x]>
pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @pack_c2(%a: tensor<4xf32>, %p: !p) {
  // expected-error @below {{operand 1 is already parallel, on @m}}
  %q = pdev.pack %a, %p : (tensor<4xf32>, !p) -> !p
  return
}

// -----

!p = !pdev.tensor<4xf32, @m, varying [x]>
pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @pack_c3(%a: tensor<4xf32>, %b: tensor<4xi32>) {
  // expected-error @below {{must all have the element type 'f32', but operand 1 has 'i32'}}
  %p = pdev.pack %a, %b : (tensor<4xf32>, tensor<4xi32>) -> !p
  return
}

// -----

pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @pack_c4(%a: tensor<4xf32>) {
  // expected-error @below {{result must be varying over all of ["x"]}}
  %p = pdev.pack %a, %a : (tensor<4xf32>, tensor<4xf32>) -> !pdev.tensor<4xf32, @m>
  return
}

// -----

!p = !pdev.tensor<4xf32, @m, varying [x]>
pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @pack_c5(%a: tensor<4xf32>, %b: tensor<3xf32>) {
  // expected-error @below {{does not fit component 1}}
  %p = pdev.pack %a, %b : (tensor<4xf32>, tensor<3xf32>) -> !p
  return
}

// -----

!p = !pdev.tensor<4xf32, @m, varying [x]>
pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @unpack_c1(%p: !p) {
  // expected-error @below {{expected 2 results, one for each device of @m, but got 1}}
  %a = pdev.unpack %p : (!p) -> tensor<4xf32>
  return
}

// -----

pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @unpack_c2(%a: tensor<4xf32>) {
  // expected-error @below {{is not on a mesh}}
  %b:2 = pdev.unpack %a : (tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>)
  return
}

// -----

!p = !pdev.tensor<4xf32, @m, varying [x]>
pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @unpack_c3(%p: !p) {
  // expected-error @below {{does not fit component 1}}
  %a:2 = pdev.unpack %p : (!p) -> (tensor<4xf32>, tensor<4xi32>)
  return
}

// -----

pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @broadcast_c1(%a: tensor<3xf32>) {
  // expected-error @below {{cannot change the shape or element type}}
  %p = pdev.broadcast %a : tensor<3xf32> -> !pdev.tensor<4xf32, @m>
  return
}

// -----

pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @broadcast_c2(%a: tensor<4xf32>) {
  // expected-error @below {{result cannot be split or partial}}
  %p = pdev.broadcast %a : tensor<4xf32> -> !pdev.tensor<4xf32, @m, split [[x]]>
  return
}

// -----

!p = !pdev.tensor<4xf32, @m, varying [x]>
pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @distribute_c2(%a: tensor<4xf32>) {
  // expected-error @below {{result cannot be partial or varying}}
  %p = pdev.distribute %a : tensor<4xf32> -> !p
  return
}

// -----

!p = !pdev.tensor<4xf32, @m, varying [x]>
pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @assemble_c2(%p: !p) {
  // expected-error @below {{operand is varying}}
  %a = pdev.assemble %p : !p -> tensor<4xf32>
  return
}

// -----

!p = !pdev.tensor<4xf32, @m, varying [x]>
pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
pdev.mesh @n <x = 2> devices ["CPU:2", "CPU:3"]
func.func @reshard_c2(%p: !p) {
  // expected-error @below {{cannot mix meshes @m and @n}}
  %q = pdev.reshard %p : !p -> !pdev.tensor<4xf32, @n, varying [x]>
  return
}

// -----

!p = !pdev.tensor<4xf32, @m, varying [x]>
pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @reshard_c2_varying(%p: !p) {
  // expected-error @below {{cannot change how a value varies}}
  %q = pdev.reshard %p : !p -> !pdev.tensor<4xf32, @m>
  return
}

// -----

pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @reshard_c3(%p: !pdev.tensor<4xf32, @m>) {
  // expected-error @below {{cannot make a value partial over "x"}}
  %q = pdev.reshard %p : !pdev.tensor<4xf32, @m> -> !pdev.tensor<4xf32, @m, partial sum [x]>
  return
}

// -----

!p = !pdev.tensor<4xf32, @m, varying [x]>
pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @cast_c1(%p: !p) {
  // expected-error @below {{cannot cast}}
  %a = pdev.cast %p : !p -> tensor<4xf32>
  return
}

// -----

!p = !pdev.tensor<4xf32, @m, varying [x]>
pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @to_local_c1(%p: !p) {
  // expected-error @below {{does not fit component 0}}
  %a = pdev.to_local %p : !p -> tensor<2xf32>
  return
}
