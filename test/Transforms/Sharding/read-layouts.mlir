// RUN: pd-opt %s --split-input-file --verify-diagnostics --pdev-import-shard \
// RUN:   --pdev-read-layouts='mesh=x=2,y=3 shard=0=x+y,_' | FileCheck %s

// CHECK: pdev.mesh @mesh <x = 2, y = 3>
// CHECK-LABEL: @flags
// CHECK-SAME: pdev.layout = #pdev.layout<{{\[}}[x, y], []]>
// CHECK-SAME: pdev.mesh = @mesh
func.func @flags(%x: tensor<6x4xf32>) -> tensor<6x4xf32> {
  return %x : tensor<6x4xf32>
}

// -----

// CHECK-NOT: pdev.mesh @other
// CHECK-LABEL: @types_on_another_mesh
// CHECK-SAME: %arg1: tensor<6xf32> {pdev.layout = #pdev.layout<{{\[}}[y]]>}
pdev.mesh @other <a = 3> devices ["CPU:0", "CPU:1", "CPU:2"]
!pieces = !pdev.tensor<6xf32, @other, split [[a]]>
func.func @types_on_another_mesh(%x: tensor<6x4xf32>, %p: !pieces) -> tensor<6xf32> {
  %whole = pdev.assemble %p : !pieces -> tensor<6xf32>
  return %whole : tensor<6xf32>
}

// -----

// CHECK-LABEL: @upstream_annotations
// CHECK: pdev.constrain %arg0 to <{{\[}}[], [x]]> on @mesh
shard.grid @grid(shape = 2)
func.func @upstream_annotations(%x: tensor<6x4xf32>) -> tensor<6x4xf32> {
  %s = shard.sharding @grid split_axes = [[], [0]] : !shard.sharding
  %y = shard.shard %x to %s : tensor<6x4xf32>
  return %y : tensor<6x4xf32>
}

// -----

// expected-error @below {{needs an entry for each dimension of 'tensor<6xf32>'}}
func.func @wrong_rank(%x: tensor<6xf32>) {
  return
}

// -----

// expected-error @below {{splits a dynamic dimension}}
func.func @dynamic(%x: tensor<?x4xf32>) {
  return
}

// -----

func.func @per_device(%x: tensor<6x4xf32>) -> tensor<6x4xf32> {
  // expected-error @below {{works on each device's own values}}
  %y = pdev.all_reduce sum %x : tensor<6x4xf32>
  return %y : tensor<6x4xf32>
}
