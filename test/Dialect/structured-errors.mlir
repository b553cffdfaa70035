// RUN: pd-opt %s --split-input-file --verify-diagnostics

func.func @gather_c1(%a: tensor<4xf32>, %i: tensor<2xi32>) {
  // expected-error @below {{needs batch <= axis < 1}}
  %b = pdev.gather %a[%i] axis 1 : tensor<4xf32>, tensor<2xi32> -> tensor<4xf32>
  return
}

// -----

func.func @gather_c2(%a: tensor<4xf32>, %i: tensor<2xi32>) {
  // expected-error @below {{result must be 'tensor<2xf32>'}}
  %b = pdev.gather %a[%i] axis 0 : tensor<4xf32>, tensor<2xi32> -> tensor<4xf32>
  return
}

// -----

func.func @scatter_c1(%a: tensor<4xf32>, %i: tensor<4x2xi32>) {
  // expected-error @below {{needs a static number of coordinates, at most 1}}
  %b = pdev.scatter %a[%i], %a : tensor<4xf32>, tensor<4x2xi32>, tensor<4xf32>
  return
}

// -----

func.func @scatter_c2(%a: tensor<4xf32>, %i: tensor<3x1xi32>) {
  // expected-error @below {{updates must be 'tensor<3xf32>'}}
  %b = pdev.scatter %a[%i], %a : tensor<4xf32>, tensor<3x1xi32>, tensor<4xf32>
  return
}

// -----

func.func @scatter_c3(%a: tensor<4xf32>, %i: tensor<4x1xi32>) {
  // expected-error @below {{cannot compare floats as unsigned}}
  %b = pdev.scatter umin %a[%i], %a : tensor<4xf32>, tensor<4x1xi32>, tensor<4xf32>
  return
}

// -----

func.func @scan_c1(%a: tensor<4xf32>) {
  // expected-error @below {{needs axis < 1}}
  %b = pdev.scan sum %a axis -1 : tensor<4xf32>
  return
}

// -----

func.func @scan_c2(%a: tensor<4xf32>) {
  // expected-error @below {{cannot compare floats as unsigned}}
  %b = pdev.scan umax %a axis 0 : tensor<4xf32>
  return
}

// -----

func.func @sort_c1(%a: tensor<4xf32>) {
  // expected-error @below {{needs axis < 1}}
  %b:2 = pdev.sort %a axis 1 : tensor<4xf32>, tensor<4xi32>
  return
}

// -----

func.func @sort_c2(%a: tensor<4xf32>) {
  // expected-error @below {{cannot compare floats as unsigned}}
  %b:2 = pdev.sort %a axis 0 unsigned : tensor<4xf32>, tensor<4xi32>
  return
}

// -----

func.func @nonzero_c1(%a: tensor<4xi1>) {
  // expected-error @below {{result must be 'tensor<?x1xi64>'}}
  %b = pdev.nonzero %a : tensor<4xi1> -> tensor<4x1xi64>
  return
}

// -----

func.func @unique_c1(%a: tensor<4xf32>) {
  // expected-error @below {{must be dynamic}}
  %b:2 = pdev.unique %a : tensor<4xf32> -> tensor<4xf32>, tensor<4xi32>
  return
}

// -----

func.func @check_c1(%ok: i1) {
  // expected-error @below {{message has 1 placeholders for 0 values}}
  pdev.check %ok, "{}"
  return
}

// -----

func.func @top_k_c1(%a: tensor<3xf32>) {
  // expected-error @below {{cannot take 'tensor<4xf32>' from 'tensor<3xf32>'}}
  %values, %positions = pdev.top_k %a : tensor<3xf32> -> tensor<4xf32>, tensor<4xi32>
  return
}

// -----

func.func @scatter_c4(%a: tensor<4xf32>, %i: tensor<3x1xi32>, %u: tensor<3xf32>) {
  // expected-error @below {{batched}}
  %b = pdev.scatter %a[%i], %u batched : tensor<4xf32>, tensor<3x1xi32>, tensor<3xf32>
  return
}

// -----

func.func @print_c1(%a: tensor<4xf32>) {
  // expected-error @below {{has 1 pieces of text for 1 tensors}}
  pdev.print ["a"](%a) edge 3 : tensor<4xf32>
  return
}

// -----

func.func @storage_cast(%z: tensor<4xcomplex<f32>>) {
  // expected-error @below {{cannot store 'complex<f32>' as 'i32'}}
  %r = pdev.storage_cast %z : tensor<4xcomplex<f32>> to tensor<4xi32>
  return
}
