// RUN: pd-opt %s --split-input-file --verify-diagnostics --pdev-localize --pdev-schedule-microbatches --pdev-verify-schedule

pdev.mesh @a <x = 1> devices ["CPU:0"]

func.func @no_such_stage() attributes {pdev.stages = [@a]} {
  // expected-error @below {{names stage 1, but the function has 1}}
  pdev.stage 1 {}
  return
}

// -----

pdev.mesh @a <x = 1> devices ["CPU:0"]

func.func @nested() attributes {pdev.stages = [@a]} {
  pdev.stage 0 {
    // expected-error @below {{cannot be inside another 'pdev.stage'}}
    pdev.stage 0 {}
  }
  return
}

// -----

pdev.mesh @a <x = 1> devices ["CPU:0"]
pdev.mesh @b <x = 1> devices ["CPU:1"]

func.func @variable(%v: !pdev.variable<tensor<f32>> {pdev.stage = 0}) attributes {pdev.stages = [@a, @b]} {
  pdev.stage 1 {
    // expected-error @below {{uses a variable that is not on stage 1}}
    %x = pdev.read_variable %v : !pdev.variable<tensor<f32>>
  }
  return
}

// -----

pdev.mesh @a <x = 1> devices ["CPU:0"]
pdev.mesh @b <x = 2> devices ["CPU:1", "CPU:2"]

func.func @sizes() {
  pdev.replicate @a() : () -> () body() {
    // expected-error @below {{needs another mesh of the size of @a, but names @b}}
    %x = pdev.recv from @b channel 0 : tensor<f32>
  }
  return
}

// -----

pdev.mesh @a <x = 1> devices ["CPU:0"]
pdev.mesh @b <x = 1> devices ["CPU:1"]

func.func @too_late(%x: tensor<f32>)
    attributes {pdev.mesh = @a, pdev.stages = [@a, @b]} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  scf.for %i = %c0 to %c3 step %c1 {
    %late = pdev.stage 0 backward -> tensor<f32> {
      %e = math.exp %x : tensor<f32>
      pdev.yield %e : tensor<f32>
    }
    pdev.stage 0 {
      // expected-error @below {{uses a value that cannot reach stage 0 in time}}
      %e = math.exp %late : tensor<f32>
    }
  } {pdev.microbatches = 3}
  return
}

// -----

pdev.mesh @a <x = 1> devices ["CPU:0"]
pdev.mesh @b <x = 1> devices ["CPU:1"]

func.func @unbounded(%x: !pdev.tensor<f32, @a>) {
  pdev.replicate @a(%x) : (!pdev.tensor<f32, @a>) -> () body(%own: tensor<f32>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c5 = arith.constant 5 : index
    scf.for %i = %c0 to %c5 step %c1 {
      // expected-error @below {{can run ahead of its receiver by more than two messages for each stage}}
      pdev.send %own to @b channel 0 : tensor<f32>
    }
  }
  pdev.replicate @b() : () -> () body() {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c5 = arith.constant 5 : index
    scf.for %i = %c0 to %c5 step %c1 {
      %got = pdev.recv from @a channel 0 : tensor<f32>
    }
  }
  return
}

// -----

pdev.mesh @a <x = 1> devices ["CPU:0"]
pdev.mesh @b <x = 1> devices ["CPU:1"]

func.func @cycle() {
  pdev.replicate @a() : () -> () body() {
    // expected-error @below {{would wait for ever}}
    %x = pdev.recv from @b channel 0 : tensor<f32>
    pdev.send %x to @b channel 1 : tensor<f32>
  }
  pdev.replicate @b() : () -> () body() {
    // expected-note @below {{as would this one}}
    %x = pdev.recv from @a channel 1 : tensor<f32>
    pdev.send %x to @a channel 0 : tensor<f32>
  }
  return
}

// -----

pdev.mesh @a <x = 1> devices ["CPU:0"]
pdev.mesh @b <x = 1> devices ["CPU:1"]

func.func @depends_on_data(%flag: !pdev.tensor<i1, @a>) {
  pdev.replicate @a(%flag) : (!pdev.tensor<i1, @a>) -> () body(%own: tensor<i1>) {
    %c = tensor.extract %own[] : tensor<i1>
    // expected-error @below {{has messages between stages, so when it runs them must be known}}
    scf.if %c {
      pdev.send %own to @b channel 0 : tensor<i1>
    }
  }
  return
}
