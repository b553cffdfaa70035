//===- WorkShare.h - One thread's part of a kernel ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_CPU_WORKSHARE_H
#define PARALLELDEVICE_LIB_CODEGEN_CPU_WORKSHARE_H

#include "Kernels/LoopNest.h"

namespace mlir::pdev {

/// Cuts a kernel's outer loops into units, and emits the range of them that a
/// thread is given.
class WorkShare {
public:
  /// The kernel runs the units from `begin` up to `end`. Without those it is
  /// one unit. `caller` builds before the launch.
  WorkShare(KernelBuilder &caller, Value begin, Value end)
      : caller(caller), begin(begin), end(end), count(caller.index(1)) {}

  /// Gets a position along each batch loop, and a range of the loop after them.
  using Body = function_ref<void(ValueRange positions, Value low, Value high)>;

  /// A unit is `step` iterations of a loop of `size`, at one position of the
  /// `batches`.
  void emit(KernelBuilder &b, ArrayRef<LoopNest::Loop> batches, Value size,
            int64_t step, Body body);

  KernelBuilder &getCaller() const { return caller; }
  Value getCount() const { return count; }

  /// Whether a thread loses nothing by getting its units in several ranges.
  bool allowsPieces = true;

private:
  KernelBuilder &caller;
  Value begin, end, count;
};

/// The positions along `loops` of an iteration of all of them.
SmallVector<Value> delinearize(KernelBuilder &b, ArrayRef<LoopNest::Loop> loops,
                               Value iteration);
Value countIterations(KernelBuilder &b, ArrayRef<LoopNest::Loop> loops);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_CODEGEN_CPU_WORKSHARE_H
