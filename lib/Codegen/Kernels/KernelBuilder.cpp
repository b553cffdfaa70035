//===- KernelBuilder.cpp - Loops and memory accesses of kernels -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Kernels/KernelBuilder.h"

#include "ParallelDevice/Codegen/Arena.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Iterators.h"

using namespace mlir;
using namespace mlir::pdev;

Type pdev::getWideType(Type element, int64_t width) {
  return width == 1 ? element : VectorType::get(width, element);
}

int64_t pdev::getWidth(Value value) {
  auto vector = dyn_cast<VectorType>(value.getType());
  return vector ? vector.getNumElements() : 1;
}

/// In memory a boolean is a byte, though a vector of them would be bits.
static Type getMemoryType(Type element) {
  if (element.isIndex() || element.isInteger(1))
    return IntegerType::get(element.getContext(), getByteWidth(element) * 8);
  return element;
}

static Value convert(KernelBuilder &b, Value value, Type element) {
  Type from = getElementTypeOrSelf(value);
  Type type = getWideType(element, getWidth(value));
  if (from == element)
    return value;
  if (from.isIndex() || element.isIndex())
    return b.createOrFold<arith::IndexCastOp>(type, value);
  if (element.isInteger(1))
    return arith::TruncIOp::create(b, type, value);
  return arith::ExtUIOp::create(b, type, value);
}

Value KernelBuilder::index(int64_t value) {
  return arith::ConstantIndexOp::create(*this, value);
}

Value KernelBuilder::add(Value lhs, Value rhs) {
  return createOrFold<arith::AddIOp>(lhs, rhs);
}

Value KernelBuilder::sub(Value lhs, Value rhs) {
  return createOrFold<arith::SubIOp>(lhs, rhs);
}

Value KernelBuilder::mul(Value lhs, Value rhs) {
  return createOrFold<arith::MulIOp>(lhs, rhs);
}

Value KernelBuilder::min(Value lhs, Value rhs) {
  return createOrFold<arith::MinSIOp>(lhs, rhs);
}

Value KernelBuilder::max(Value lhs, Value rhs) {
  return createOrFold<arith::MaxSIOp>(lhs, rhs);
}

Value KernelBuilder::div(Value lhs, Value rhs) {
  return createOrFold<arith::DivUIOp>(lhs, rhs);
}

Value KernelBuilder::divideUp(Value lhs, Value rhs) {
  return div(add(lhs, sub(rhs, index(1))), rhs);
}

Segment KernelBuilder::clip(const Segment &segment, Value low, Value high) {
  return {isZeroInteger(low) ? segment.begin : max(segment.begin, low),
          min(segment.end, high), segment.width};
}

std::pair<Value, KernelBuilder::Values>
KernelBuilder::getPointerAndStrides(Value memref) {
  auto metadata = memref::ExtractStridedMetadataOp::create(*this, memref);
  Value address = memref::ExtractAlignedPointerAsIndexOp::create(*this, memref);
  Value base = LLVM::IntToPtrOp::create(*this, getType<LLVM::LLVMPointerType>(),
                                        convert(*this, address, getI64Type()));
  Value offset = getValueOrCreateConstantIndexOp(
      *this, getLoc(), metadata.getConstifiedMixedOffset());
  return {advance(base, getElementTypeOrSelf(memref), offset),
          getValueOrCreateConstantIndexOp(
              *this, getLoc(), metadata.getConstifiedMixedStrides())};
}

Value KernelBuilder::advance(Value pointer, Type element, Value offset) {
  if (isZeroInteger(offset))
    return pointer;
  return LLVM::GEPOp::create(*this, pointer.getType(), getMemoryType(element),
                             pointer, convert(*this, offset, getI64Type()));
}

Value KernelBuilder::load(Value pointer, Type element, Value stride,
                          int64_t width) {
  if (width == 1 || isOneInteger(stride)) {
    Value stored = LLVM::LoadOp::create(
        *this, getWideType(getMemoryType(element), width), pointer,
        getByteWidth(element) * (alignsVectors ? width : 1));
    return convert(*this, stored, element);
  }
  Values lanes;
  for (int64_t lane : llvm::seq(width))
    lanes.push_back(load(advance(pointer, element, mul(stride, index(lane))),
                         element, stride, 1));
  return vector::FromElementsOp::create(*this, getWideType(element, width),
                                        lanes);
}

void KernelBuilder::store(Value value, Value pointer, Value stride) {
  Type element = getElementTypeOrSelf(value);
  if (getWidth(value) == 1 || isOneInteger(stride)) {
    LLVM::StoreOp::create(
        *this, convert(*this, value, getMemoryType(element)), pointer,
        getByteWidth(element) * (alignsVectors ? getWidth(value) : 1));
    return;
  }
  for (int64_t lane : llvm::seq(getWidth(value)))
    store(vector::ExtractOp::create(*this, value, lane),
          advance(pointer, element, mul(stride, index(lane))), stride);
}

/// Loads bring rows into the right 128-bit parts of the registers, so that no
/// shuffle has to cross those.
KernelBuilder::Values KernelBuilder::loadTransposed(Value pointer, Type element,
                                                    Value stride, int64_t width,
                                                    int64_t count) {
  int64_t side = 16 / getByteWidth(element);
  auto zip = [&](Value x, Value y, int64_t half) -> Value {
    auto picks = llvm::map_to_vector(llvm::seq(width), [&](int64_t lane) {
      return lane % 2 * width + lane / side * side + half * side / 2 +
             lane % side / 2;
    });
    return vector::ShuffleOp::create(*this, x, y, picks);
  };
  Values columns;
  for (int64_t first = 0; first < count; first += side) {
    Values square;
    for (int64_t row : llvm::seq(side)) {
      Values parts;
      for (int64_t other = row; other < width; other += side)
        parts.push_back(
            load(advance(pointer, element,
                         add(mul(stride, index(other)), index(first))),
                 element, index(1), side));
      for (size_t next = 0; next + 1 < parts.size(); next += 2)
        parts.push_back(vector::ShuffleOp::create(
            *this, parts[next], parts[next + 1],
            llvm::to_vector(llvm::seq(2 * getWidth(parts[next])))));
      square.push_back(parts.back());
    }
    for (int64_t round = 1; round < side; round *= 2)
      square = llvm::map_to_vector(llvm::seq(side), [&](int64_t i) {
        return zip(square[i / 2], square[i / 2 + side / 2], i % 2);
      });
    columns.append(square);
  }
  return columns;
}

Value KernelBuilder::gather(Value pointer, Type element, Value offsets) {
  Values lanes;
  for (int64_t lane : llvm::seq(getWidth(offsets))) {
    Value offset = vector::ExtractOp::create(*this, offsets, lane);
    lanes.push_back(
        load(advance(pointer, element, offset), element, offset, 1));
  }
  return vector::FromElementsOp::create(
      *this, getWideType(element, lanes.size()), lanes);
}

int64_t
KernelBuilder::divideScratch(ArrayRef<std::pair<Value *, int64_t>> parts) {
  int64_t offset = 0;
  for (auto [pointer, bytes] : parts) {
    auto type = MemRefType::get(bytes, getI8Type());
    *pointer =
        getPointerAndStrides(exec::ScratchOp::create(*this, type, offset))
            .first;
    offset += getBufferBytes(type);
  }
  return offset;
}

Value KernelBuilder::widen(Value value, int64_t width) {
  if (getWidth(value) == width)
    return value;
  return createOrFold<vector::BroadcastOp>(getWideType(value.getType(), width),
                                           value);
}

KernelBuilder::Values
KernelBuilder::loop(Value begin, Value end, int64_t step, ValueRange state,
                    function_ref<Values(Value, ValueRange)> body) {
  std::optional<int64_t> length = getConstantIntValue(sub(end, begin));
  if (length && *length <= 0)
    return state;
  if (length && *length <= step)
    return body(begin, state);
  return scf::ForOp::create(
             *this, begin, end, index(step), state,
             [&](OpBuilder &, Location, Value at, ValueRange carried) {
               scf::YieldOp::create(*this, body(at, carried));
             })
      .getResults();
}

void KernelBuilder::loop(Value begin, Value end, int64_t step,
                         function_ref<void(Value)> body) {
  loop(begin, end, step, {}, [&](Value at, ValueRange) {
    body(at);
    return Values();
  });
}

SmallVector<Segment> KernelBuilder::segment(Value size,
                                            ArrayRef<int64_t> widths) {
  SmallVector<Segment> segments;
  Value begin = index(0);
  for (int64_t width : widths) {
    Value end = sub(size, createOrFold<arith::RemUIOp>(size, index(width)));
    if (isZeroInteger(sub(end, begin)) ||
        (!segments.empty() && segments.back().width == width))
      continue;
    segments.push_back({begin, end, width});
    begin = end;
  }
  int64_t rest = getConstantIntValue(sub(size, begin)).value_or(1);
  if (rest > 0)
    segments.push_back({begin, size, rest});
  return segments;
}

void pdev::eraseUnusedOps(Block &body) {
  body.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (op->getNumRegions() == 0 && isOpTriviallyDead(op))
      op->erase();
  });
}
