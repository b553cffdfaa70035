// RUN: pd-opt %s --split-input-file --verify-diagnostics

pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @replicate_c1(%a: tensor<4xf32>) {
  // expected-error @below {{nothing is copied on implicitly}}
  pdev.replicate @m(%a) : (tensor<4xf32>) -> () body(%x: tensor<4xf32>) {}
  return
}

// -----

pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @replicate_c1_variable(%v: !pdev.variable<tensor<4xf32>>) {
  // expected-error @below {{nothing is copied on implicitly}}
  pdev.replicate @m(%v) : (!pdev.variable<tensor<4xf32>>) -> () body(%x: !pdev.variable<tensor<4xf32>>) {}
  return
}

// -----

pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @replicate_c1_capture(%a: tensor<4xf32>) {
  // expected-note @below {{required by region isolation}}
  pdev.replicate @m() : () -> () body() {
  // expected-error @below {{using value defined outside the region}}
  %b = math.exp %a : tensor<4xf32>
  }
  return
}

// -----

!p = !pdev.tensor<4xf32, @m, varying [x]>
pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
pdev.mesh @n <x = 2> devices ["CPU:2", "CPU:3"]
func.func @replicate_c2(%p: !p) {
  // expected-error @below {{cannot mix meshes @n and @m}}
  pdev.replicate @n(%p) : (!p) -> () body(%x: tensor<4xf32>) {}
  return
}

// -----

pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @replicate_c3() {
  // expected-error @below {{needs one body for each of the 2 positions of @m}}
  pdev.replicate @m() : () -> () body() on [1] {}
  return
}

// -----

!p = !pdev.tensor<4xf32, @m, varying [x]>
pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @replicate_c4(%p: !p) {
  // expected-error @below {{argument 0 is 'tensor<2xf32>', but position 0 holds 'tensor<4xf32>'}}
  pdev.replicate @m(%p) : (!p) -> () body(%x: tensor<2xf32>) {}
  return
}

// -----

!p = !pdev.tensor<4xf32, @m, varying [x]>
pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @replicate_c4_yield() {
  // expected-error @below {{body needs 1 yielded values, but has 0}}
  %p = pdev.replicate @m() : () -> !p body() {}
  return
}

// -----

!p = !pdev.tensor<4xf32, @m, varying [x]>
pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @replicate_c5(%p: !p) {
  pdev.launch "CPU:0" {
    // expected-error @below {{cannot be inside 'pdev.launch'}}
    pdev.replicate @m() : () -> () body() {}
  }
  return
}

// -----

func.func @launch_c1() {
  // expected-error @below {{/device:CPU:-1}}
  pdev.launch "/device:CPU:-1" {}
  return
}

// -----

func.func @launch_c2() {
  // expected-error @below {{but its results are}}
  %a = pdev.launch "CPU:0" -> tensor<4xf32> {}
  return
}

// -----

!p = !pdev.tensor<4xf32, @m, varying [x]>
pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @copy_c2(%p: !p) {
  // expected-note @below {{already runs on every device of @m}}
  pdev.replicate @m(%p) : (!p) -> () body(%x: tensor<4xf32>) {
  // expected-error @below {{cannot be inside 'pdev.replicate'}}
  %y = pdev.copy %x to "CPU:0" : tensor<4xf32>
  }
  return
}

// -----

func.func @request(%a: tensor<4xf32>) {
  // expected-error @below {{@other is not a mesh}}
  %b = math.exp %a {pdev.device = @other} : tensor<4xf32>
  return
}

// -----

// expected-error @below {{program of device 0 needs 1 arguments and 0 results}}
pdev.executable "executable_c2" : (tensor<4xf32>) -> () devices ["CPU:0"] programs [unit]
    arguments [array<i64: 0>] results []
