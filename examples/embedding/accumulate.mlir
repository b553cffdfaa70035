// Adds the sum of all devices' `x` to `total`, and returns the new total.
!t = tensor<2xf32>
func.func @accumulate(%x: !t, %total: !pdev.variable<!t>) -> !t {
  %sum = pdev.all_reduce sum %x : !t
  %old = pdev.read_variable %total : !pdev.variable<!t>
  %new = arith.addf %old, %sum : !t
  pdev.assign_variable %total, %new : !pdev.variable<!t>
  return %new : !t
}
