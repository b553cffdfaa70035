//===- RoundingNoise.cpp - Makes a function round in other ways -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// This is Monte Carlo arithmetic, for only what can differ between plans:
//
// - A sum depends on its order. It is computed again from terms that are scaled
//   and moved in their last place, so that every partial sum rounds anew. With
//   the scale undone, the two results differ by a sample of the sum's real
//   error, which is added to the first with a gain.
// - A product may be fused into an addition, and devices approximate functions
//   such as exp differently. These move by a few units in the last place.
//
// Noise is a hash of the value and the seed, so equal values stay equal.
//
//===----------------------------------------------------------------------===//

#include "RoundingNoise.h"

#include "ParallelDevice/Dialect/Ops.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "Seeds.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;
using namespace mlir::pdev;
using Predicate = arith::CmpFPredicate;

/// The greatest relative error of one rounding.
static double getRoundoff(Type type) {
  return std::ldexp(
      1, -static_cast<int>(cast<FloatType>(type).getFPMantissaWidth()));
}

/// Noise must exceed the real error, to turn each comparison that the real
/// error can. A type of 16 bits has few to spare for that.
static double getGain(Type type) {
  return type.getIntOrFloatBitWidth() < 32 ? 2 : 8;
}

namespace {
/// An op that adds up or multiplies floats, in an order that a plan may change.
struct Accumulation {
  /// The result is linear in these together. Empty for a product.
  SmallVector<OpOperand *, 2> scaled;
  /// Its other floats.
  SmallVector<OpOperand *, 2> others = {};
};

class NoiseBuilder : ImplicitLocOpBuilder {
public:
  NoiseBuilder(func::FuncOp function, bool allowTf32);

  void perturbAccumulation(Operation *op, const Accumulation &accumulation);
  void perturbScalar(Operation *op);

private:
  // Arithmetic in f64.
  Value number(double value) {
    return arith::ConstantOp::create(*this, getF64FloatAttr(value));
  }
  Value convert(Value x, Type type) {
    return convertScalarToDtype(*this, getLoc(), x, type, false);
  }
  Value widen(Value x) { return convert(x, getF64Type()); }
  Value add(Value x, Value y) { return arith::AddFOp::create(*this, x, y); }
  Value multiply(Value x, Value y) {
    return arith::MulFOp::create(*this, x, y);
  }
  Value isBelow(Value x, double limit) {
    return arith::CmpFOp::create(*this, Predicate::OLT,
                                 math::AbsFOp::create(*this, x), number(limit));
  }
  /// A number in [-1, 1] from random bits.
  Value toUniform(Value bits) {
    return multiply(arith::SIToFPOp::create(*this, getF64Type(), bits),
                    number(0x1p-63));
  }
  /// An f64, off by at most `amplitude` times itself.
  Value jitter(Value x, Value amplitude);
  Value isInexact(arith::MulFOp product);

  /// An op over all elements of `inputs`, whose output has rank 0 or theirs.
  Value generate(ValueRange inputs, Value output,
                 function_ref<Value(ValueRange)> formula);
  Value map(ValueRange inputs, function_ref<Value(ValueRange)> formula);
  /// Whether `condition` holds and `tensor` has only whole numbers.
  Value andIsIntegral(Value condition, Value tensor);

  bool allowTf32;
  Value key;
  /// In [1/2, 1], so that no term overflows.
  Value scale;
  /// 1 or -1.
  Value sign;
  /// 1 or 0. Every other run leaves scalar ops exact, since noise can push one
  /// out of its range, as in sqrt(1 - tanh(x)), and give only NaN.
  Value scalarWeight;
};
} // namespace

NoiseBuilder::NoiseBuilder(func::FuncOp function, bool allowTf32)
    : ImplicitLocOpBuilder(function.getLoc(), function.getContext()),
      allowTf32(allowTf32) {
  setInsertionPointToStart(&function.front());
  // The low bits stay as the run set them, through all its calls.
  Value seed = advanceCounter(*this, addCounter(function), int64_t{1} << 32);
  key = hashBits(*this, seed);
  scale = add(number(0.75), multiply(toUniform(key), number(0.25)));
  auto chooseByBit = [&](int64_t bit, double ifClear, double ifSet) -> Value {
    Value isSet = arith::TruncIOp::create(
        *this, getI1Type(),
        arith::ShRUIOp::create(*this, seed,
                               arith::ConstantIntOp::create(*this, bit, 64)));
    return arith::SelectOp::create(*this, isSet, number(ifSet),
                                   number(ifClear));
  };
  scalarWeight = chooseByBit(0, 1, 0);
  sign = chooseByBit(1, 1, -1);
}

Value NoiseBuilder::jitter(Value x, Value amplitude) {
  Value bits = arith::XOrIOp::create(
      *this, arith::BitcastOp::create(*this, getI64Type(), x), key);
  return multiply(
      x, add(number(1), multiply(toUniform(hashBits(*this, bits)), amplitude)));
}

Value NoiseBuilder::isInexact(arith::MulFOp product) {
  Value x = widen(product.getLhs()), y = widen(product.getRhs()),
        negated = arith::NegFOp::create(*this, widen(product));
  // The product of narrower floats is exact in f64.
  Value error = product.getType().isF64()
                    ? math::FmaOp::create(*this, x, y, negated)
                    : add(multiply(x, y), negated);
  return arith::CmpFOp::create(*this, Predicate::ONE, error, number(0));
}

void NoiseBuilder::perturbScalar(Operation *op) {
  Value exact = op->getResult(0);
  Type type = exact.getType();
  auto uses = llvm::to_vector(llvm::make_pointer_range(exact.getUses()));
  setLoc(op->getLoc());
  setInsertionPointAfter(op);
  Value amplitude =
      multiply(scalarWeight, number(getGain(type) * getRoundoff(type)));
  Value noisy = convert(jitter(widen(exact), amplitude), type);
  // Exact products often become indices, or are compared for equality.
  if (auto product = dyn_cast<arith::MulFOp>(op))
    noisy = arith::SelectOp::create(*this, isInexact(product), noisy, exact);
  for (OpOperand *use : uses)
    use->set(noisy);
}

Value NoiseBuilder::generate(ValueRange inputs, Value output,
                             function_ref<Value(ValueRange)> formula) {
  int64_t rank = cast<ShapedType>(inputs.front().getType()).getRank();
  bool reduces = cast<ShapedType>(output.getType()).getRank() < rank;
  SmallVector<AffineMap> maps(inputs.size() + 1, getMultiDimIdentityMap(rank));
  if (reduces)
    maps.back() = AffineMap::get(rank, 0, getContext());
  SmallVector<utils::IteratorType> iterators(
      rank,
      reduces ? utils::IteratorType::reduction : utils::IteratorType::parallel);
  auto body = [&](OpBuilder &, Location, ValueRange elements) {
    linalg::YieldOp::create(*this, formula(elements));
  };
  return linalg::GenericOp::create(*this, output.getType(), inputs, output,
                                   maps, iterators, body)
      .getResult(0);
}

Value NoiseBuilder::map(ValueRange inputs,
                        function_ref<Value(ValueRange)> formula) {
  Value like = inputs.front();
  Value empty = tensor::EmptyOp::create(
      *this, tensor::getMixedSizes(*this, getLoc(), like),
      getElementTypeOrSelf(like));
  return generate(inputs, castValue(*this, getLoc(), like.getType(), empty),
                  formula);
}

Value NoiseBuilder::andIsIntegral(Value condition, Value tensor) {
  Value start = tensor::FromElementsOp::create(
      *this, RankedTensorType::get({}, getI1Type()), condition);
  Value all = generate(tensor, start, [&](ValueRange x) -> Value {
    Value isIntegral = arith::CmpFOp::create(
        *this, Predicate::OEQ, x[0], math::FloorOp::create(*this, x[0]));
    return arith::AndIOp::create(*this, x[1], isIntegral);
  });
  return tensor::ExtractOp::create(*this, all, ValueRange());
}

void NoiseBuilder::perturbAccumulation(Operation *op,
                                       const Accumulation &accumulation) {
  Value first = op->getResult(0);
  Type type = getElementTypeOrSelf(first);
  auto uses = llvm::to_vector(llvm::make_pointer_range(first.getUses()));
  setLoc(op->getLoc());
  setInsertionPointAfter(op);
  bool isProductSum =
      !accumulation.scaled.empty() && !accumulation.others.empty();
  double roundoff = allowTf32 && isProductSum && type.isF32()
                        ? getRoundoff(getTF32Type())
                        : getRoundoff(type);

  Value isIntegral = arith::ConstantIntOp::create(*this, 1, /*width=*/1);
  SmallVector<Value> operands = op->getOperands();
  for (OpOperand *operand : llvm::concat<OpOperand *const>(
           accumulation.scaled, accumulation.others)) {
    bool isScaled = llvm::is_contained(accumulation.scaled, operand);
    isIntegral = andIsIntegral(isIntegral, operand->get());
    operands[operand->getOperandNumber()] =
        map(operand->get(), [&](ValueRange x) {
          Value moved = jitter(widen(x[0]), number(2 * roundoff));
          return convert(isScaled ? multiply(moved, scale) : moved, type);
        });
  }
  Operation *second = clone(*op);
  second->setOperands(operands);

  Value noisy = map({first, second->getResult(0)}, [&](ValueRange x) -> Value {
    Value plain = widen(x[0]), again = widen(x[1]);
    if (!accumulation.scaled.empty())
      again = arith::DivFOp::create(*this, again, scale);
    Value error = arith::SubFOp::create(*this, again, plain);
    // Whole numbers add up exactly in any order, until errors reach about 1.
    Value isExact =
        arith::AndIOp::create(*this, isIntegral, isBelow(error, 0.25));
    Value moved =
        add(plain, multiply(error, multiply(sign, number(getGain(type)))));
    moved = arith::SelectOp::create(*this, isExact, plain, moved);
    return arith::SelectOp::create(*this, isBelow(error, INFINITY),
                                   convert(moved, type), x[0]);
  });
  for (OpOperand *use : uses)
    use->set(noisy);
}

/// Matches a body that is `total + x` or `total + x * y`.
static std::optional<Accumulation> matchSum(linalg::GenericOp op) {
  Block &body = *op.getBody();
  auto addition =
      body.getTerminator()->getOperand(0).getDefiningOp<arith::AddFOp>();
  Value total = op.getRegionOutputArgs().front();
  if (op.getNumReductionLoops() == 0 || !addition ||
      !llvm::is_contained(addition->getOperands(), total))
    return std::nullopt;
  Value term =
      addition.getLhs() == total ? addition.getRhs() : addition.getLhs();
  SmallVector<Value> factors = {term};
  if (auto product = term.getDefiningOp<arith::MulFOp>())
    factors = product->getOperands();
  Accumulation sum{{op.getDpsInitOperand(0)}};
  for (Value factor : factors) {
    auto argument = dyn_cast<BlockArgument>(factor);
    if (!argument || argument.getOwner() != &body || !argument.hasOneUse() ||
        op.isScalar(op.getMatchingOpOperand(argument)))
      return std::nullopt;
    (factor == factors.front() ? sum.scaled : sum.others)
        .push_back(op.getMatchingOpOperand(argument));
  }
  return sum;
}

static std::optional<Accumulation> matchAccumulation(Operation *op) {
  using Found = std::optional<Accumulation>;
  if (op->getNumResults() != 1 ||
      !isa<RankedTensorType>(op->getResult(0).getType()) ||
      !getElementTypeOrSelf(op->getResult(0)).isFloat())
    return std::nullopt;
  auto combine = [](std::optional<Reduction> reduction,
                    const SmallVector<OpOperand *, 2> &operands) -> Found {
    if (reduction == Reduction::Sum)
      return Accumulation{operands};
    if (reduction == Reduction::Prod)
      return Accumulation{{}, operands};
    return std::nullopt;
  };
  return llvm::TypeSwitch<Operation *, Found>(op)
      .Case([](linalg::GenericOp generic) { return matchSum(generic); })
      .Case([](ConvolutionOp convolution) {
        return Accumulation{{&convolution.getInputMutable()},
                            {&convolution.getKernelMutable()}};
      })
      .Case([&](ScanOp scan) {
        return combine(scan.getReduction(), {&scan.getInputMutable()});
      })
      .Case([&](ScatterOp scatter) {
        return combine(scatter.getReduction(), {&scatter.getDestMutable(),
                                                &scatter.getUpdatesMutable()});
      })
      .Default(std::nullopt);
}

/// Whether two devices, or two ways to fuse, may disagree on a scalar op.
static bool mayRoundDifferently(Operation *op) {
  if (op->getNumResults() != 1 || !op->getResult(0).getType().isFloat())
    return false;
  // The sums that `matchSum` does not know get noise in each step.
  if (isa<arith::AddFOp>(op)) {
    auto parent = op->getParentOfType<linalg::LinalgOp>();
    return parent && parent.getNumReductionLoops() > 0;
  }
  return isa<arith::MulFOp>(op) ||
         (isa_and_nonnull<math::MathDialect>(op->getDialect()) &&
          !isa<math::AbsFOp, math::CeilOp, math::ClampFOp, math::CopySignOp,
               math::FloorOp, math::RoundEvenOp, math::RoundOp, math::SqrtOp,
               math::TruncOp>(op));
}

/// Leaves all arithmetic of linalg and of tensors as scalar ops in bodies that
/// may be edited.
static void exposeArithmetic(func::FuncOp function) {
  IRRewriter rewriter(function.getContext());
  function.walk([&](linalg::AggregatedOpInterface op) {
    rewriter.setInsertionPoint(op);
    if (FailureOr<SmallVector<Value>> results = op.decomposeOperation(rewriter);
        succeeded(results))
      rewriter.replaceOp(op, *results);
  });
  function.walk([&](linalg::LinalgOp op) {
    rewriter.setInsertionPoint(op);
    if (op.getBlock()->getOperations().size() > 1)
      (void)linalg::generalizeNamedOp(rewriter, op);
  });
  RewritePatternSet patterns(function.getContext());
  linalg::populateElementwiseToLinalgConversionPatterns(patterns);
  walkAndApplyPatterns(function, std::move(patterns));
}

void pdev::addRoundingNoise(func::FuncOp function, bool allowTf32) {
  function.getContext()
      ->loadDialect<arith::ArithDialect, linalg::LinalgDialect,
                    math::MathDialect, tensor::TensorDialect>();
  exposeArithmetic(function);
  SmallVector<std::pair<Operation *, Accumulation>> accumulations;
  SmallVector<Operation *> scalars;
  function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (std::optional<Accumulation> found = matchAccumulation(op)) {
      accumulations.emplace_back(op, *found);
      return WalkResult::skip();
    }
    if (mayRoundDifferently(op))
      scalars.push_back(op);
    // Such a region cannot see the seed.
    return op->hasTrait<OpTrait::IsIsolatedFromAbove>() ? WalkResult::skip()
                                                        : WalkResult::advance();
  });
  NoiseBuilder builder(function, allowTf32);
  for (Operation *op : scalars)
    builder.perturbScalar(op);
  for (const auto &[op, accumulation] : accumulations)
    builder.perturbAccumulation(op, accumulation);
}
