//===- FormContractions.cpp - Sums of products as one op ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Kernels/Products.h"
#include "ParallelDevice/Codegen/CPU/Target.h"
#include "ParallelDevice/Dialect/Utils/LinearIndex.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "PassDetail.h"
#include "Tensors/Contractions/Factor.h"
#include "Tensors/Contractions/Formulas.h"
#include "Tensors/Weights/WeightAnalysis.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"

using namespace mlir;
using namespace mlir::pdev;

namespace mlir::pdev {
#define GEN_PASS_DEF_FORMCONTRACTIONSPASS
#include "ParallelDevice/Codegen/Passes.h.inc"
} // namespace mlir::pdev

static int64_t getSizeOrMost(const Contraction &contraction, unsigned loop) {
  int64_t size = contraction.sizes[loop];
  return ShapedType::isDynamic(size) ? INT32_MAX : size;
}

/// The output's innermost loop, unless another one fills vectors far better.
static std::optional<unsigned> chooseColumn(const Contraction &contraction) {
  auto isColumn = [&](unsigned loop) {
    return contraction.isFree(loop, 0) || contraction.isFree(loop, 1);
  };
  std::optional<unsigned> best =
      Factor{contraction.init, contraction.output}.getInnermostLoop();
  if (best && !isColumn(*best))
    best.reset();
  constexpr int64_t halfVector = 8;
  if ((best && getSizeOrMost(contraction, *best) >= halfVector) ||
      llvm::any_of(contraction.sides, [](const Factor &side) {
        return !side.map.isProjectedPermutation(true);
      }))
    return best;
  int64_t longest = 4 * halfVector - 1;
  for (unsigned loop : llvm::seq(contraction.output.getNumDims())) {
    if (isColumn(loop) && getSizeOrMost(contraction, loop) > longest) {
      longest = getSizeOrMost(contraction, loop);
      best = loop;
    }
  }
  return best;
}

/// Puts the sums last, and last of all the one that best suits the inner loop.
static void orderLoops(Contraction &contraction, unsigned &column,
                       Factor &wideLeft) {
  auto isSum = [&](unsigned loop) { return contraction.isReduction(loop); };
  auto order = llvm::to_vector(llvm::seq(contraction.output.getNumDims()));
  llvm::sort(order, [&](unsigned x, unsigned y) {
    return std::pair(isSum(x), x) < std::pair(isSum(y), y);
  });
  auto *sums = llvm::find_if(order, isSum);
  auto *inner =
      std::find(sums, order.end(), contraction.sides[0].getInnermostLoop());
  if (inner == order.end())
    inner =
        std::prev(std::max_element(order.rbegin(), std::reverse_iterator(sums),
                                   [&](unsigned x, unsigned y) {
                                     return getSizeOrMost(contraction, x) <
                                            getSizeOrMost(contraction, y);
                                   })
                      .base());
  std::rotate(inner, inner + 1, order.end());

  AffineMap loops = inversePermutation(
      AffineMap::getPermutationMap(order, contraction.output.getContext()));
  for (AffineMap *map : {&contraction.sides[0].map, &contraction.sides[1].map,
                         &contraction.output, &wideLeft.map})
    *map = map->compose(loops);
  contraction.sizes = llvm::map_to_vector(
      order, [&](unsigned loop) { return contraction.sizes[loop]; });
  column = llvm::find(order, column) - order.begin();
}

namespace {
/// Builds the ops for one linalg op.
class ContractionBuilder {
public:
  ContractionBuilder(linalg::GenericOp op, const CpuTarget &target,
                     const WeightAnalysis &weights)
      : b(op.getLoc(), op), op(op), target(target),
        sum(getElementTypeOrSelf(op.getResult(0))),
        isWeight{weights.isWeight(op.getInputs()[0]),
                 weights.isWeight(op.getInputs()[1])} {}

  Value run(const SumOfProducts &products);

private:
  /// `wide` are the same sides as the program has them.
  Value build(Contraction contraction, std::array<Factor, 2> wide);
  Value buildLoops(const Contraction &contraction);
  Value getZeros(Value like);
  /// The type in which both sides are multiplied.
  Type chooseOperandType(const Contraction &contraction, bool isRightWeight);
  Factor getByteCorrection(const Contraction &contraction);

  ImplicitLocOpBuilder b;
  linalg::GenericOp op;
  const CpuTarget &target;
  Type sum;
  std::array<bool, 2> isWeight;
};
} // namespace

Value ContractionBuilder::getZeros(Value like) {
  Value empty = tensor::EmptyOp::create(
      b, tensor::getMixedSizes(b, b.getLoc(), like), sum);
  return linalg::FillOp::create(
             b, arith::ConstantOp::create(b, b.getZeroAttr(sum)).getResult(),
             empty)
      .getResult(0);
}

/// Plain vector loops, which widen in registers and may fuse a multiply-add.
Value ContractionBuilder::buildLoops(const Contraction &contraction) {
  const auto &[left, right] = contraction.sides;
  auto loops = llvm::map_to_vector(
      llvm::seq(contraction.output.getNumDims()), [&](unsigned loop) {
        return contraction.isReduction(loop) ? utils::IteratorType::reduction
                                             : utils::IteratorType::parallel;
      });
  auto body = [&](OpBuilder &, Location loc, ValueRange x) {
    Value first = convertScalarToDtype(b, loc, x[0], sum,
                                       contraction.sides[0].isUnsigned),
          second = convertScalarToDtype(b, loc, x[1], sum,
                                        contraction.sides[1].isUnsigned),
          next;
    constexpr auto fuses = arith::FastMathFlags::contract;
    if (sum.isFloat())
      next = arith::AddFOp::create(
          b, x[2], arith::MulFOp::create(b, first, second, fuses), fuses);
    else
      next = arith::AddIOp::create(b, x[2],
                                   arith::MulIOp::create(b, first, second));
    linalg::YieldOp::create(b, next);
  };
  Value init = contraction.startsAtZero && !getSplat(contraction.init)
                   ? getZeros(contraction.init)
                   : contraction.init;
  return linalg::GenericOp::create(
             b, init.getType(), ValueRange{left.value, right.value}, init,
             ArrayRef({left.map, right.map, contraction.output}), loops, body)
      .getResult(0);
}

Type ContractionBuilder::chooseOperandType(const Contraction &contraction,
                                           bool isRightWeight) {
  const auto &[left, right] = contraction.sides;
  Type first = left.getElementType(), second = right.getElementType();
  int64_t depth = contraction.sizes.back();
  if (ShapedType::isDynamic(depth) || depth % 2 != 0)
    return sum;
  if (first.isBF16() && second.isBF16() && target.dotsBf16)
    return first;
  if (!sum.isInteger(32) || first == sum || second == sum ||
      !target.triple.isX86())
    return sum;

  // The instruction for bytes takes one side unsigned. Making that so costs a
  // pass over the right side.
  constexpr int64_t manyRows = 16;
  bool canCorrect =
      (isRightWeight || contraction.countReuses(1) >= manyRows) &&
      right.map.isProjectedPermutation(true) &&
      llvm::all_of(llvm::enumerate(contraction.sizes), [&](auto loop) {
        return !contraction.isReduction(loop.index()) || loop.value() == 1 ||
               contraction.sides[1].map.isFunctionOfDim(loop.index());
      });
  if (target.dotsBytes && depth % 4 == 0 && first.isInteger(8) &&
      second == first &&
      (left.isUnsigned != right.isUnsigned || (!left.isUnsigned && canCorrect)))
    return first;
  return b.getI16Type();
}

/// What takes back the 128 that was added to each element of the left side.
Factor ContractionBuilder::getByteCorrection(const Contraction &contraction) {
  const Factor &right = contraction.sides[1];
  SmallVector<OpFoldResult> sizes;
  SmallVector<utils::IteratorType> loops;
  SmallVector<int64_t> summed;
  for (auto [dim, index] : llvm::enumerate(right.map.getResults())) {
    auto loop = dyn_cast<AffineDimExpr>(index);
    bool isSummed = loop && contraction.isReduction(loop.getPosition());
    loops.push_back(isSummed ? utils::IteratorType::reduction
                             : utils::IteratorType::parallel);
    if (isSummed)
      summed.push_back(dim);
    else
      sizes.push_back(tensor::getMixedSize(b, b.getLoc(), right.value, dim));
  }
  Value zeros = getZeros(tensor::EmptyOp::create(b, sizes, sum));
  AffineMap same = b.getMultiDimIdentityMap(loops.size());
  auto body = [&](OpBuilder &, Location, ValueRange x) {
    Value term =
        arith::MulIOp::create(b, arith::ExtSIOp::create(b, sum, x[0]),
                              arith::ConstantIntOp::create(b, sum, -128));
    linalg::YieldOp::create(b,
                            arith::AddIOp::create(b, x[1], term).getResult());
  };
  return {linalg::GenericOp::create(b, zeros.getType(), right.value, zeros,
                                    ArrayRef({same, same.dropResults(summed)}),
                                    loops, body)
              .getResult(0),
          right.map.dropResults(summed)};
}

Value ContractionBuilder::build(Contraction contraction,
                                std::array<Factor, 2> wide) {
  std::optional<unsigned> column = chooseColumn(contraction);
  if (!column)
    return buildLoops(contraction);
  size_t side = contraction.isFree(*column, 1);

  // With one row, only a long right side that is read along its rows, or that
  // will be packed for its type, gains over plain loops.
  constexpr int64_t longSum = 64;
  double depth = 1;
  for (unsigned loop : llvm::seq(contraction.output.getNumDims()))
    depth *=
        contraction.isReduction(loop) ? getSizeOrMost(contraction, loop) : 1;
  if (contraction.countReuses(side) == 1 &&
      (depth < longSum ||
       (contraction.sides[side].getInnermostLoop() != column &&
        !(isWeight[side] && contraction.sides[side].getElementType() != sum))))
    return buildLoops(contraction);

  if (side == 0)
    std::swap(contraction.sides[0], contraction.sides[1]);
  Factor wideLeft = wide[1 - side];
  orderLoops(contraction, *column, wideLeft);
  auto &[left, right] = contraction.sides;
  Type operand = chooseOperandType(contraction, isWeight[side]);
  left =
      wideLeft.getElementType() == operand ? wideLeft : left.widen(b, operand);

  SmallVector<Factor> addends;
  if (operand.isInteger(8) && !left.isUnsigned && !right.isUnsigned) {
    addends.push_back(getByteCorrection(contraction));
    left.value = mapElements(b, left.value, operand, [&](Value x) {
      return arith::XOrIOp::create(
          b, x, arith::ConstantIntOp::create(b, operand, -128));
    });
    left.isUnsigned = true;
  }
  Value output = contraction.init;
  if (contraction.startsAtZero)
    output = tensor::EmptyOp::create(
        b, tensor::getMixedSizes(b, b.getLoc(), output), sum);
  else
    addends.push_back({output, contraction.output});

  auto fused = exec::ContractOp::create(
      b, output.getType(), ValueRange{left.value, right.value}, output,
      b.getAffineMapArrayAttr({left.map, right.map, contraction.output}), sum,
      *column, left.isUnsigned, right.isUnsigned);
  for (const Factor &addend : addends) {
    FormulaEditor epilogue(fused, fused.getEpilogue(), sum);
    Value x = epilogue.read(addend.value, addend.map), y = epilogue.getResult();
    epilogue.setResult(sum.isFloat()
                           ? epilogue.b.createOrFold<arith::AddFOp>(x, y)
                           : epilogue.b.createOrFold<arith::AddIOp>(x, y));
  }
  return fused.getResult();
}

/// The concatenation whose only purpose is to give `operand`, or null.
static Operation *findOwnConcatenation(Value operand) {
  for (Operation *op; (op = operand.getDefiningOp()) && op->hasOneUse();
       operand = op->getOperand(0)) {
    if (isa<tensor::ConcatOp>(op))
      return op;
    if (!isa<linalg::GenericOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp>(
            op) ||
        op->getNumOperands() > 2)
      break;
  }
  return nullptr;
}

Value ContractionBuilder::run(const SumOfProducts &products) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  Value init = op.getOutputs().front();
  Attribute start = getSplat(init);
  Contraction contraction{{},
                          init,
                          start && start == b.getZeroAttr(sum),
                          maps.back(),
                          op.getStaticLoopRanges()};
  auto concatenations =
      llvm::map_to_vector(op.getInputs(), findOwnConcatenation);

  std::array<Factor, 2> wide;
  for (auto [side, cast] : llvm::enumerate(products.casts)) {
    Factor given{op.getInputs()[side], maps[side],
                 isa_and_nonnull<arith::ExtUIOp, arith::UIToFPOp>(cast)};
    Type type = given.getElementType();
    bool narrows = sum.getIntOrFloatBitWidth() == 32;
    if (cast && !(narrows &&
                  (type.isFloat() ? type.isBF16() || type.isF16()
                                  : type.isInteger(8) || (type.isInteger(16) &&
                                                          !given.isUnsigned))))
      given = given.widen(b, sum);
    wide[side] = given.getSource(b, /*narrows=*/false);
    contraction.sides[side] = given.getSource(b, narrows);
    // A broadcast stays, where it alone gives the size of a loop.
    maps[side] = contraction.sides[side].map;
    if (!inversePermutation(concatAffineMaps(maps, b.getContext()))) {
      wide[side] = contraction.sides[side] = given;
      maps[side] = given.map;
    }
  }

  for (auto [side, concatenation] : llvm::enumerate(concatenations))
    if (concatenation)
      if (Value result = contractParts(
              b, contraction, side, concatenation,
              [&](const Contraction &part) { return build(part, part.sides); }))
        return result;
  return build(contraction, wide);
}

static bool canContract(linalg::GenericOp op) {
  if (!op.hasPureTensorSemantics() ||
      llvm::is_contained(op.getStaticLoopRanges(), 0))
    return false;
  Type sum = getElementTypeOrSelf(op.getResult(0));
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  return (sum.isF32() || sum.isF64() || sum.isInteger(32) ||
          sum.isInteger(64)) &&
         maps.back().isProjectedPermutation() &&
         maps.back().getNumResults() < maps.back().getNumDims() &&
         llvm::all_of(
             maps,
             [](AffineMap map) {
               return llvm::all_of(map.getResults(), [&](AffineExpr index) {
                 return LinearIndex::get(index, map.getNumDims()).has_value();
               });
             });
}

namespace {
struct FormContractions
    : pdev::impl::FormContractionsPassBase<FormContractions> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<CpuTarget> target = CpuTarget::get(targetCpu, &getContext());
    if (failed(target))
      return signalPassFailure();
    generalizeNamedOps(getOperation());
    WeightAnalysis weights(getOperation());
    SmallVector<Operation *> replaced;
    getOperation().walk([&](linalg::GenericOp op) {
      std::optional<SumOfProducts> products = SumOfProducts::match(op);
      if (!products || !canContract(op))
        return;
      Value result = ContractionBuilder(op, *target, weights).run(*products);
      OpBuilder builder(op);
      op.getResult(0).replaceAllUsesWith(
          castValue(builder, op.getLoc(), op.getType(0), result));
      replaced.push_back(op);
    });
    // Not sooner, so that no new value takes the address of a known weight.
    for (Operation *op : replaced)
      op->erase();
  }
};
} // namespace
