//===- StageSplitter.h - A body for each stage ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_TRANSFORMS_PIPELINING_STAGESPLITTER_H
#define PARALLELDEVICE_LIB_TRANSFORMS_PIPELINING_STAGESPLITTER_H

#include "ParallelDevice/Dialect/Ops.h"
#include "Pipelining/StageLoop.h"

#include <deque>

namespace mlir::pdev::pipelining {

/// Takes a body of `pdev.replicate` that has `pdev.stage` regions apart. A
/// value is sent as soon as it exists, and received just before its first use.
class StageSplitter {
public:
  StageSplitter(Block &body, ArrayAttr meshes);
  ~StageSplitter();

  LogicalResult run();

  /// The stage of an argument, or of a result of a region or a loop.
  std::optional<int64_t> getHome(Value value) const;

  /// It has the arguments and yields the results that are on `stage`.
  std::unique_ptr<Block> takeBody(int64_t stage) {
    return std::move(outside[stage].block);
  }

private:
  /// A stage outside the loops, or one of its passes.
  struct Site {
    int64_t stage;
    enum { Outside, Forward, Backward } pass;
  };

  Workspace &getWorkspace(Site site);
  Site getSite(StageOp region) const;
  /// Null if that site can never have it.
  Value get(Site site, Value value);
  bool copy(Site site, Operation *op);
  Value transfer(Site from, Value local, Site to);
  void link(Site from, Site to);
  LogicalResult add(StageOp region);
  LogicalResult addCarried(scf::ForOp op, SmallVectorImpl<size_t> &places);
  LogicalResult add(scf::ForOp op);
  LogicalResult add(Block &block);

  Block &body;
  ArrayAttr meshes;
  std::vector<Workspace> outside;
  DenseMap<Value, Site> homes;
  uint32_t nextChannel = 0;

  // These are for the loop that is being built.
  Operation *loop = nullptr;
  std::deque<StageLoop> loops;
  /// The senders and receivers that have a message in each microbatch.
  DenseSet<std::pair<Workspace *, Workspace *>> links;
};

} // namespace mlir::pdev::pipelining

#endif // PARALLELDEVICE_LIB_TRANSFORMS_PIPELINING_STAGESPLITTER_H
