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
  bool communicates() const {
    return kind != ReshardStep::Slice && kind != ReshardStep::KeepFirst;
  }

  ReshardStep kind;
  Layout result;
  /// About what a device receives.
  double bytes;
};

/// The steps that move the least.
SmallVector<Step, 2> planReshard(const Grid &grid, Type type,
                                 const Layout &from, const Layout &to);

/// Makes a value partial over `axes`: all but the first device of each group
/// get the neutral element.
Value keepOnFirst(PieceBuilder &b, Value local, AxisSet axes,
                  Reduction reduction);

/// Gives the piece after a step that `planReshard` has chosen.
Value buildStep(PieceBuilder &b, const Piece &piece, ReshardStep kind,
                const Layout &to);

} // namespace mlir::pdev::sharding

#endif // PARALLELDEVICE_LIB_TRANSFORMS_SHARDING_RESHARD_H
