//===- KernelBuilder.h - Loops and memory accesses of kernels -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_KERNELS_KERNELBUILDER_H
#define PARALLELDEVICE_LIB_CODEGEN_KERNELS_KERNELBUILDER_H

#include "mlir/IR/Builders.h"

namespace mlir::pdev {

/// Part of a loop's range that is covered `width` iterations at a time.
struct Segment {
  Value begin, end;
  int64_t width;
};

/// Builds code on raw pointers. Offsets, strides and sizes count elements, and
/// are index values that fold when they are constant. A width of 1 is a scalar.
class KernelBuilder : public ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;
  using Values = SmallVector<Value>;

  Value index(int64_t value);
  Value add(Value lhs, Value rhs);
  Value sub(Value lhs, Value rhs);
  Value mul(Value lhs, Value rhs);
  Value min(Value lhs, Value rhs);
  Value max(Value lhs, Value rhs);
  /// For operands that are not negative.
  Value div(Value lhs, Value rhs);
  Value divideUp(Value lhs, Value rhs);

  /// The first element of a strided memref, and its strides.
  std::pair<Value, Values> getPointerAndStrides(Value memref);
  Value advance(Value pointer, Type element, Value offset);

  /// `width` elements that are `stride` apart.
  Value load(Value pointer, Type element, Value stride, int64_t width);
  void store(Value value, Value pointer, Value stride);
  /// The first `count` elements of `width` rows that are `stride` apart, as a
  /// vector for each column. Both fill whole 128-bit registers.
  Values loadTransposed(Value pointer, Type element, Value stride,
                        int64_t width, int64_t count);
  /// An element for each lane of `offsets`.
  Value gather(Value pointer, Type element, Value offsets);

  /// Broadcasts a scalar; leaves a vector as it is.
  Value widen(Value value, int64_t width);

  /// Sets each pointer to so many bytes of the running thread's scratch memory.
  /// Returns the total.
  int64_t divideScratch(ArrayRef<std::pair<Value *, int64_t>> parts);

  /// A loop that carries `state`. One that runs once is just its body.
  Values loop(Value begin, Value end, int64_t step, ValueRange state,
              function_ref<Values(Value, ValueRange)> body);
  void loop(Value begin, Value end, int64_t step,
            function_ref<void(Value)> body);

  void loop(const Segment &segment, function_ref<void(Value)> body) {
    loop(segment.begin, segment.end, segment.width, body);
  }

  /// The part of a segment within a range that starts at a multiple of its
  /// width.
  Segment clip(const Segment &segment, Value low, Value high);

  /// Covers `size` with each of the decreasing `widths` in turn. The rest is
  /// one narrower step if the size is constant, and single steps otherwise.
  SmallVector<Segment> segment(Value size, ArrayRef<int64_t> widths);

  /// Whether contiguous loads and stores may assume the alignment of their
  /// size.
  bool alignsVectors = false;
};

Type getWideType(Type element, int64_t width);
int64_t getWidth(Value value);

/// Erases what an emitter built and did not use, so that a kernel takes only
/// the values that it needs.
void eraseUnusedOps(Block &body);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_CODEGEN_KERNELS_KERNELBUILDER_H
