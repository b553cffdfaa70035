//===- LowerStructuredOps.cpp - Expand what linalg lacks ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Utils/Values.h"
#include "PassDetail.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_LOWERSTRUCTUREDOPSPASS
#include "ParallelDevice/Codegen/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;
using Predicate = arith::CmpIPredicate;
using Values = SmallVector<Value>;

static Value getIndex(ImplicitLocOpBuilder &b, int64_t value) {
  return arith::ConstantIndexOp::create(b, value);
}

static Value createFilled(ImplicitLocOpBuilder &b, ArrayRef<OpFoldResult> sizes,
                          TypedAttr value) {
  Value empty = tensor::EmptyOp::create(b, sizes, value.getType());
  Value scalar = arith::ConstantOp::create(b, value);
  return linalg::FillOp::create(b, scalar, empty).getResult(0);
}

/// `condition ? then() : otherwise`
static Values createIf(ImplicitLocOpBuilder &b, Value condition,
                       function_ref<Values()> then, ValueRange otherwise) {
  auto op = scf::IfOp::create(b, otherwise.getTypes(), condition,
                              /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(op.thenBlock());
  scf::YieldOp::create(b, then());
  b.setInsertionPointToStart(op.elseBlock());
  scf::YieldOp::create(b, otherwise);
  return op.getResults();
}

/// Visits the coordinates of `tensor` in row-major order, carrying `state`.
static Values
forEachElement(ImplicitLocOpBuilder &b, Value tensor, ValueRange state,
               function_ref<Values(ValueRange, ValueRange)> body) {
  Values sizes = getValueOrCreateConstantIndexOp(
      b, b.getLoc(), tensor::getMixedSizes(b, b.getLoc(), tensor));
  Values zeros(sizes.size(), getIndex(b, 0)),
      ones(sizes.size(), getIndex(b, 1));
  return scf::buildLoopNest(
             b, b.getLoc(), zeros, sizes, ones, state,
             [&](OpBuilder &, Location, ValueRange indices,
                 ValueRange carried) { return body(indices, carried); })
      .results;
}

static Values lower(ImplicitLocOpBuilder &b, GatherOp op) {
  Location loc = b.getLoc();
  int64_t axis = op.getAxis(), batch = op.getBatch();
  int64_t rank = op.getType().getRank();
  int64_t numPicked = op.getIndices().getType().getRank() - batch;
  SmallVector<OpFoldResult> sizes = GatherOp::arrangeDims<OpFoldResult>(
      tensor::getMixedSizes(b, loc, op.getSource()),
      tensor::getMixedSizes(b, loc, op.getIndices()), axis, batch);
  Value limit = b.createOrFold<tensor::DimOp>(op.getSource(), axis);

  auto gather = [&]() -> Values {
    auto picked = llvm::to_vector(llvm::seq<unsigned>(batch));
    llvm::append_range(picked, llvm::seq<unsigned>(axis, axis + numPicked));
    AffineMap maps[] = {
        AffineMap::getMultiDimMapWithTargets(rank, picked, b.getContext()),
        b.getMultiDimIdentityMap(rank)};
    Value last = b.createOrFold<arith::SubIOp>(limit, getIndex(b, 1));
    Value empty =
        tensor::EmptyOp::create(b, sizes, op.getType().getElementType());
    auto body = [&](OpBuilder &, Location, ValueRange arguments) {
      Value index =
          arith::IndexCastOp::create(b, b.getIndexType(), arguments[0]);
      index = arith::MaxSIOp::create(b, index, getIndex(b, 0));
      index = arith::MinSIOp::create(b, index, last);
      Values at;
      for (int64_t dim : llvm::seq(rank))
        if (dim < axis || dim >= axis + numPicked)
          at.push_back(linalg::IndexOp::create(b, dim));
      at.insert(at.begin() + axis, index);
      Value element = tensor::ExtractOp::create(b, op.getSource(), at);
      linalg::YieldOp::create(b, element);
    };
    SmallVector<utils::IteratorType> iterators(rank,
                                               utils::IteratorType::parallel);
    return linalg::GenericOp::create(b, empty.getType(), op.getIndices(), empty,
                                     maps, iterators, body)
        .getResults();
  };
  Value zeros =
      createFilled(b, sizes, b.getZeroAttr(op.getType().getElementType()));
  return createIf(
      b, b.createOrFold<arith::CmpIOp>(Predicate::ne, limit, getIndex(b, 0)),
      gather, zeros);
}

static Values lower(ImplicitLocOpBuilder &b, NonzeroOp op) {
  Value mask = op.getMask(), zero = getIndex(b, 0);
  auto advance = [&](Value count, Value isSet) -> Value {
    return arith::AddIOp::create(
        b, count, arith::IndexCastUIOp::create(b, b.getIndexType(), isSet));
  };
  Values count =
      forEachElement(b, mask, zero, [&](ValueRange at, ValueRange state) {
        return Values{
            advance(state[0], tensor::ExtractOp::create(b, mask, at))};
      });
  Value empty = tensor::EmptyOp::create(b, op.getType(), count);
  auto append = [&](ValueRange at, ValueRange state) {
    Value isSet = tensor::ExtractOp::create(b, mask, at);
    auto write = [&] {
      Value rows = state[0];
      for (auto [dim, index] : llvm::enumerate(at))
        rows = tensor::InsertOp::create(
            b, arith::IndexCastOp::create(b, b.getI64Type(), index), rows,
            ValueRange{state[1], getIndex(b, dim)});
      return Values{rows};
    };
    return Values{createIf(b, isSet, write, state[0])[0],
                  advance(state[1], isSet)};
  };
  return {forEachElement(b, mask, {empty, zero}, append).front()};
}

/// Equal elements have equal hashes. NaNs, which equal nothing, are spread by
/// their position, or many of them would take quadratic time.
static Value hashElement(ImplicitLocOpBuilder &b, Value element,
                         Value position) {
  Type type = element.getType();
  Value bits = element;
  if (type.isFloat()) {
    // Adding zero turns -0 into +0.
    bits = arith::AddFOp::create(
        b, element, arith::ConstantOp::create(b, b.getZeroAttr(type)));
    bits = arith::BitcastOp::create(
        b, b.getIntegerType(type.getIntOrFloatBitWidth()), bits);
  }
  bits = arith::IndexCastUIOp::create(b, b.getIndexType(), bits);
  if (type.isFloat())
    bits = arith::SelectOp::create(b, math::IsNaNOp::create(b, element),
                                   position, bits);
  constexpr auto goldenRatio = static_cast<int64_t>(0x9E3779B97F4A7C15);
  return arith::MulIOp::create(b, bits, getIndex(b, goldenRatio));
}

/// The table is open-addressed, and holds positions in `values`, or -1.
static Values lower(ImplicitLocOpBuilder &b, UniqueOp op) {
  Value input = op.getInput(), zero = getIndex(b, 0), one = getIndex(b, 1);
  Type elementType = op.getInput().getType().getElementType();
  Type positionType = op.getPositions().getType().getElementType();
  OpFoldResult size = tensor::getMixedSize(b, b.getLoc(), input, 0);
  // A power of two above twice the size; a hash's top bits pick the slot.
  Value shift =
      b.createOrFold<math::CountLeadingZerosOp>(b.createOrFold<arith::OrIOp>(
          b.createOrFold<arith::ShLIOp>(
              getValueOrCreateConstantIndexOp(b, b.getLoc(), size), one),
          one));
  Value mask = b.createOrFold<arith::ShRUIOp>(getIndex(b, -1), shift);
  Value capacity = b.createOrFold<arith::AddIOp>(mask, one);

  auto insert = [&](ValueRange at, ValueRange state) {
    Value table = state[0], values = state[1], count = state[2];
    Value element = tensor::ExtractOp::create(b, input, at);
    auto isOther = [&](Value entry) {
      auto differs = [&]() -> Values {
        Value known = tensor::ExtractOp::create(b, values, entry);
        if (elementType.isFloat())
          return {arith::CmpFOp::create(b, arith::CmpFPredicate::UNE, known,
                                        element)};
        return {arith::CmpIOp::create(b, Predicate::ne, known, element)};
      };
      Value isUsed = arith::CmpIOp::create(b, Predicate::sge, entry, zero);
      return createIf(b, isUsed, differs, isUsed)[0];
    };
    Value start =
        arith::ShRUIOp::create(b, hashElement(b, element, at[0]), shift);
    auto probe = scf::WhileOp::create(
        b, TypeRange(b.getIndexType()), start,
        [&](OpBuilder &, Location, ValueRange slot) {
          scf::ConditionOp::create(
              b, isOther(tensor::ExtractOp::create(b, table, slot)), slot);
        },
        [&](OpBuilder &, Location, ValueRange slot) {
          Value next = arith::AndIOp::create(
              b, arith::AddIOp::create(b, slot[0], one), mask);
          scf::YieldOp::create(b, next);
        });
    Value entry = tensor::ExtractOp::create(b, table, probe.getResults());
    Value isNew = arith::CmpIOp::create(b, Predicate::slt, entry, zero);
    auto add = [&]() -> Values {
      return {tensor::InsertOp::create(b, count, table, probe.getResults()),
              tensor::InsertOp::create(b, element, values, count),
              arith::AddIOp::create(b, count, one)};
    };
    Values next = createIf(b, isNew, add, state.take_front(3));
    Value position = arith::IndexCastOp::create(
        b, positionType, arith::SelectOp::create(b, isNew, count, entry));
    next.push_back(tensor::InsertOp::create(b, position, state[3], at));
    return next;
  };
  Values state = {
      createFilled(b, getAsOpFoldResult(capacity), b.getIndexAttr(-1)),
      tensor::EmptyOp::create(b, ArrayRef(size), elementType), zero,
      tensor::EmptyOp::create(b, ArrayRef(size), positionType)};
  state = forEachElement(b, input, state, insert);
  Value values = tensor::ExtractSliceOp::create(
      b, state[1], ValueRange(zero), ValueRange(state[2]), ValueRange(one));
  return {values, state[3]};
}

static Values lower(ImplicitLocOpBuilder &b, tensor::ReshapeOp op) {
  auto type = cast<RankedTensorType>(op.getType());
  SmallVector<OpFoldResult> sizes;
  for (auto [dim, size] : llvm::enumerate(type.getShape())) {
    if (ShapedType::isStatic(size)) {
      sizes.push_back(b.getIndexAttr(size));
      continue;
    }
    Value entry =
        b.createOrFold<tensor::ExtractOp>(op.getShape(), getIndex(b, dim));
    sizes.push_back(getValueOrCreateCastToIndexLike(b, b.getLoc(),
                                                    b.getIndexType(), entry));
  }
  return {reshapeTensor(b, b.getLoc(), type, op.getSource(), sizes)};
}

static Values lower(ImplicitLocOpBuilder &b, DeviceIdOp op) {
  DenseIntElementsAttr groups = op.getGroupsAttr();
  auto devices = llvm::to_vector(groups.getValues<int64_t>());
  SmallVector<int64_t> ranks(*llvm::max_element(devices) + 1);
  for (auto [place, device] : llvm::enumerate(devices))
    ranks[device] = place % groups.getType().getDimSize(1);
  Value device = exec::DeviceIndexOp::create(b, b.getIndexType());
  Value table = arith::ConstantOp::create(b, b.getIndexTensorAttr(ranks));
  return {b.createOrFold<tensor::ExtractOp>(table, device)};
}

namespace {
struct LowerStructuredOps
    : pdev::impl::LowerStructuredOpsPassBase<LowerStructuredOps> {
  void runOnOperation() override {
    getOperation().walk([](Operation *op) {
      auto id = dyn_cast<DeviceIdOp>(op);
      if ((id && !id.getGroupsAttr()) ||
          llvm::any_of(op->getOperandTypes(),
                       llvm::IsaPred<UnrankedTensorType>) ||
          llvm::any_of(op->getResultTypes(), llvm::IsaPred<UnrankedTensorType>))
        return;
      llvm::TypeSwitch<Operation *>(op)
          .Case<DeviceIdOp, GatherOp, NonzeroOp, UniqueOp, tensor::ReshapeOp>(
              [](auto op) {
                ImplicitLocOpBuilder builder(op.getLoc(), op);
                op->replaceAllUsesWith(lower(builder, op));
                op->erase();
              });
    });
  }
};
} // namespace
