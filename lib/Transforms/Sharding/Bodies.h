//===- Bodies.h - A replicated region for uneven pieces -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_TRANSFORMS_SHARDING_BODIES_H
#define PARALLELDEVICE_LIB_TRANSFORMS_SHARDING_BODIES_H

#include "ParallelDevice/Transforms/Sharding/PieceBuilder.h"

#include <set>

namespace mlir::pdev::sharding {

/// Sorts the devices of a mesh into classes whose pieces have the same sizes.
class DeviceClasses {
public:
  explicit DeviceClasses(const Grid &grid);

  /// Tells apart the devices whose pieces of such a value differ.
  void add(Type type, const Layout &layout);

  /// A region with a body for each class. `build` gets its arguments, and gives
  /// what it yields.
  ReplicateOp createRegion(
      OpBuilder &builder, Location loc, TypeRange results, ValueRange inputs,
      function_ref<SmallVector<Value>(PieceBuilder &, ValueRange)> build) const;

private:
  const Grid &grid;
  /// By position. Classes are numbered in the order of their first devices.
  SmallVector<int64_t> classes;
  std::set<std::tuple<int64_t, int64_t, Axes>> seen;
};

} // namespace mlir::pdev::sharding

#endif // PARALLELDEVICE_LIB_TRANSFORMS_SHARDING_BODIES_H
