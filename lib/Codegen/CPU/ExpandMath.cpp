//===- ExpandMath.cpp - Transcendental functions on vectors ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Kernels/KernelBuilder.h"
#include "ParallelDevice/Codegen/CPU/Target.h"
#include "PassDetail.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/DynamicLibrary.h"
#include "llvm/Support/FormatVariadic.h"

#include "CPU/BFloat.h"
#include <numbers>

namespace mlir::pdev {
#define GEN_PASS_DEF_EXPANDMATHPASS
#include "ParallelDevice/Codegen/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;
using FloatPredicate = arith::CmpFPredicate;

//===----------------------------------------------------------------------===//
// Inline f32 functions. Upstream's exp and log are wrong for subnormals.
//===----------------------------------------------------------------------===//

namespace {
class Approximator : KernelBuilder {
public:
  explicit Approximator(Operation *op)
      : KernelBuilder(op->getLoc(), op), width(getWidth(op->getResult(0))) {}

  /// `scales` says whether one instruction multiplies by a power of two.
  Value exp(Value x, bool scales);
  Value log(Value x);

private:
  // ln 2 in two parts; the first has few enough bits to multiply exactly.
  static constexpr float ln2High = 0.693359375F;
  static constexpr float ln2Low =
      static_cast<float>(std::numbers::ln2 - ln2High);
  static constexpr int mantissaBits = 23, exponentBias = 127;

  Value real(float value) {
    return widen(arith::ConstantOp::create(*this, getF32FloatAttr(value)),
                 width);
  }
  Value integer(int32_t value) {
    return widen(arith::ConstantOp::create(*this, getI32IntegerAttr(value)),
                 width);
  }
  Value toBits(Value x) {
    return arith::BitcastOp::create(*this, getWideType(getI32Type(), width), x);
  }
  Value fromBits(Value x) {
    return arith::BitcastOp::create(*this, getWideType(getF32Type(), width), x);
  }
  Value times(Value x, Value y) { return arith::MulFOp::create(*this, x, y); }
  Value plus(Value x, Value y) { return arith::AddFOp::create(*this, x, y); }
  Value fma(Value x, Value y, Value z) {
    return math::FmaOp::create(*this, x, y, z);
  }
  Value is(Value x, FloatPredicate predicate, float y) {
    return arith::CmpFOp::create(*this, predicate, x, real(y));
  }
  Value select(Value condition, Value x, Value y) {
    return arith::SelectOp::create(*this, condition, x, y);
  }
  Value shiftToExponent(Value n) {
    return arith::ShLIOp::create(*this, n, integer(mantissaBits));
  }
  /// The coefficients run from the highest power down.
  Value polynomial(Value x, ArrayRef<float> coefficients) {
    Value sum = real(coefficients.front());
    for (float coefficient : coefficients.drop_front())
      sum = fma(sum, x, real(coefficient));
    return sum;
  }

  int64_t width;
};
} // namespace

/// exp(x) = 2^n exp(r), with |r| <= ln(2) / 2.
Value Approximator::exp(Value x, bool scales) {
  // Computing an underflow is slow on some CPUs, and masks are full of them.
  Value isZero = is(x, FloatPredicate::OLT, -104);
  x = select(isZero, real(0),
             select(is(x, FloatPredicate::OGT, 89), real(89), x));
  // Adding this rounds to an integer, and leaves it in the low bits.
  constexpr float rounder = 0x1.8p23F;
  Value shifted = fma(x, real(std::numbers::log2e_v<float>), real(rounder));
  Value n = plus(shifted, real(-rounder));
  Value r = fma(n, real(-ln2Low), fma(n, real(-ln2High), x));
  Value result = polynomial(
      r, {1.F / 5040, 1.F / 720, 1.F / 120, 1.F / 24, 1.F / 6, 1.F / 2, 1, 1});
  Value exponent = sub(toBits(shifted), toBits(real(rounder)));
  if (scales && width % 16 == 0) {
    // LLVM::LoadExpOp takes no vector of exponents.
    auto scaled = LLVM::CallIntrinsicOp::create(*this, result.getType(),
                                                getStringAttr("llvm.ldexp"),
                                                ValueRange{result, exponent});
    return select(isZero, real(0), scaled.getResult(0));
  }
  // 2^n may be out of range where the result is not, so scale in two steps.
  Value half = arith::ShRSIOp::create(*this, exponent, integer(1));
  for (Value part : {half, sub(exponent, half)})
    result = times(result,
                   fromBits(shiftToExponent(add(part, integer(exponentBias)))));
  return select(isZero, real(0), result);
}

/// log(x) = n ln(2) + 2 atanh((m - 1) / (m + 1)), with m within sqrt(2) of 1.
Value Approximator::log(Value x) {
  Value isSubnormal =
      is(x, FloatPredicate::OLT, std::numeric_limits<float>::min());
  Value bits = toBits(select(isSubnormal, times(x, real(0x1p23F)), x));
  Value exponent = arith::ShRSIOp::create(
      *this, sub(bits, toBits(real(std::numbers::sqrt2_v<float> / 2))),
      integer(mantissaBits));
  Value m = fromBits(sub(bits, shiftToExponent(exponent)));
  Value n = plus(arith::SIToFPOp::create(*this, x.getType(), exponent),
                 select(isSubnormal, real(-mantissaBits), real(0)));
  Value s = arith::DivFOp::create(*this, plus(m, real(-1)), plus(m, real(1)));
  Value square = times(s, s);
  Value tail = polynomial(square, {2.F / 9, 2.F / 7, 2.F / 5, 2.F / 3});
  Value result = fma(times(s, square), tail, plus(s, s));
  result = fma(n, real(ln2High), fma(n, real(ln2Low), result));

  constexpr float infinity = std::numeric_limits<float>::infinity();
  result = select(is(x, FloatPredicate::UEQ, infinity), x, result);
  result = select(is(x, FloatPredicate::OEQ, 0), real(-infinity), result);
  return select(is(x, FloatPredicate::OLT, 0),
                real(std::numeric_limits<float>::quiet_NaN()), result);
}

//===----------------------------------------------------------------------===//
// Library calls
//===----------------------------------------------------------------------===//

/// libm's name for the f64 function, or the empty string.
static StringRef getLibraryName(Operation *op) {
  if (isa<math::PowFOp>(op))
    return "pow";
  if (isa<math::AcosOp, math::AcoshOp, math::AsinOp, math::AsinhOp,
          math::Atan2Op, math::AtanOp, math::AtanhOp, math::CbrtOp, math::CosOp,
          math::CoshOp, math::ErfOp, math::ErfcOp, math::Exp2Op, math::ExpM1Op,
          math::ExpOp, math::Log10Op, math::Log1pOp, math::Log2Op, math::LogOp,
          math::SinOp, math::SinhOp, math::TanOp, math::TanhOp>(op))
    return op->getName().stripDialect();
  return "";
}

namespace {
class LibraryCaller {
public:
  LibraryCaller(ModuleOp module, const CpuTarget &target)
      : symbols(module), target(target) {
    if (target.triple.isX86())
      vectorLibrary =
          llvm::sys::DynamicLibrary::getPermanentLibrary("libmvec.so.1");
  }

  Value call(Operation *op);

private:
  Value call(KernelBuilder &b, StringRef name, ValueRange operands);

  SymbolTable symbols;
  const CpuTarget &target;
  llvm::sys::DynamicLibrary vectorLibrary;
};
} // namespace

Value LibraryCaller::call(KernelBuilder &b, StringRef name,
                          ValueRange operands) {
  auto function = symbols.lookup<func::FuncOp>(name);
  if (!function) {
    function = func::FuncOp::create(
        b.getUnknownLoc(), name,
        b.getFunctionType(operands.getTypes(), operands.front().getType()));
    function.setPrivate();
    symbols.insert(function);
  }
  return func::CallOp::create(b, function, operands).getResult(0);
}

Value LibraryCaller::call(Operation *op) {
  KernelBuilder b(op->getLoc(), op);
  Type element = getElementTypeOrSelf(op->getResult(0));
  std::string name = (getLibraryName(op) + (element.isF32() ? "f" : "")).str();
  int64_t width = getWidth(op->getResult(0));
  if (width == 1)
    return call(b, name, op->getOperands());

  // The x86-64 vector ABI names a variant by instruction set, lanes and
  // operands.
  int64_t lanes = target.nativeVectorBits / element.getIntOrFloatBitWidth();
  char isa = target.nativeVectorBits == 512   ? 'e'
             : target.nativeVectorBits == 256 ? 'd'
                                              : 'b';
  std::string vectorName =
      llvm::formatv("_ZGV{0}N{1}{2}_{3}", isa, lanes,
                    std::string(op->getNumOperands(), 'v'), name);
  if (vectorLibrary.isValid() &&
      vectorLibrary.getAddressOfSymbol(vectorName.c_str()))
    name = vectorName;
  else
    lanes = 1;

  SmallVector<Value> results;
  for (int64_t start = 0; start < width; start += lanes) {
    // Spare lanes repeat the last, so that they take no slow path of their own.
    auto picked =
        llvm::map_to_vector(llvm::seq(start, start + lanes), [&](int64_t lane) {
          return std::min(lane, width - 1);
        });
    auto operands =
        llvm::map_to_vector(op->getOperands(), [&](Value operand) -> Value {
          if (lanes == 1)
            return vector::ExtractOp::create(b, operand, start);
          return vector::ShuffleOp::create(b, operand, operand, picked);
        });
    Value result = call(b, name, operands);
    for (int64_t lane : llvm::seq(std::min(lanes, width - start)))
      results.push_back(
          lanes == 1 ? result : vector::ExtractOp::create(b, result, lane));
  }
  return vector::FromElementsOp::create(b, op->getResult(0).getType(), results);
}

/// A square or a cube, as in GELU, has the same special values as a product.
static void multiplySmallPower(math::PowFOp op) {
  APFloat exponent(0.0);
  if (!matchPattern(op.getRhs(), m_ConstantFloat(&exponent)) ||
      getElementTypeOrSelf(op).getIntOrFloatBitWidth() < 32 ||
      (!exponent.isExactlyValue(2) && !exponent.isExactlyValue(3)))
    return;
  KernelBuilder b(op.getLoc(), op);
  Value power = arith::MulFOp::create(b, op.getLhs(), op.getLhs());
  if (exponent.isExactlyValue(3))
    power = arith::MulFOp::create(b, power, op.getLhs());
  IRRewriter(b).replaceOp(op, power);
}

/// No library has functions on 16-bit floats.
static void computeInF32(Operation *op) {
  KernelBuilder b(op->getLoc(), op);
  Value result = op->getResult(0);
  Type narrow = result.getType(),
       wide = getWideType(b.getF32Type(), getWidth(result));
  for (OpOperand &operand : op->getOpOperands())
    operand.set(arith::ExtFOp::create(b, wide, operand.get()));
  result.setType(wide);
  b.setInsertionPointAfter(op);
  auto rounded = arith::TruncFOp::create(b, narrow, result);
  result.replaceAllUsesExcept(rounded, rounded);
}

/// Upstream's expansion of maximumf and minimumf gives the second of two equal
/// operands, though -0 is less than +0.
static void orderZeros(Operation *op) {
  bool isMaximum = isa<arith::MaximumFOp>(op);
  Value x = op->getOperand(0), y = op->getOperand(1), result = op->getResult(0);
  if (APFloat constant(0.0);
      matchPattern(y, m_ConstantFloat(&constant)) &&
      (!constant.isZero() || constant.isNegative() != isMaximum))
    return;
  KernelBuilder b(op->getLoc(), op);
  b.setInsertionPointAfter(op);
  Type bits = b.getIntegerType(getElementTypeOrSelf(x).getIntOrFloatBitWidth());
  if (auto shaped = dyn_cast<ShapedType>(x.getType()))
    bits = shaped.clone(bits);
  Value left = arith::BitcastOp::create(b, bits, x),
        right = arith::BitcastOp::create(b, bits, y);
  Value merged = isMaximum ? b.createOrFold<arith::AndIOp>(left, right)
                           : b.createOrFold<arith::OrIOp>(left, right);
  Value isTie = arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ, x, y);
  auto chosen = arith::SelectOp::create(
      b, isTie, arith::BitcastOp::create(b, x.getType(), merged), result);
  result.replaceAllUsesExcept(chosen, chosen);
}

namespace {
struct ExpandMath : pdev::impl::ExpandMathPassBase<ExpandMath> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<CpuTarget> target = CpuTarget::get(targetCpu, &getContext());
    if (failed(target))
      return signalPassFailure();
    ModuleOp module = getOperation();
    emulateBFloat(module);
    module.walk(multiplySmallPower);
    module.walk([](Operation *op) {
      if (isa<arith::MaximumFOp, arith::MinimumFOp>(op))
        orderZeros(op);
    });
    auto forEachFunction = [&](function_ref<Value(Operation *)> expand) {
      module.walk([&](Operation *op) {
        if (getLibraryName(op).empty() ||
            isa<TensorType>(op->getResult(0).getType()))
          return;
        if (Value result = expand(op))
          IRRewriter(op).replaceOp(op, result);
      });
    };

    forEachFunction([&](Operation *op) -> Value {
      if (getElementTypeOrSelf(op->getResult(0)).getIntOrFloatBitWidth() < 32)
        computeInF32(op);
      if (!target->hasFma || !getElementTypeOrSelf(op->getResult(0)).isF32())
        return {};
      if (isa<math::ExpOp>(op))
        return Approximator(op).exp(op->getOperand(0),
                                    target->nativeVectorBits == 512);
      if (isa<math::LogOp>(op))
        return Approximator(op).log(op->getOperand(0));
      return {};
    });
    if (target->hasFma) {
      RewritePatternSet patterns(&getContext());
      populatePolynomialApproximateErfPattern(patterns);
      populatePolynomialApproximateTanhPattern(patterns);
      walkAndApplyPatterns(module, std::move(patterns));
    }
    LibraryCaller library(module, *target);
    forEachFunction([&](Operation *op) { return library.call(op); });
  }
};
} // namespace
