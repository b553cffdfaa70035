//===- PieceBuilder.cpp - Builds what one device runs ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Transforms/Sharding/PieceBuilder.h"

#include "ParallelDevice/Dialect/Utils/Values.h"
#include "Utils/Devices.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::sharding;

template <typename OpTy>
static Index apply(Index x, Index y) {
  return {x.builder, x.builder->createOrFold<OpTy>(x.value, y.value)};
}

Index::operator OpFoldResult() const { return getAsOpFoldResult(value); }
Index Index::operator+(Index other) const {
  return apply<arith::AddIOp>(*this, other);
}
Index Index::operator-(Index other) const {
  return apply<arith::SubIOp>(*this, other);
}
Index Index::operator*(Index other) const {
  return apply<arith::MulIOp>(*this, other);
}
Index Index::operator/(int64_t other) const {
  return other == 1 ? *this : apply<arith::FloorDivSIOp>(*this, like(other));
}
Index Index::min(Index other) const {
  return apply<arith::MinSIOp>(*this, other);
}
Index Index::max(Index other) const {
  return apply<arith::MaxSIOp>(*this, other);
}
Index Index::like(int64_t constant) const {
  return {builder, arith::ConstantIndexOp::create(*builder, constant)};
}

PieceBuilder::PieceBuilder(const Grid &grid, Block *body, int64_t position,
                           Location loc)
    : ImplicitLocOpBuilder(loc, loc.getContext()), grid(grid),
      position(position), prologue(loc, loc.getContext()),
      coordinates(grid.getNumAxes()) {
  setInsertionPointToEnd(body);
  zero = arith::ConstantIndexOp::create(*this, 0);
  prologue.setInsertionPoint(zero.getDefiningOp());
}

Index PieceBuilder::index(OpFoldResult value) {
  return {this, getValueOrCreateConstantIndexOp(*this, getLoc(), value)};
}

Index PieceBuilder::getCoordinate(Axis axis) {
  Value &coordinate = coordinates[axis];
  if (!coordinate)
    coordinate = DeviceIdOp::create(prologue, grid.getNames(axis), nullptr);
  return {&prologue, coordinate};
}

Index PieceBuilder::getRank(ArrayRef<Axis> axes) {
  Index rank{this, zero};
  for (Axis axis : axes)
    rank = rank * grid.getCount(axis) + getCoordinate(axis);
  return rank;
}

Span PieceBuilder::getSpan(const Split &split, int64_t size) {
  if (split.isWhole())
    return {{this, zero}, size};
  Value &offset = offsets[{size, split.block, split.axes}];
  if (!offset) {
    // The split rule, on values.
    Index start = getCoordinate(split.axes.front()).like(0),
          blocks = start.like(size / split.block);
    for (Axis axis : split.axes) {
      Index at = getCoordinate(axis), least = blocks / grid.getCount(axis);
      Index larger = blocks - least * grid.getCount(axis);
      start = start + at * least;
      blocks = least;
      if (isZeroInteger(larger))
        continue;
      start = start + at.min(larger);
      blocks = least + (larger - at).clamp(1);
    }
    offset = start * split.block;
  }
  return {{this, offset}, grid.getInterval(split, size, position).size};
}

Type PieceBuilder::getLocalType(const Piece &piece) const {
  if (!piece.layout.getSplitAxes())
    return piece.type;
  SmallVector<int64_t> shape(getShape(piece.type));
  for (auto [size, split] : llvm::zip_equal(shape, piece.layout.dims))
    size = grid.getInterval(split, size, position).size;
  return withValueType(piece.type,
                       cast<TensorType>(getValueType(piece.type)).clone(shape));
}

Piece PieceBuilder::get(Value value) const {
  Piece piece{pieces.lookupOrNull(value), value.getType(), Layout()};
  if (hasLayout(value.getType()))
    piece.layout = layouts ? layouts->at(value) : grid.getLayout(value);
  return piece;
}

Piece PieceBuilder::get(OpOperand &use) const {
  Piece piece = get(use.get());
  if (Value local = replacements.lookup(&use))
    piece.local = local;
  return piece;
}

Operation *PieceBuilder::cloneOnPieces(Operation *op) {
  Operation *copy = clone(*op, pieces);
  copy->removeAttr(PdevDialect::layoutsAttrName);
  for (OpOperand *use : getInputs(op))
    if (Value local = replacements.lookup(use))
      pieces.lookup(use->getOwner())
          ->setOperand(use->getOperandNumber(), local);
  for (auto [result, local] :
       llvm::zip_equal(op->getResults(), copy->getResults()))
    local.setType(getLocalType(get(result)));
  return copy;
}

Value PieceBuilder::createBox(const Piece &piece,
                              ArrayRef<std::optional<Span>> box, Value filler) {
  SmallVector<OpFoldResult> sizes =
      tensor::getMixedSizes(*this, getLoc(), piece.local);
  for (auto [size, span] : llvm::zip_equal(sizes, box))
    if (span)
      size = getIndexAttr(span->size);
  Value empty =
      tensor::EmptyOp::create(*this, sizes, getElementTypeOrSelf(piece.type));
  return filler ? linalg::FillOp::create(*this, filler, empty).getResult(0)
                : empty;
}

/// What a fetch gives if the device holds all of it that exists.
static Value copyOverlap(PieceBuilder &b, FetchOp op, bool isInside) {
  if (llvm::is_contained(op.getInput().getType().getShape(), 0) ||
      llvm::is_contained(op.getType().getShape(), 0))
    return op.getDest();
  SmallVector<OpFoldResult> held =
      tensor::getMixedSizes(b, b.getLoc(), op.getInput());
  SmallVector<OpFoldResult> sizes =
      tensor::getMixedSizes(b, b.getLoc(), op.getDest());
  SmallVector<OpFoldResult> from, to, ones(sizes.size(), b.getIndexAttr(1));
  for (auto [dim, size] : llvm::enumerate(sizes)) {
    Index shift =
        b.index(op.getDestOrigin()[dim]) - b.index(op.getInputOrigin()[dim]);
    Index start = isInside ? shift : shift.max(b.index(0));
    from.push_back(start);
    to.push_back(start - shift);
    if (!isInside)
      size = (b.index(held[dim]).min(shift + b.index(size)) - start)
                 .max(b.index(0));
  }
  if (llvm::any_of(sizes, isZeroInteger))
    return op.getDest();
  Value overlap =
      tensor::ExtractSliceOp::create(b, op.getInput(), from, sizes, ones);
  if (isInside)
    return overlap;
  return tensor::InsertSliceOp::create(b, overlap, op.getDest(), to, sizes,
                                       ones);
}

Value PieceBuilder::fetchLocally(FetchOp op, bool isInside) {
  Value box = castValue(*this, getLoc(), op.getType(),
                        copyOverlap(*this, op, isInside));
  op.replaceAllUsesWith(box);
  op.erase();
  return box;
}

Value PieceBuilder::fetch(const Piece &piece, ArrayRef<std::optional<Span>> box,
                          Value dest, AxisSet shared) {
  AxisSet axes = 0;
  SmallVector<Value> held(box.size(), zero), wanted = held;
  for (auto [dim, span] : llvm::enumerate(box)) {
    if (!span)
      continue;
    axes |= toSet(piece.layout.dims[dim].axes) & ~shared;
    held[dim] = getSpan(piece, static_cast<int64_t>(dim)).start;
    wanted[dim] = span->start;
  }
  auto op =
      FetchOp::create(*this, piece.local, dest ? dest : createBox(piece, box),
                      held, wanted, grid.getNames(toList(axes)), nullptr);
  if (!axes)
    return fetchLocally(op, /*isInside=*/!dest);
  fetches.push_back({op, getShape(piece.type), /*isInside=*/!dest});
  return explain(op);
}

Value PieceBuilder::explain(Operation *collective) const {
  if (cause)
    collective->setAttr(PdevDialect::causeAttrName, cause);
  return collective->getResult(0);
}
