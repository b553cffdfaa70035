// RUN: pd-opt %s --pdev-unroll-manual | FileCheck %s --check-prefix=UNROLLED
// RUN: pd-opt %s --pdev-partition-pipeline | FileCheck %s --check-prefix=PARTITIONED

pdev.mesh @m <x = 2, y = 2> devices ["CPU:0", "CPU:1", "CPU:2", "CPU:3"]

// UNROLLED-LABEL: @whole(
// UNROLLED-DAG: %[[FIRST:.*]] = tensor.extract_slice %arg0[0] [4]
// UNROLLED-DAG: %[[SECOND:.*]] = tensor.extract_slice %arg0[4] [4]
// UNROLLED: arith.addf %[[FIRST]], %[[SECOND]]
// UNROLLED-NOT: pdev.manual
func.func @whole(%a: tensor<8xf32>) -> tensor<4xf32> {
  %r = pdev.manual @m over ["x"] (%a) from [#pdev.layout<[[x]]>]
      to [#pdev.layout<[]>] : (tensor<8xf32>) -> tensor<4xf32> {
  ^bb0(%piece: tensor<4xf32>):
    %sum = pdev.all_reduce sum %piece over [x] : tensor<4xf32>
    pdev.yield %sum : tensor<4xf32>
  }
  return %r : tensor<4xf32>
}

// The axis that is not manual splits the region's pieces further.
// UNROLLED-LABEL: @split(
// UNROLLED: pdev.manual
// PARTITIONED-LABEL: @split(
// PARTITIONED: pdev.all_reduce sum {{.*}} over [x] : tensor<4x3xf32>
func.func @split(%a: tensor<8x6xf32> {pdev.layout = #pdev.layout<[[x], [y]]>}) -> tensor<4x6xf32>
    attributes {pdev.mesh = @m} {
  %r = pdev.manual @m over ["x"] (%a) from [#pdev.layout<[[x], []]>]
      to [#pdev.layout<[]>] : (tensor<8x6xf32>) -> tensor<4x6xf32> {
  ^bb0(%piece: tensor<4x6xf32>):
    %sum = pdev.all_reduce sum %piece over [x] : tensor<4x6xf32>
    pdev.yield %sum : tensor<4x6xf32>
  }
  return %r : tensor<4x6xf32>
}
