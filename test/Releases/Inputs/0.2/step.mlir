// Adds 2 * x to a variable that is split over the mesh, and gives the new sum.
pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
!split = !pdev.tensor<3xf32, @m, split [[x]]>
!whole = !pdev.tensor<f32, @m>

func.func @main(%x: !split, %total: !pdev.variable<!split>) -> !whole {
  %old = pdev.read_variable %total : !pdev.variable<!split>
  %new, %sum = pdev.replicate @m(%x, %old) : (!split, !split) -> (!split, !whole)
      body(%a: tensor<?xf32>, %b: tensor<?xf32>) {
    %twice = arith.addf %a, %a : tensor<?xf32>
    %piece = arith.addf %twice, %b : tensor<?xf32>
    %zero = arith.constant dense<0.0> : tensor<f32>
    %own = linalg.reduce { arith.addf } ins(%piece : tensor<?xf32>)
        outs(%zero : tensor<f32>) dimensions = [0]
    %all = pdev.all_reduce sum %own : tensor<f32>
    pdev.yield %piece, %all : tensor<?xf32>, tensor<f32>
  }
  pdev.assign_variable %total, %new : !pdev.variable<!split>
  return %sum : !whole
}
