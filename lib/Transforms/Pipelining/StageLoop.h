//===- StageLoop.h - The part of a loop that one stage runs ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_TRANSFORMS_PIPELINING_STAGELOOP_H
#define PARALLELDEVICE_LIB_TRANSFORMS_PIPELINING_STAGELOOP_H

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::pdev::pipelining {

/// A block that is being built, and what it has of the function's values.
struct Workspace {
  std::unique_ptr<Block> block = std::make_unique<Block>();
  IRMapping values;
};

/// Collects what a stage does for one microbatch, as two passes, and then makes
/// the loop in which the backward pass lags behind.
class StageLoop {
public:
  /// The first argument of each block is the microbatch.
  StageLoop(Location loc, int64_t begin, int64_t end, int64_t lag);

  /// Without a lag, the two passes are one.
  Workspace &getPass(bool isBackward) {
    return passes[isBackward && lag > 0 ? 1 : 0];
  }

  /// Gives the backward pass a value of the same microbatch's forward pass.
  Value keep(Value value);

  /// A value that a pass hands on from one microbatch to the next.
  struct Carried {
    bool isBackward;
    Value start;
    BlockArgument current;
    Value next = {};
  };
  size_t addCarried(bool isBackward, Value start);

  /// Returns the last of each carried value.
  SmallVector<Value> create(OpBuilder &builder);

  SmallVector<Carried> carried;

private:
  int64_t getInFlight() const { return std::min(lag + 1, end - begin); }
  void runPass(ImplicitLocOpBuilder &b, bool isBackward, Value microbatch,
               MutableArrayRef<Value> state);
  void runPassIf(ImplicitLocOpBuilder &b, Value condition, bool isBackward,
                 Value microbatch, MutableArrayRef<Value> state);
  SmallVector<Value> createStorage(ImplicitLocOpBuilder &b, Type type) const;

  struct Kept {
    Value value;
    BlockArgument use;
    /// Where its storage starts in the loop's state.
    size_t place = 0;
  };

  Location loc;
  int64_t begin, end, lag;
  std::array<Workspace, 2> passes;
  SmallVector<Kept> kept;
};

} // namespace mlir::pdev::pipelining

#endif // PARALLELDEVICE_LIB_TRANSFORMS_PIPELINING_STAGELOOP_H
