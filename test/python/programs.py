"""MLIR that several tests use."""

ADD = """func.func @add(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
  %c = arith.addf %a, %b : tensor<?xf32>
  return %c : tensor<?xf32>
}"""

# Adds `x` to a variable, and returns the variable's old value.
ACCUMULATE = """!t = tensor<3xf32>
func.func @accumulate(%x: !t, %total: !pdev.variable<!t>) -> !t {
  %old = pdev.read_variable %total : !pdev.variable<!t>
  %new = arith.addf %old, %x : !t
  pdev.assign_variable %total, %new : !pdev.variable<!t>
  return %old : !t
}"""

# Halves a number until it is below 1, so infinity never ends.
HALVE = """func.func @halve(%x: f32) -> f32 {
  %one = arith.constant 1.0 : f32
  %half = arith.constant 0.5 : f32
  %y = scf.while (%value = %x) : (f32) -> f32 {
    %more = arith.cmpf oge, %value, %one : f32
    scf.condition(%more) %value : f32
  } do {
  ^body(%value: f32):
    %next = arith.mulf %value, %half : f32
    scf.yield %next : f32
  }
  return %y : f32
}"""

# Adds 1 to the first variable, and `count` times 1 to the second, in a loop. Then it divides.
STEP = """!t = tensor<2xi32>
!v = !pdev.variable<!t>
func.func @step(%divisor: !t, %count: i32, %once: !v, %often: !v) -> !t {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %ones = arith.constant dense<1> : !t
  %first = pdev.read_variable %once : !v
  %next = arith.addi %first, %ones : !t
  pdev.assign_variable %once, %next : !v
  scf.for %i = %c0 to %count step %c1 : i32 {
    %old = pdev.read_variable %often : !v
    %new = arith.addi %old, %ones : !t
    pdev.assign_variable %often, %new : !v
  }
  %quotient = arith.divsi %ones, %divisor : !t
  return %quotient : !t
}"""
