//===- CostModel.h - What a choice of layouts costs a device --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_TRANSFORMS_SHARDING_COSTMODEL_H
#define PARALLELDEVICE_LIB_TRANSFORMS_SHARDING_COSTMODEL_H

#include "Sharding/Graph.h"

namespace mlir::pdev::sharding {

// One core of a server with AVX-512, as its traces show. Only the ratios
// matter. Fusion keeps most intermediate values out of even the cache.
inline constexpr double flopsPerSecond = 1.2e11, memoryBytesPerSecond = 1e10,
                        cacheBytesPerSecond = 1e11;
inline constexpr double linkBytesPerSecond = 2.5e9, secondsPerCollective = 3e-6;

struct Estimate {
  double seconds = 0;
  /// The arguments, and the most that is live at once if nothing is fused.
  double peakBytes = 0;
};

class CostModel {
public:
  explicit CostModel(const Graph &graph);
  Estimate estimate(const Layouts &propagated) const;

  /// The node that only converts or rearranges an argument to give this slot,
  /// on the way from that argument. Null for other slots.
  const Node *getViewOf(unsigned slot) const { return views[slot]; }
  /// Whether the node is a matmul or a convolution.
  bool multiplies(size_t node) const { return isContraction[node]; }

private:
  const Graph &graph;
  /// By node, for the whole op.
  std::vector<double> arithmeticSeconds;
  std::vector<bool> isContraction;
  /// By slot. `storedShare` is 0 for what is computed in the call. For an
  /// argument or a view of one, it is the share of its bytes that are read from
  /// memory.
  std::vector<const Node *> views;
  std::vector<double> storedShare;
};

} // namespace mlir::pdev::sharding

#endif // PARALLELDEVICE_LIB_TRANSFORMS_SHARDING_COSTMODEL_H
