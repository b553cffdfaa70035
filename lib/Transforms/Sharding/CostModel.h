//===- CostModel.h - What a choice of layouts costs a device --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_TRANSFORMS_SHARDING_COSTMODEL_H
#define PARALLELDEVICE_LIB_TRANSFORMS_SHARDING_COSTMODEL_H

#include "Sharding/Graph.h"

namespace mlir::pdev::sharding {

struct Estimate {
  double seconds = 0;
  /// The arguments, and the most that is live at once if nothing is fused.
  double peakBytes = 0;
};

class CostModel {
public:
  explicit CostModel(const Graph &graph);
  Estimate estimate(const Layouts &propagated) const;

private:
  const Graph &graph;
  /// By node, for the whole op.
  std::vector<double> flops;
};

} // namespace mlir::pdev::sharding

#endif // PARALLELDEVICE_LIB_TRANSFORMS_SHARDING_COSTMODEL_H
