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
    A `shard.grid` becomes a mesh with the axes `axis0`, `axis1` and so on.
  }];
  let dependentDialects = ["::mlir::pdev::PdevDialect"];
  let options = [
    ListOption<"devices", "devices", "std::string", "The grids' devices">,
  ];
}

#endif // PARALLELDEVICE_IMPORT_SHARD_PASSES_TD
