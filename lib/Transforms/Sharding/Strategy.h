//===- Strategy.h - How each op runs, given the layouts around it ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_TRANSFORMS_SHARDING_STRATEGY_H
#define PARALLELDEVICE_LIB_TRANSFORMS_SHARDING_STRATEGY_H

#include "Sharding/Graph.h"

namespace mlir::pdev::sharding {

struct NodeStrategy {
  /// For each tensor of the rule: what the op needs of an operand, or gives as
  /// a result.
  SmallVector<Layout, 3> layouts;
  /// Into how many parts its work is split.
  double numParts = 1;
  /// Whether it exchanges data by itself.
  bool communicates = false;
};

struct Strategy {
  Strategy(const Graph &graph, const Layouts &propagated);

  std::vector<NodeStrategy> nodes;
  /// By slot: as it is computed, which may be partial.
  Layouts computed;
  /// By slot: as its users find it. A partial value is combined once, right
  /// after its op.
  Layouts held;
};

} // namespace mlir::pdev::sharding

#endif // PARALLELDEVICE_LIB_TRANSFORMS_SHARDING_STRATEGY_H
