//===- Reshard.h - From one layout to another -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_TRANSFORMS_SHARDING_RESHARD_H
#define PARALLELDEVICE_LIB_TRANSFORMS_SHARDING_RESHARD_H

#include "ParallelDevice/Transforms/Sharding/PieceBuilder.h"

namespace mlir::pdev::sharding {

struct Step {
  ReshardStep kind;
  Layout result;
  /// About what a device receives.
  double bytes;
};

/// The steps that move the least. `to` is partial only where `from` is.
SmallVector<Step, 2> planReshard(const Grid &grid, Type type,
                                 const Layout &from, const Layout &to);

/// Gives the piece after a step that `planReshard` has chosen.
Value buildStep(PieceBuilder &b, const Piece &piece, ReshardStep kind,
                const Layout &to);

} // namespace mlir::pdev::sharding

#endif // PARALLELDEVICE_LIB_TRANSFORMS_SHARDING_RESHARD_H
