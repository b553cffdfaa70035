//===- InsertChecks.cpp - Checks against undefined behaviour --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Upstream's generate-runtime-verification leaves out division, and its
// messages quote the op instead of the values that were wrong.
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Exec/ExecOps.h"
#include "ParallelDevice/Support/TensorSpec.h"
#include "Utils/PassDetail.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_INSERTCHECKSPASS
#include "ParallelDevice/Transforms/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;
using Predicate = arith::CmpIPredicate;

namespace {
/// Inserts the checks of each op before it.
class Checker : ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;

  void visit(Operation *op);

private:
  Value get(OpFoldResult value) {
    return getValueOrCreateConstantIndexOp(*this, getLoc(), value);
  }
  Value get(int64_t value) { return get(getIndexAttr(value)); }
  Value dim(Value tensor, int64_t index);
  /// The least and the greatest value of `expr`, while loops run up to `lasts`.
  std::pair<Value, Value> getBounds(AffineExpr expr, ValueRange lasts);
  Value compare(Predicate predicate, Value lhs, Value rhs) {
    return createOrFold<arith::CmpIOp>(predicate, lhs, rhs);
  }
  Value product(ArrayRef<OpFoldResult> sizes);

  void check(Value condition, StringRef message, ValueRange values = {});
  void checkEqual(Value lhs, Value rhs);
  void checkSizes(ValueRange sizes);
  void checkShape(ArrayRef<OpFoldResult> sizes);
  void checkIndices(Value tensor, ValueRange indices);
  void checkSlice(OffsetSizeAndStrideOpInterface slice, Value tensor);
  void checkSource(OffsetSizeAndStrideOpInterface slice, Value source,
                   const llvm::SmallBitVector &dropped);
  void checkLinalg(linalg::LinalgOp op);
  void checkDivision(Operation *op, bool isSigned);
  void checkSteps(LoopLikeOpInterface loop);
  void checkPad(tensor::PadOp op);
  void checkCast(tensor::CastOp op);
  void checkConcat(tensor::ConcatOp op);
  void checkExpand(tensor::ExpandShapeOp op);
  void checkReshape(tensor::ReshapeOp op);
  void checkScatter(ScatterOp op);
  void checkAssignment(AssignVariableOp op);

  DenseMap<std::pair<Value, int64_t>, Value> dims;
};
} // namespace

/// A result has the sizes of its destination. Sharing them lets most checks
/// fold at once, where following the chain anew for each would be quadratic.
Value Checker::dim(Value tensor, int64_t index) {
  if (Value known = dims.lookup({tensor, index}))
    return known;
  InsertionGuard guard(*this);
  setInsertionPointAfterValue(tensor);
  auto producer = tensor.getDefiningOp<DestinationStyleOpInterface>();
  Value size =
      producer
          ? dim(producer.getTiedOpOperand(cast<OpResult>(tensor))->get(), index)
          : createOrFold<tensor::DimOp>(tensor, index);
  return dims[{tensor, index}] = size;
}

std::pair<Value, Value> Checker::getBounds(AffineExpr expr, ValueRange lasts) {
  if (auto loop = dyn_cast<AffineDimExpr>(expr))
    return {get(0), lasts[loop.getPosition()]};
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return {get(constant.getValue()), get(constant.getValue())};
  auto binary = cast<AffineBinaryOpExpr>(expr);
  auto [low, high] = getBounds(binary.getLHS(), lasts);
  auto [otherLow, otherHigh] = getBounds(binary.getRHS(), lasts);
  if (expr.getKind() == AffineExprKind::Add)
    return {createOrFold<arith::AddIOp>(low, otherLow),
            createOrFold<arith::AddIOp>(high, otherHigh)};
  if (expr.getKind() == AffineExprKind::Mod) {
    Value last = createOrFold<arith::SubIOp>(otherHigh, get(1));
    return {get(0), createOrFold<arith::SelectOp>(
                        compare(Predicate::slt, low, get(0)), last,
                        createOrFold<arith::MinSIOp>(high, last))};
  }
  // The others take a constant, and are monotonic.
  AffineExpr step = getAffineBinaryOpExpr(
      expr.getKind(), getAffineSymbolExpr(0), getAffineSymbolExpr(1));
  for (Value *bound : {&low, &high})
    *bound = get(affine::makeComposedFoldedAffineApply(*this, getLoc(), step,
                                                       {*bound, otherLow}));
  return {createOrFold<arith::MinSIOp>(low, high),
          createOrFold<arith::MaxSIOp>(low, high)};
}

Value Checker::product(ArrayRef<OpFoldResult> sizes) {
  Value result = get(1);
  for (OpFoldResult size : sizes)
    result = createOrFold<arith::MulIOp>(result, get(size));
  return result;
}

void Checker::check(Value condition, StringRef message, ValueRange values) {
  if (!matchPattern(condition, m_One()))
    CheckOp::create(*this, condition, message, values);
}

void Checker::checkEqual(Value lhs, Value rhs) {
  check(compare(Predicate::eq, lhs, rhs), "sizes {} and {} must be equal",
        {lhs, rhs});
}

void Checker::checkSizes(ValueRange sizes) {
  for (Value size : sizes)
    if (!size.getDefiningOp<tensor::DimOp>())
      check(compare(Predicate::sge, size, get(0)), "size {} is negative", size);
}

/// Ensures that no product of `sizes` wraps.
void Checker::checkShape(ArrayRef<OpFoldResult> sizes) {
  Value room = get(pd::maxTensorBytes);
  for (OpFoldResult size : sizes) {
    checkSizes(get(size));
    room = createOrFold<arith::DivUIOp>(
        room, createOrFold<arith::MaxUIOp>(get(size), get(1)));
  }
  check(compare(Predicate::ne, room, get(0)),
        "the result has too many elements");
}

void Checker::checkIndices(Value tensor, ValueRange indices) {
  for (auto [axis, index] : llvm::enumerate(indices)) {
    Value size = dim(tensor, axis);
    check(compare(Predicate::ult, index, size), "index {} is not in [0, {})",
          {index, size});
  }
}

void Checker::checkSlice(OffsetSizeAndStrideOpInterface slice, Value tensor) {
  for (auto [axis, start, length, step] :
       llvm::enumerate(slice.getMixedOffsets(), slice.getMixedSizes(),
                       slice.getMixedStrides())) {
    Value offset = get(start), size = get(length), limit = dim(tensor, axis);
    Value steps = createOrFold<arith::SubIOp>(size, get(1));
    Value span = createOrFold<arith::MulIOp>(steps, get(step));
    Value last = createOrFold<arith::AddIOp>(offset, span);
    // Without this bound the span could wrap.
    Value distance = createOrFold<arith::MaxSIOp>(
        get(step), createOrFold<arith::SubIOp>(get(0), get(step)));
    Value mostSteps = createOrFold<arith::DivUIOp>(
        limit, createOrFold<arith::MaxUIOp>(distance, get(1)));
    Value fits =
        createOrFold<arith::OrIOp>(compare(Predicate::ule, steps, mostSteps),
                                   compare(Predicate::eq, get(step), get(0)));
    for (Value end : {offset, last})
      fits = createOrFold<arith::AndIOp>(fits,
                                         compare(Predicate::ult, end, limit));
    check(
        createOrFold<arith::OrIOp>(fits, compare(Predicate::eq, size, get(0))),
        "a slice of size {} at {} does not fit a dimension of size {}",
        {size, offset, limit});
  }
}

void Checker::checkSource(OffsetSizeAndStrideOpInterface slice, Value source,
                          const llvm::SmallBitVector &dropped) {
  int64_t sourceAxis = 0;
  for (auto [axis, size] : llvm::enumerate(slice.getMixedSizes()))
    if (!dropped.test(axis))
      checkEqual(dim(source, sourceAxis++), get(size));
}

void Checker::checkLinalg(linalg::LinalgOp op) {
  auto isPlain = [](AffineMap map) { return map.isProjectedPermutation(); };
  // The verifier has checked that much.
  if (!op.hasDynamicShape() && llvm::all_of(op.getIndexingMapsArray(), isPlain))
    return;
  SmallVector<Value> sizes(op.getNumLoops());
  SmallVector<std::pair<AffineExpr, Value>> windows;
  for (OpOperand &operand : op->getOpOperands()) {
    for (auto [axis, expr] :
         llvm::enumerate(op.getMatchingIndexingMap(&operand).getResults())) {
      Value size = dim(operand.get(), axis);
      auto loop = dyn_cast<AffineDimExpr>(expr);
      if (!loop)
        windows.emplace_back(expr, size);
      else if (Value &known = sizes[loop.getPosition()])
        checkEqual(known, size);
      else
        known = size;
    }
  }
  if (windows.empty())
    return;
  Value isEmpty =
      compare(Predicate::eq, product(getAsOpFoldResult(sizes)), get(0));
  for (Value &size : sizes)
    size = createOrFold<arith::SubIOp>(size, get(1));
  for (auto [expr, size] : windows) {
    auto [low, high] = getBounds(expr, sizes);
    for (Value index : {low, high})
      check(createOrFold<arith::OrIOp>(isEmpty,
                                       compare(Predicate::ult, index, size)),
            "index {} is not in [0, {})", {index, size});
  }
}

void Checker::checkAssignment(AssignVariableOp op) {
  auto type = dyn_cast<RankedTensorType>(op.getValue().getType());
  if (!type || type.hasStaticShape())
    return;
  Value old = ReadVariableOp::create(*this, op.getVariable());
  for (int64_t axis : llvm::seq(type.getRank()))
    checkEqual(dim(old, axis), dim(op.getValue(), axis));
}

void Checker::checkDivision(Operation *op, bool isSigned) {
  Value dividend = op->getOperand(0), divisor = op->getOperand(1);
  Type type = divisor.getType();
  if (!type.isIntOrIndex())
    return;
  unsigned width = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
  auto constant = [&](const APInt &value) -> Value {
    return arith::ConstantOp::create(*this, getIntegerAttr(type, value));
  };
  check(compare(Predicate::ne, divisor, constant(APInt::getZero(width))),
        "integer division by zero");
  if (!isSigned)
    return;
  // The least integer over -1 traps. Over 1 it gives the wrapped result.
  Value overflows = createOrFold<arith::AndIOp>(
      compare(Predicate::eq, dividend,
              constant(APInt::getSignedMinValue(width))),
      compare(Predicate::eq, divisor, constant(APInt::getAllOnes(width))));
  op->setOperand(1, createOrFold<arith::SelectOp>(
                        overflows, constant(APInt(width, 1)), divisor));
}

void Checker::checkSteps(LoopLikeOpInterface loop) {
  auto counted = dyn_cast<scf::ForOp>(*loop);
  bool isUnsigned = counted && counted.getUnsignedCmp();
  for (OpFoldResult entry :
       loop.getLoopSteps().value_or(SmallVector<OpFoldResult>())) {
    if (getConstantIntValue(entry).value_or(0) > 0)
      continue;
    Value step = isa<Value>(entry) ? cast<Value>(entry) : get(entry);
    Value zero = arith::ConstantOp::create(*this, getZeroAttr(step.getType()));
    check(compare(isUnsigned ? Predicate::ne : Predicate::sgt, step, zero),
          "the step of a loop must be positive");
  }
}

void Checker::checkPad(tensor::PadOp op) {
  // Each by itself, since their sum could wrap.
  for (const auto &paddings : {op.getMixedLowPad(), op.getMixedHighPad()})
    for (OpFoldResult padding : paddings)
      checkShape(padding);
}

void Checker::checkCast(tensor::CastOp op) {
  if (!op.getType().hasRank())
    return;
  if (!op.getSource().getType().hasRank()) {
    Value rank = createOrFold<tensor::RankOp>(op.getSource());
    Value expected = get(op.getType().getRank());
    check(compare(Predicate::eq, rank, expected), "rank {} must be {}",
          {rank, expected});
  }
  for (auto [axis, size] : llvm::enumerate(op.getType().getShape()))
    if (ShapedType::isStatic(size))
      checkEqual(dim(op.getSource(), axis), get(size));
}

void Checker::checkConcat(tensor::ConcatOp op) {
  for (auto [axis, size] : llvm::enumerate(op.getType().getShape())) {
    Value first = dim(op.getInputs().front(), axis), total = first;
    for (Value input : op.getInputs().drop_front()) {
      if (axis == op.getDim())
        total = createOrFold<arith::AddIOp>(total, dim(input, axis));
      else
        checkEqual(first, dim(input, axis));
    }
    if (ShapedType::isStatic(size))
      checkEqual(total, get(size));
  }
}

void Checker::checkExpand(tensor::ExpandShapeOp op) {
  SmallVector<OpFoldResult> sizes = op.getMixedOutputShape();
  checkShape(sizes);
  for (auto [axis, group] : llvm::enumerate(op.getReassociationIndices()))
    checkEqual(dim(op.getSrc(), axis),
               product(ArrayRef(sizes).slice(group.front(), group.size())));
}

void Checker::checkReshape(tensor::ReshapeOp op) {
  if (!op.getType().hasRank() || !op.getSource().getType().hasRank())
    return;
  SmallVector<OpFoldResult> sizes;
  for (auto [axis, declared] : llvm::enumerate(op.getType().getShape())) {
    Value size = createOrFold<tensor::ExtractOp>(op.getShape(), get(axis));
    size =
        getValueOrCreateCastToIndexLike(*this, getLoc(), getIndexType(), size);
    if (ShapedType::isStatic(declared))
      checkEqual(size, get(declared));
    sizes.push_back(size);
  }
  checkShape(sizes);
  checkEqual(product(tensor::getMixedSizes(*this, getLoc(), op.getSource())),
             product(sizes));
}

void Checker::checkScatter(ScatterOp op) {
  int64_t numListed = op.getIndices().getType().getRank() - 1;
  for (int64_t axis : llvm::seq(op.getUpdates().getType().getRank()))
    checkEqual(
        dim(op.getUpdates(), axis),
        axis < numListed
            ? dim(op.getIndices(), axis)
            : dim(op.getDest(), axis - numListed + op.getNumCoordinates()));
}

void Checker::visit(Operation *op) {
  setInsertionPoint(op);
  setLoc(op->getLoc());
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](linalg::LinalgOp op) { checkLinalg(op); })
      .Case<arith::CeilDivSIOp, arith::DivSIOp, arith::FloorDivSIOp,
            arith::RemSIOp>(
          [&](Operation *) { checkDivision(op, /*isSigned=*/true); })
      .Case<arith::CeilDivUIOp, arith::DivUIOp, arith::RemUIOp>(
          [&](Operation *) { checkDivision(op, /*isSigned=*/false); })
      .Case([&](tensor::ExtractOp op) {
        checkIndices(op.getTensor(), op.getIndices());
      })
      .Case([&](tensor::InsertOp op) {
        checkIndices(op.getDest(), op.getIndices());
      })
      .Case([&](tensor::ExtractSliceOp op) { checkSlice(op, op.getSource()); })
      .Case([&](tensor::InsertSliceOp op) {
        checkSlice(op, op.getDest());
        checkSource(op, op.getSource(), op.getDroppedDims());
      })
      .Case([&](tensor::ParallelInsertSliceOp op) {
        setInsertionPoint(op->getParentOp());
        checkSlice(op, op.getDest());
        checkSource(op, op.getSource(), op.getDroppedDims());
      })
      .Case<tensor::EmptyOp, tensor::GenerateOp, tensor::SplatOp>(
          [&](Operation *) {
            checkSizes(
                op->getOperands().drop_front(isa<tensor::SplatOp>(op) ? 1 : 0));
          })
      .Case([&](LoopLikeOpInterface op) { checkSteps(op); })
      .Case([&](tensor::PadOp op) { checkPad(op); })
      .Case([&](tensor::CastOp op) { checkCast(op); })
      .Case([&](tensor::ConcatOp op) { checkConcat(op); })
      .Case([&](tensor::ExpandShapeOp op) { checkExpand(op); })
      .Case([&](tensor::ReshapeOp op) { checkReshape(op); })
      .Case([&](AssignVariableOp op) { checkAssignment(op); })
      .Case([&](ScatterOp op) { checkScatter(op); })
      .Case([&](ConvolutionOp op) {
        for (auto [input, kernel] : op.getSharedDims())
          checkEqual(dim(op.getInput(), input), dim(op.getKernel(), kernel));
      })
      .Case([&](GatherOp op) {
        for (int64_t axis : llvm::seq<int64_t>(op.getBatch()))
          checkEqual(dim(op.getSource(), axis), dim(op.getIndices(), axis));
      });
}

namespace {
struct InsertChecks : pdev::impl::InsertChecksPassBase<InsertChecks> {
  void runOnOperation() override {
    Checker checker(getOperation().getLoc(), &getContext());
    getOperation().walk([&](Operation *op) { checker.visit(op); });
  }
};
} // namespace
