//===- Parallel.h - Scans and sorts for many threads ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_TENSORS_STRUCTURED_PARALLEL_H
#define PARALLELDEVICE_LIB_CODEGEN_TENSORS_STRUCTURED_PARALLEL_H

#include "Kernels/KernelBuilder.h"
#include "Tensors/Structured/Loops.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::pdev::structured {

/// `forEachIndex` with independent iterations, which become a GPU's threads.
Values forEachThread(KernelBuilder &b, ArrayRef<OpFoldResult> sizes,
                     ValueRange state, LoopBody body);

Value countElements(KernelBuilder &b, ArrayRef<OpFoldResult> sizes);
/// The coordinates of the element that has this row-major number.
Values getCoordinates(KernelBuilder &b, Value number,
                      ArrayRef<OpFoldResult> sizes);
/// Between integers and indices, without a sign.
Value resizeInteger(KernelBuilder &b, Value value, Type type);
/// The narrower of i32 and i64 that is sure to hold `most`.
Type getCountType(KernelBuilder &b, Value most);

/// Lines along one axis of a tensor that need not exist in memory.
struct Lines {
  Value getLength(KernelBuilder &b) const;
  SmallVector<OpFoldResult> withLength(Value length) const;
  Values withPosition(ValueRange at, Value position) const;

  SmallVector<OpFoldResult> sizes;
  int64_t axis;
  Type element;
  function_ref<Value(ValueRange at)> read;
};

/// Gets the totals without and with the element at `at`, and updates `dest`.
using WriteTotal =
    function_ref<Value(Value dest, ValueRange at, Value before, Value after)>;

/// The order of the terms depends on the shape alone. With `getSegment`, a
/// total starts again wherever that gives another value than at the position
/// before; each value must come in one run.
Value scanInParallel(KernelBuilder &b, const Lines &lines,
                     arith::AtomicRMWKind kind, Value dest, WriteTotal write,
                     function_ref<Value(Value position)> getSegment = nullptr);

/// An integer whose order without a sign is that of `pdev.sort`.
Value getSortKey(KernelBuilder &b, Value element, bool isUnsigned,
                 bool isDescending);

/// Lines of unsigned integers, sorted stably.
class SortedKeys {
public:
  /// The keys have so many bits, an index.
  SortedKeys(KernelBuilder &b, const Lines &lines, Value bits);

  Value getKey(ValueRange at) const { return read(state[0], b.index(0), at); }
  /// Where in its line that key was.
  Value getPosition(ValueRange at) const {
    return resizeInteger(b, read(state[1], b.index(0), at), b.getIndexType());
  }

private:
  Value read(Value tensor, Value copy, ValueRange at) const;
  Values write(ValueRange tensors, Value copy, ValueRange at, Value key,
               Value position) const;
  void sortByCounting(const Lines &lines);
  Values sortByDigit(const Lines &lines, ValueRange tensors, Value from,
                     Value shift) const;

  KernelBuilder &b;
  /// The keys and the positions. A pass reads one copy along the first
  /// dimension, and writes the other; swapping two tensors would copy them.
  Values state;
};

} // namespace mlir::pdev::structured

#endif // PARALLELDEVICE_LIB_CODEGEN_TENSORS_STRUCTURED_PARALLEL_H
