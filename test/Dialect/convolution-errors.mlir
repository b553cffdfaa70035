// RUN: pd-opt %s --split-input-file --verify-diagnostics

func.func @c1_lengths(%x: tensor<8x2xf32>, %w: tensor<3x2xf32>) {
  // expected-error @below {{needs lists of equal lengths}}
  %y = pdev.convolution "0c,0c->0" %x, %w
      strides [1, 1] low [0] high [0] dilations [1] input_dilations [1]
      : tensor<8x2xf32>, tensor<3x2xf32> -> tensor<6xf32>
  return
}

// -----

func.func @c1_stride(%x: tensor<8x2xf32>, %w: tensor<3x2xf32>) {
  // expected-error @below {{list entry 0 is not in [1, 1073741824]}}
  %y = pdev.convolution "0c,0c->0" %x, %w
      strides [0] low [0] high [0] dilations [1] input_dilations [1]
      : tensor<8x2xf32>, tensor<3x2xf32> -> tensor<6xf32>
  return
}

// -----

func.func @c2_rank(%x: tensor<8x2xf32>, %w: tensor<3x2xf32>) {
  // expected-error @below {{needs a distinct letter or digit for each dimension of 'tensor<8x2xf32>'}}
  %y = pdev.convolution "0,0c->0" %x, %w
      strides [1] low [0] high [0] dilations [1] input_dilations [1]
      : tensor<8x2xf32>, tensor<3x2xf32> -> tensor<6xf32>
  return
}

// -----

func.func @c2_repeated(%x: tensor<8x2xf32>, %w: tensor<3x2xf32>) {
  // expected-error @below {{needs a distinct letter or digit for each dimension of 'tensor<3x2xf32>'}}
  %y = pdev.convolution "0c,00->0c" %x, %w
      strides [1] low [0] high [0] dilations [1] input_dilations [1]
      : tensor<8x2xf32>, tensor<3x2xf32> -> tensor<6x2xf32>
  return
}

// -----

func.func @c2_missing_digit(%x: tensor<8x2xf32>, %w: tensor<3x2xf32>) {
  // expected-error @below {{layout lacks the digit '0' in "kc"}}
  %y = pdev.convolution "0c,kc->0" %x, %w
      strides [1] low [0] high [0] dilations [1] input_dilations [1]
      : tensor<8x2xf32>, tensor<3x2xf32> -> tensor<6xf32>
  return
}

// -----

func.func @c2_extra_digit(%x: tensor<8x2xf32>, %w: tensor<3x2xf32>) {
  // expected-error @below {{lists have no entry for '1'}}
  %y = pdev.convolution "01,01->0" %x, %w
      strides [1] low [0] high [0] dilations [1] input_dilations [1]
      : tensor<8x2xf32>, tensor<3x2xf32> -> tensor<6xf32>
  return
}

// -----

func.func @c2_lone_letter(%x: tensor<8x2xf32>, %w: tensor<3x2xf32>) {
  // expected-error @below {{only one tensor has 'a'}}
  %y = pdev.convolution "0a,0c->0" %x, %w
      strides [1] low [0] high [0] dilations [1] input_dilations [1]
      : tensor<8x2xf32>, tensor<3x2xf32> -> tensor<6xf32>
  return
}

// -----

func.func @c3_sizes(%x: tensor<8x2xf32>, %w: tensor<3x4xf32>) {
  // expected-error @below {{operands differ in dimension 'c'}}
  %y = pdev.convolution "0c,0c->0" %x, %w
      strides [1] low [0] high [0] dilations [1] input_dilations [1]
      : tensor<8x2xf32>, tensor<3x4xf32> -> tensor<6xf32>
  return
}

// -----

func.func @c3_extent(%x: tensor<8x2xf32>, %w: tensor<2000000000x2xf32>) {
  // expected-error @below {{dimension '0' exceeds 1073741824}}
  %y = pdev.convolution "0c,0c->0" %x, %w
      strides [1] low [0] high [0] dilations [1] input_dilations [1]
      : tensor<8x2xf32>, tensor<2000000000x2xf32> -> tensor<6xf32>
  return
}

// -----

func.func @c4(%x: tensor<8x2xf32>, %w: tensor<3x2xf32>) {
  // expected-error @below {{result must be 'tensor<3xf32>'}}
  %y = pdev.convolution "0c,0c->0" %x, %w
      strides [2] low [0] high [0] dilations [1] input_dilations [1]
      : tensor<8x2xf32>, tensor<3x2xf32> -> tensor<6xf32>
  return
}
