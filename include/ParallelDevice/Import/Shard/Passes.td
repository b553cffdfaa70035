//===- Passes.td - The front end for upstream's shard dialect -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_IMPORT_SHARD_PASSES_TD
#define PARALLELDEVICE_IMPORT_SHARD_PASSES_TD

include "mlir/Pass/PassBase.td"

def ImportShardPass : Pass<"pdev-import-shard", "::mlir::ModuleOp"> {
  let summary = "Turn upstream's shard annotations into constraints";
  let description = [{
    A `shard.grid` becomes a mesh with the axes `axis0`, `axis1` and so on. A
    `shard.shard` becomes a `pdev.constrain`, which asks for a value in a layout.

    ```mlir
    // Before --pdev-import-shard
    shard.grid @grid(shape = 2)
    func.func @main(%x: tensor<6x4xf32>) -> tensor<6x4xf32> {
      %rows = shard.sharding @grid split_axes = [[0]] : !shard.sharding
      %y = shard.shard %x to %rows : tensor<6x4xf32>
      return %y : tensor<6x4xf32>
    }
    ```

    ```mlir
    // After
    pdev.mesh @grid <axis0 = 2> devices ["CPU:0", "CPU:1"]
    func.func @main(%x: tensor<6x4xf32>) -> tensor<6x4xf32> {
      %y = pdev.constrain %x to <[[axis0], []]> on @grid : tensor<6x4xf32>
      return %y : tensor<6x4xf32>
    }
    ```
  }];
  let dependentDialects = ["::mlir::pdev::PdevDialect"];
  let options = [
    ListOption<"devices", "devices", "std::string", "The grids' devices">,
  ];
}

#endif // PARALLELDEVICE_IMPORT_SHARD_PASSES_TD
