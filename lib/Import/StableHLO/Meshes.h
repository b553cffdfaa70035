//===- Meshes.h - Shardy's meshes and shardings as ours -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_IMPORT_STABLEHLO_MESHES_H
#define PARALLELDEVICE_LIB_IMPORT_STABLEHLO_MESHES_H

#include "ParallelDevice/Dialect/Mesh.h"
#include "ParallelDevice/Dialect/Ops.h"
#include "mlir/IR/SymbolTable.h"

#include <deque>
#include <map>

namespace mlir::pdev::hlo {

/// Meshes over the same devices become one of ours, whose axes are cut finely
/// enough for all their axes and sub-axes.
struct MergedMesh {
  int64_t size = 1;
  /// By position.
  SmallVector<int64_t> deviceIds;
  /// By the stride at which each axis starts, which is where the next one ends.
  std::map<int64_t, std::string> axes;
  /// Null until it is used, and for a single device.
  MeshOp op;
};

/// Unreduced axes are the layout's partial ones.
struct Sharding {
  MergedMesh *mesh;
  LayoutAttr layout;
  SmallVector<int64_t> openDims;
};

class Meshes {
public:
  Meshes(ModuleOp module, SymbolTable &symbols, ArrayRef<std::string> devices,
         bool allowsMore)
      : module(module), symbols(symbols), devices(devices),
        allowsMore(allowsMore) {}

  /// Takes the `sdy.mesh` ops out of the module.
  LogicalResult read();

  /// `mesh` is a name, or a mesh itself.
  FailureOr<MergedMesh *> getMerged(Attribute mesh, Location loc);
  /// One of all the devices.
  FailureOr<MergedMesh *> getWhole(Location loc);
  /// Ours for a list of a mesh's axes and sub-axes.
  FailureOr<SmallVector<StringAttr>> getAxes(Attribute mesh, Attribute list,
                                             Location loc);
  FailureOr<Sharding> getSharding(Attribute sharding, RankedTensorType type,
                                  Location loc);

private:
  /// An axis covers the strides from `low` up to `high`.
  struct Span {
    int64_t low, high;
  };
  struct Declared {
    llvm::MapVector<StringAttr, Span> axes;
    MergedMesh *merged;
    StringAttr name;
  };
  FailureOr<Declared *> declare(Attribute mesh, Location loc);
  FailureOr<Span> getSpan(const Declared &mesh, Attribute axis, Location loc);
  /// False if the strides would no longer divide each other.
  static bool cut(MergedMesh &mesh, Span span, StringRef name);

  ModuleOp module;
  SymbolTable &symbols;
  ArrayRef<std::string> devices;
  bool allowsMore;
  DenseMap<StringAttr, Attribute> named;
  DenseMap<Attribute, std::unique_ptr<Declared>> declared;
  std::deque<MergedMesh> merged;
};

} // namespace mlir::pdev::hlo

#endif // PARALLELDEVICE_LIB_IMPORT_STABLEHLO_MESHES_H
