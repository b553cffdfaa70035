//===- LoopNest.cpp - A linalg op as loops over strided memory ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Kernels/LoopNest.h"

#include "ParallelDevice/Dialect/Utils/LinearIndex.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"

#include <numeric>

using namespace mlir;
using namespace mlir::pdev;

/// A factor of the view's offset in its buffer.
static int64_t getOffsetFactor(Value memref) {
  SmallVector<int64_t> strides;
  int64_t offset = 0;
  if (succeeded(cast<MemRefType>(memref.getType())
                    .getStridesAndOffset(strides, offset)) &&
      ShapedType::isStatic(offset))
    return offset;
  auto view = memref.getDefiningOp<memref::SubViewOp>();
  if (!view)
    return 1;
  int64_t factor = getOffsetFactor(view.getSource());
  for (auto [start, stride] :
       llvm::zip_equal(view.getStaticOffsets(),
                       view.getSourceType().getStridesAndOffset().first))
    if (start != 0)
      factor = std::gcd(factor, ShapedType::isStatic(stride) ? stride : 1);
  return factor;
}

static LogicalResult addOperand(KernelBuilder &b, LoopNest &nest, Value memref,
                                AffineMap map, BlockArgument argument) {
  auto [pointer, strides] = b.getPointerAndStrides(memref);
  SmallVector<Value> sums(nest.loops.size() + 1, b.index(0));
  for (auto [expr, stride] : llvm::zip_equal(map.getResults(), strides)) {
    std::optional<LinearIndex> index =
        LinearIndex::get(expr, nest.loops.size());
    if (!index)
      return failure();
    SmallVector<int64_t> terms = index->steps;
    terms.push_back(index->constant);
    for (auto [sum, term] : llvm::zip_equal(sums, terms))
      if (term != 0)
        sum = b.add(sum, b.mul(stride, b.index(term)));
  }
  for (auto [loop, sum] : llvm::zip(nest.loops, sums))
    loop.strides.push_back(sum);
  Type element = getElementTypeOrSelf(memref);
  nest.operands.push_back(
      {b.advance(pointer, element, sums.back()), element, argument,
       std::gcd(getOffsetFactor(memref),
                getConstantIntValue(sums.back()).value_or(1))});
  return success();
}

static LogicalResult findReductions(LoopNest &nest, linalg::LinalgOp op) {
  for (auto [index, init] : llvm::enumerate(op.getDpsInitsMutable())) {
    AffineMap map = op.getMatchingIndexingMap(&init);
    if (!map.isProjectedPermutation(/*allowZeroInResults=*/true))
      return failure();
    for (auto [dim, loop] : llvm::enumerate(nest.loops)) {
      bool isReduction = !map.isFunctionOfDim(dim);
      if (index > 0 && loop.isReduction != isReduction)
        return failure();
      loop.isReduction = isReduction;
    }
  }
  return success(op.getNumDpsInits() > 0);
}

static bool canMerge(KernelBuilder &b, const LoopNest::Loop &outer,
                     const LoopNest::Loop &inner) {
  if (outer.isReduction != inner.isReduction || outer.indexedDim ||
      inner.indexedDim)
    return false;
  return llvm::all_of(
      llvm::zip_equal(outer.strides, inner.strides), [&](auto pair) {
        return isEqualConstantIntOrValue(std::get<0>(pair),
                                         b.mul(std::get<1>(pair), inner.size));
      });
}

static void simplifyLoops(KernelBuilder &b, LoopNest &nest) {
  SmallVector<LoopNest::Loop> kept;
  for (auto [dim, loop] : llvm::enumerate(nest.loops)) {
    if (isOneInteger(loop.size))
      continue;
    if (!kept.empty() && canMerge(b, kept.back(), loop)) {
      loop.dims = kept.back().dims;
      loop.size = b.mul(kept.pop_back_val().size, loop.size);
    }
    loop.dims.push_back(dim);
    kept.push_back(loop);
  }
  nest.loops = kept;
}

/// Leaves only what differs between iterations in the body.
static void hoistInvariants(Region *body) {
  moveLoopInvariantCode(
      body,
      [](Value value, Region *region) {
        return !region->isAncestor(value.getParentRegion());
      },
      [](Operation *nested, Region *) {
        return isPure(nested) && !isa<linalg::IndexOp, exec::IndexOp>(nested) &&
               nested->getNumRegions() == 0;
      },
      [&](Operation *nested, Region *) {
        nested->moveBefore(body->getParentOp());
      });
}

static void hoistInvariants(linalg::LinalgOp op) {
  for (OpOperand *input : op.getDpsInputOperands())
    if (!isa<ShapedType>(input->get().getType()))
      op.getMatchingBlockArgument(input).replaceAllUsesWith(input->get());
  hoistInvariants(&op->getRegion(0));
}

static LogicalResult addTables(KernelBuilder &b, LoopNest &nest, Block &body) {
  for (auto load : body.getOps<memref::LoadOp>()) {
    Value memref = load.getMemRef();
    if (memref.getParentBlock() == &body || !load.getMemRefType().isStrided())
      return failure();
    auto [pointer, strides] = b.getPointerAndStrides(memref);
    nest.tables[memref] = {pointer, strides};
  }
  return success();
}

/// `loops` gives the op's loops from those of the nest.
static LogicalResult addOperands(KernelBuilder &b, LoopNest &nest,
                                 linalg::LinalgOp op, AffineMap loops,
                                 bool areInputs) {
  Block *body = op.getBlock();
  for (OpOperand &operand : op->getOpOperands()) {
    auto type = dyn_cast<MemRefType>(operand.get().getType());
    unsigned number = operand.getOperandNumber();
    BlockArgument argument;
    if (number < body->getNumArguments() &&
        !body->getArgument(number).use_empty())
      argument = body->getArgument(number);
    if (!type || op.isDpsInput(&operand) != areInputs ||
        (areInputs && !argument))
      continue;
    if (!type.isStrided() ||
        failed(addOperand(b, nest, operand.get(),
                          op.getMatchingIndexingMap(&operand).compose(loops),
                          argument)))
      return failure();
    nest.numInputs += areInputs ? 1 : 0;
  }
  return success();
}

FailureOr<LoopNest> LoopNest::get(KernelBuilder &b, const KernelOps &ops) {
  linalg::LinalgOp fill = ops.fill, op = ops.main, epilogue = ops.epilogue;
  hoistInvariants(op);
  LoopNest nest;
  nest.body = op.getBlock();
  nest.start = fill ? getFillValue(fill) : Value();
  nest.one = b.index(1);
  for (const Range &range : op.createLoopRanges(b, b.getLoc()))
    nest.loops.push_back(
        {getValueOrCreateConstantIndexOp(b, b.getLoc(), range.size)});
  AffineMap same = b.getMultiDimIdentityMap(nest.loops.size());
  if (failed(findReductions(nest, op)) ||
      failed(addOperands(b, nest, op, same, /*areInputs=*/true)))
    return failure();
  if (epilogue) {
    hoistInvariants(epilogue);
    nest.epilogue = epilogue.getBlock();
    AffineMap loops = inversePermutation(epilogue.getIndexingMapsArray().back())
                          .compose(op.getIndexingMapsArray().back());
    if (failed(addOperands(b, nest, epilogue, loops, /*areInputs=*/true)))
      return failure();
  }
  if (failed(addOperands(b, nest, op, same, /*areInputs=*/false)))
    return failure();

  for (auto index : nest.body->getOps<linalg::IndexOp>())
    nest.loops[index.getDim()].indexedDim = index.getDim();
  if (failed(addTables(b, nest, *nest.body)))
    return failure();
  simplifyLoops(b, nest);
  return nest;
}

FailureOr<LoopNest> LoopNest::get(KernelBuilder &b, exec::FusedOp op,
                                  ArrayRef<AffineMap> maps,
                                  ArrayRef<unsigned> apart) {
  LoopNest nest;
  nest.fused = op;
  nest.one = b.index(1);
  nest.loops.resize(maps.back().getNumDims());
  for (auto [operand, map] :
       llvm::zip_equal(op->getOperands(), op.getIndexingMapsArray()))
    for (auto [dim, index] : llvm::enumerate(map.getResults()))
      if (auto loop = dyn_cast<AffineDimExpr>(index))
        if (Value &size = nest.loops[loop.getPosition()].size;
            !size || !getConstantIntValue(size))
          size = b.createOrFold<memref::DimOp>(operand, dim);
  for (auto [dim, loop] : llvm::enumerate(nest.loops))
    loop.isReduction = op.isReduction(dim);
  for (unsigned dim : apart)
    nest.loops[dim].indexedDim = dim;

  SmallVector<BlockArgument> arguments(op.getFixedInputs().size());
  for (Region &formula : op->getRegions()) {
    if (formula.empty())
      continue;
    hoistInvariants(&formula);
    llvm::append_range(arguments, formula.getArguments().drop_back());
    for (auto index : formula.getOps<exec::IndexOp>())
      nest.loops[index.getDim()].indexedDim = index.getDim();
    if (failed(addTables(b, nest, formula.front())))
      return failure();
  }
  nest.numInputs = arguments.size();
  arguments.emplace_back();
  for (auto [operand, map, argument] :
       llvm::zip_equal(op->getOperands(), maps, arguments))
    if (!cast<MemRefType>(operand.getType()).isStrided() ||
        failed(addOperand(b, nest, operand, map, argument)))
      return failure();
  nest.epilogue = getFormula(op.getEpilogue());
  simplifyLoops(b, nest);
  return nest;
}

SmallVector<Value> LoopNest::getPointers() const {
  return llvm::map_to_vector(
      operands, [](const Operand &operand) { return operand.pointer; });
}

SmallVector<Value> LoopNest::advance(KernelBuilder &b, ValueRange pointers,
                                     const Loop &loop, Value at) const {
  SmallVector<Value> moved;
  for (auto [pointer, operand, stride] :
       llvm::zip_equal(pointers, operands, loop.strides))
    moved.push_back(b.advance(pointer, operand.elementType, b.mul(at, stride)));
  return moved;
}

SmallVector<Value> LoopNest::advance(KernelBuilder &b, ValueRange pointers,
                                     ArrayRef<Loop> several,
                                     ValueRange positions) const {
  SmallVector<Value> moved = pointers;
  for (auto [loop, at] : llvm::zip_equal(several, positions))
    moved = advance(b, moved, loop, at);
  return moved;
}

Position LoopNest::move(KernelBuilder &b, Position from, ArrayRef<Loop> several,
                        ValueRange positions) const {
  from.pointers = advance(b, from.pointers, several, positions);
  for (auto [loop, at] : llvm::zip_equal(several, positions)) {
    if (!loop.indexedDim)
      continue;
    Value &index = from.indices[*loop.indexedDim];
    index = index ? b.add(index, at) : at;
  }
  return from;
}

LoopNest::Loop LoopNest::takeLoop(KernelBuilder &b, SmallVectorImpl<Loop> &from,
                                  unsigned dim) const {
  Loop *found = llvm::find_if(from, [&](const Loop &loop) {
    return llvm::is_contained(loop.dims, dim);
  });
  if (found == from.end())
    return {one, SmallVector<Value>(operands.size(), b.index(0))};
  Loop taken = *found;
  from.erase(found);
  return taken;
}
