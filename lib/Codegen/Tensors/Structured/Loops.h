//===- Loops.h - What the expansions share --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_TENSORS_STRUCTURED_LOOPS_H
#define PARALLELDEVICE_LIB_CODEGEN_TENSORS_STRUCTURED_LOOPS_H

#include "ParallelDevice/Dialect/Ops.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Builders.h"

namespace mlir::pdev::structured {

using Predicate = arith::CmpIPredicate;
using Values = SmallVector<Value>;
/// From the coordinates and the state, the next state.
using LoopBody = function_ref<Values(ValueRange, ValueRange)>;

Value getIndex(ImplicitLocOpBuilder &b, int64_t value);
SmallVector<OpFoldResult> getSizes(ImplicitLocOpBuilder &b, Value tensor);
Value createFilled(ImplicitLocOpBuilder &b, ArrayRef<OpFoldResult> sizes,
                   TypedAttr value);

/// `condition ? then() : otherwise`
Values createIf(ImplicitLocOpBuilder &b, Value condition,
                function_ref<Values()> then, ValueRange otherwise);

/// Visits the coordinates below `sizes` in row-major order, carrying `state`.
Values forEachIndex(ImplicitLocOpBuilder &b, ArrayRef<OpFoldResult> sizes,
                    ValueRange state, LoopBody body);
Values forEachElement(ImplicitLocOpBuilder &b, Value tensor, ValueRange state,
                      LoopBody body);

/// Tells the loops of these induction variables that they are independent.
void markIndependent(ValueRange indices);

/// A line of elements along one axis.
struct Line {
  /// The coordinates off the axis.
  ValueRange others;
  int64_t axis;

  Values at(Value index) const {
    Values coordinates(others);
    coordinates.insert(coordinates.begin() + axis, index);
    return coordinates;
  }
};

Values forEachLine(ImplicitLocOpBuilder &b, Value tensor, int64_t axis,
                   ValueRange state,
                   function_ref<Values(const Line &, ValueRange)> body);

} // namespace mlir::pdev::structured

#endif // PARALLELDEVICE_LIB_CODEGEN_TENSORS_STRUCTURED_LOOPS_H
