//===- StageLoop.cpp - The part of a loop that one stage runs -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Pipelining/StageLoop.h"

#include "ParallelDevice/Dialect/Ops.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::pipelining;

StageLoop::StageLoop(Location loc, int64_t begin, int64_t end, int64_t lag)
    : loc(loc), begin(begin), end(end), lag(lag) {
  for (Workspace &pass : passes)
    pass.block->addArgument(IndexType::get(loc.getContext()), loc);
}

Value StageLoop::keep(Value value) {
  kept.push_back(
      {value, passes[1].block->addArgument(value.getType(), value.getLoc())});
  return kept.back().use;
}

size_t StageLoop::addCarried(bool isBackward, Value start) {
  carried.push_back({isBackward && lag > 0, start,
                     getPass(isBackward)
                         .block->addArgument(start.getType(), start.getLoc())});
  return carried.size() - 1;
}

/// A tensor of static shape is kept in a *ring*, which has a slot for each
/// microbatch in flight. Any other value moves along as many variables.
static bool fitsRing(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && tensor.hasStaticShape();
}

SmallVector<Value> StageLoop::createStorage(ImplicitLocOpBuilder &b,
                                            Type type) const {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (fitsRing(type)) {
    SmallVector<int64_t> shape(tensor.getShape());
    shape.insert(shape.begin(), getInFlight());
    return {tensor::EmptyOp::create(b, shape, tensor.getElementType())};
  }
  Value zero = arith::ConstantOp::create(
      b, b.getZeroAttr(tensor ? b.getIndexType() : type));
  if (tensor)
    zero = tensor::EmptyOp::create(
        b, tensor, SmallVector<Value>(tensor.getNumDynamicDims(), zero));
  return SmallVector<Value>(lag + 1, zero);
}

template <typename OpTy, typename... Operands>
static Value accessSlot(ImplicitLocOpBuilder &b, Value ring, Value slot,
                        Operands... operands) {
  ArrayRef<int64_t> shape = cast<ShapedType>(ring.getType()).getShape();
  SmallVector<OpFoldResult> offsets(shape.size(), b.getIndexAttr(0)),
      ones(shape.size(), b.getIndexAttr(1)),
      sizes = getAsIndexOpFoldResult(b.getContext(), shape);
  offsets.front() = slot;
  sizes.front() = ones.front();
  return OpTy::create(b, operands..., ring, offsets, sizes, ones);
}

/// Moves the pass to the builder's place, and updates `state`.
void StageLoop::runPass(ImplicitLocOpBuilder &b, bool isBackward,
                        Value microbatch, MutableArrayRef<Value> state) {
  Block &pass = *getPass(isBackward).block;
  MarkOp::create(b,
                 isBackward ? "backward"
                 : lag > 0  ? "forward"
                            : "microbatch",
                 microbatch);
  Value slot = kept.empty()
                   ? Value()
                   : arith::RemUIOp::create(
                         b, microbatch,
                         arith::ConstantIndexOp::create(b, getInFlight()));
  for (const Kept &each : kept) {
    Type type = each.value.getType();
    if (isBackward)
      Value(each.use).replaceAllUsesWith(
          fitsRing(type)
              ? accessSlot<tensor::ExtractSliceOp>(b, state[each.place], slot,
                                                   cast<RankedTensorType>(type))
              : state[each.place + lag]);
  }
  b.getInsertionBlock()->getOperations().splice(b.getInsertionPoint(),
                                                pass.getOperations());
  for (const Kept &each : kept) {
    if (isBackward)
      break;
    // At once, so that its producer can write there.
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointAfterValue(each.value);
    Value &storage = state[each.place];
    storage =
        fitsRing(each.value.getType())
            ? accessSlot<tensor::InsertSliceOp>(b, storage, slot, each.value)
            : each.value;
  }
  MarkOp::create(b, "", microbatch);

  pass.getArgument(0).replaceAllUsesWith(microbatch);
  for (auto [each, value] : llvm::zip(carried, state)) {
    if (each.isBackward != isBackward)
      continue;
    each.current.replaceAllUsesWith(value);
    value = each.next == each.current ? value : each.next;
  }
}

void StageLoop::runPassIf(ImplicitLocOpBuilder &b, Value condition,
                          bool isBackward, Value microbatch,
                          MutableArrayRef<Value> state) {
  auto body = std::make_unique<Block>();
  ImplicitLocOpBuilder inside(loc, b.getContext());
  inside.setInsertionPointToEnd(body.get());
  SmallVector<Value> updated(state);
  runPass(inside, isBackward, microbatch, updated);
  SmallVector<size_t> changed;
  SmallVector<Value> before, after;
  for (auto [place, old, value] : llvm::enumerate(state, updated)) {
    if (old == value)
      continue;
    changed.push_back(place);
    before.push_back(old);
    after.push_back(value);
  }
  scf::YieldOp::create(inside, after);
  auto branch =
      scf::IfOp::create(b, ValueRange(after).getTypes(), condition,
                        /*addThenBlock=*/false, /*addElseBlock=*/true);
  branch.getThenRegion().push_back(body.release());
  inside.setInsertionPointToEnd(branch.elseBlock());
  scf::YieldOp::create(inside, before);
  for (auto [place, result] : llvm::zip_equal(changed, branch.getResults()))
    state[place] = result;
}

SmallVector<Value> StageLoop::create(OpBuilder &builder) {
  ImplicitLocOpBuilder b(loc, builder);
  auto starts = llvm::map_to_vector(
      carried, [](const Carried &each) { return each.start; });
  for (Kept &each : kept) {
    each.place = starts.size();
    llvm::append_range(starts, createStorage(b, each.value.getType()));
  }
  auto index = [&](int64_t number) -> Value {
    return arith::ConstantIndexOp::create(b, number);
  };
  Value lower = index(begin), upper = index(end + lag), one = index(1);
  auto loop =
      scf::ForOp::create(b, lower, upper, one, starts,
                         [](OpBuilder &, Location, Value, ValueRange) {});
  b.setInsertionPointToEnd(loop.getBody());
  Value tick = loop.getInductionVar();
  SmallVector<Value> state(loop.getRegionIterArgs());
  if (lag == 0) {
    runPass(b, /*isBackward=*/false, tick, state);
  } else {
    using Predicate = arith::CmpIPredicate;
    runPassIf(b, arith::CmpIOp::create(b, Predicate::slt, tick, index(end)),
              /*isBackward=*/false, tick, state);
    Value isDue =
        arith::CmpIOp::create(b, Predicate::sge, tick, index(begin + lag));
    runPassIf(b, isDue, /*isBackward=*/true,
              arith::SubIOp::create(b, tick, index(lag)), state);
  }
  for (const Kept &each : kept)
    if (Value *first = &state[each.place]; !fitsRing(each.value.getType()))
      std::rotate(first, first + lag, first + lag + 1);
  scf::YieldOp::create(b, state);
  return loop.getResults().take_front(carried.size());
}
