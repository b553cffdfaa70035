//===- Timeline.h - What the stages of a pipeline do when -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_TRANSFORMS_TIMELINE_H
#define PARALLELDEVICE_TRANSFORMS_TIMELINE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::pdev {

/// Time is counted in FLOPs, and messages take none.
struct StageTimeline {
  /// From one `pdev.mark` to the next, without the wait at its start.
  struct Span {
    StringRef label;
    int64_t microbatch;
    double start, end;
  };

  FlatSymbolRefAttr mesh;
  std::vector<Span> spans = {};
  double busy = 0, end = 0;
  /// The most that it can have been sent and not be done with, whatever the
  /// timing.
  double inboxBytes = 0;
};

/// Runs the sends and receives between the replicated regions of `function`,
/// and gives the timeline of each region's first device. It reports a deadlock,
/// and a channel that could hold more than two messages for each stage.
///
/// The result is empty if no region has such a send.
FailureOr<std::vector<StageTimeline>> simulateStages(func::FuncOp function);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_TRANSFORMS_TIMELINE_H
