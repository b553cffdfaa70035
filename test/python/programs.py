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
