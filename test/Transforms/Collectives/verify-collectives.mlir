// RUN: pd-opt %s --pdev-verify-collectives --verify-diagnostics

pdev.mesh @m <x = 2, y = 2> devices ["CPU:0", "CPU:1", "CPU:2", "CPU:3"]
!t = tensor<f32>
!same = !pdev.tensor<f32, @m>
!flag = !pdev.tensor<i1, @m, varying [x]>

func.func @a_condition_that_varies_along_one_axis(%p: !same, %c: !flag) {
  pdev.replicate @m(%p, %c) : (!same, !flag) -> () body(%x: !t,
      // expected-note @below {{the difference comes from here}}
      %flag: tensor<i1>) {
    // expected-note @below {{it depends on this value, which may differ}}
    %condition = tensor.extract %flag[] : tensor<i1>
    scf.if %condition {
      %0 = pdev.all_reduce sum %x over [y] : !t
      // expected-warning @below {{cannot prove that all devices of the group reach this pdev.all_reduce}}
      %1 = pdev.all_reduce sum %x over [x] : !t
    }
  }
  return
}

func.func @a_collective_makes_a_condition_uniform(%p: !same, %c: !flag) {
  pdev.replicate @m(%p, %c) : (!same, !flag) -> () body(%x: !t, %flag: tensor<i1>) {
    %any = pdev.all_reduce umax %flag over [x] : tensor<i1>
    %condition = tensor.extract %any[] : tensor<i1>
    scf.if %condition {
      %0 = pdev.all_reduce sum %x : !t
    }
  }
  return
}

func.func @both_branches_have_the_collective(%p: !same, %c: !flag) {
  pdev.replicate @m(%p, %c) : (!same, !flag) -> () body(%x: !t, %flag: tensor<i1>) {
    %condition = tensor.extract %flag[] : tensor<i1>
    scf.if %condition {
      %0 = pdev.all_reduce sum %x : !t
    } else {
      %y = math.exp %x : !t
      %0 = pdev.all_reduce sum %y over [x, y] : !t
    }
  }
  return
}

func.func @the_branches_differ_in_type(%p: !same, %c: !flag) {
  pdev.replicate @m(%p, %c) : (!same, !flag) -> () body(%x: !t,
      // expected-note @below {{the difference comes from here}}
      %flag: tensor<i1>) {
    // expected-note @below {{it depends on this value}}
    %condition = tensor.extract %flag[] : tensor<i1>
    scf.if %condition {
      // expected-warning @below {{cannot prove}}
      %0 = pdev.all_reduce sum %x : !t
    } else {
      // expected-warning @below {{cannot prove}}
      %0 = pdev.all_reduce sum %flag : tensor<i1>
    }
  }
  return
}

func.func @a_group_larger_than_the_mesh(%p: !same) {
  pdev.replicate @m(%p) : (!same) -> () body(%x: !t) {
    // expected-note @below {{the group is larger than the mesh}}
    %n = arith.constant 5 : i32
    // expected-warning @below {{cannot prove}}
    %0 = pdev.keyed_all_reduce sum %x size %n group %n instance %n : !t
  }
  return
}

func.func private @sum(%x: !t) {
  // expected-warning @below {{cannot prove}}
  %0 = pdev.all_reduce sum %x : !t
  return
}

func.func @a_call_in_a_loop_of_varying_length(%p: !same) {
  pdev.replicate @m(%p) : (!same) -> () body(%x: !t) {
    %one = arith.constant 1 : index
    // expected-note @below {{it depends on this value}}
    %id = pdev.device_id over [y]
    scf.for %i = %one to %id step %one {
      func.call @sum(%x) : (!t) -> ()
    }
  }
  return
}

func.func @a_value_that_starts_to_vary_in_a_later_iteration(%p: !same) {
  pdev.replicate @m(%p) : (!same) -> () body(%x: !t) {
    %zero = arith.constant 0 : index
    %ten = arith.constant 10 : index
    // expected-note @below {{the difference comes from here}}
    %id = pdev.device_id
    %r = scf.while (%i = %zero) : (index) -> index {
      // expected-note @below {{it depends on this value}}
      %more = arith.cmpi slt, %i, %ten : index
      scf.condition(%more) %i : index
    } do {
    ^bb0(%i: index):
      // expected-warning @below {{cannot prove}}
      %0 = pdev.all_reduce sum %x : !t
      %next = arith.addi %i, %id : index
      scf.yield %next : index
    }
  }
  return
}

!state = !pdev.variable<!pdev.tensor<i1, @m>>
!local = !pdev.variable<tensor<i1>>

func.func @a_variable_that_only_some_devices_assign(%p: !same, %c: !flag, %v: !state) {
  pdev.replicate @m(%p, %c, %v) : (!same, !flag, !state) -> () body(%x: !t,
      // expected-note @below {{the difference comes from here}}
      %flag: tensor<i1>,
      %variable: !local) {
    %own = tensor.extract %flag[] : tensor<i1>
    scf.if %own {
      %true = arith.constant dense<true> : tensor<i1>
      pdev.assign_variable %variable, %true : !local
    }
    %read = pdev.read_variable %variable : !local
    // expected-note @below {{it depends on this value}}
    %condition = tensor.extract %read[] : tensor<i1>
    scf.if %condition {
      // expected-warning @below {{cannot prove}}
      %0 = pdev.all_reduce sum %x : !t
    }
  }
  return
}
