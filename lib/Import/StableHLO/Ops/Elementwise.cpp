//===- Elementwise.cpp - Arithmetic, comparisons and conversions ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Ops/Shared.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::hlo;

using Operands = ArrayRef<Number>;

static Scalar getExtreme(const Scalar &like, unsigned width, bool isGreatest) {
  APInt bits = like.isUnsigned ? (isGreatest ? APInt::getMaxValue(width)
                                             : APInt::getZero(width))
               : isGreatest    ? APInt::getSignedMaxValue(width)
                               : APInt::getSignedMinValue(width);
  unsigned stored = like.getType().getIntOrFloatBitWidth();
  return like.like(arith::ConstantIntOp::create(
      *like.builder, like.getType(),
      like.isUnsigned ? bits.zext(stored) : bits.sext(stored)));
}

/// As in XLA, a float saturates, and NaN gives 0.
static Scalar convertToInteger(const Scalar &x, Type type) {
  ImplicitLocOpBuilder &b = *x.builder;
  unsigned width = type.getIntOrFloatBitWidth();
  bool isUnsigned = type.isUnsignedInteger();
  double end = std::ldexp(1, static_cast<int>(width) - (isUnsigned ? 0 : 1)),
         least = isUnsigned ? 0 : -end;
  Scalar inRange = select((x > least) & (x < end), x, 0);
  Type wide = b.getIntegerType(std::max(width, 32U));
  Value whole = isUnsigned && width >= 32
                    ? b.createOrFold<arith::FPToUIOp>(wide, inRange.value)
                    : b.createOrFold<arith::FPToSIOp>(wide, inRange.value);
  Scalar result = convert(Scalar{&b, whole, isUnsigned}, getComputeType(type));
  return select(x >= end, getExtreme(result, width, true),
                select(x <= least, getExtreme(result, width, false), result));
}

Scalar hlo::convertElement(const Scalar &stored, Type from, Type to) {
  if (from == to)
    return stored;
  // One rounding, and the cast that a contraction can take in.
  if (!isEncoded(from) && !isEncoded(to) && (to.isFloat() || from.isInteger()))
    return convert(stored, to);
  Number x = decode(stored, from);
  if (to.isInteger(1))
    return areEqual(x, x.re.like(0)) == 0;
  return to.isInteger() && x.re.isFloat() ? convertToInteger(x.re, to)
                                          : encode(x, to);
}

Scalar hlo::getTotalOrder(const Scalar &stored, Type element) {
  unsigned width = stored.getType().getIntOrFloatBitWidth(),
           spare = width - element.getIntOrFloatBitWidth();
  Scalar bits =
      bitcast(stored, stored.builder->getIntegerType(width)) << spare >> spare;
  // It has no sign.
  if (isa<Float8E8M0FNUType>(element))
    return bits ^ getExtreme(bits, width, false);
  return select(bits < 0, bits ^ (getExtreme(bits, width, true) >> spare),
                bits);
}

/// Complex numbers are ordered by their real parts first.
static Scalar isLess(const Number &x, const Number &y, bool orEqual) {
  if (!x.isComplex())
    return orEqual ? x.re <= y.re : x.re < y.re;
  return (x.re < y.re) |
         (areEqual(x.re, y.re) & isLess(x.im(), y.im(), orEqual));
}

static Scalar compareElements(OpImporter &op, ArrayRef<Scalar> stored) {
  Type type = op.getOperandType();
  enum Direction { EQ, NE, GE, GT, LE, LT };
  size_t direction =
      op.getChoice("comparison_direction", {"EQ", "NE", "GE", "GT", "LE", "LT"},
                   /*isRequired=*/true);
  SmallVector<StringRef> kinds = {"NOTYPE", !type.isInteger() ? "FLOAT"
                                            : isStoredUnsigned(type)
                                                ? "UNSIGNED"
                                                : "SIGNED"};
  if (type.isFloat())
    kinds.push_back("TOTALORDER");
  bool isTotal = op.getChoice("compare_type", kinds) == 2;
  auto get = [&](size_t index) {
    return isTotal ? getTotalOrder(stored[index], type)
                   : decode(stored[index], type);
  };
  Number x = get(0), y = get(1);
  if (direction == EQ || direction == NE)
    return direction == EQ ? areEqual(x, y)
           : x.isComplex() ? areEqual(x, y) == 0
                           : x.re != Operand(y.re);
  if (!x.isComplex() && direction <= GT)
    return direction == GE ? x.re >= y.re : x.re > y.re;
  return direction >= LE ? isLess(x, y, direction == LE)
                         : isLess(y, x, direction == GE);
}

static Number getGreater(const Number &x, const Number &y) {
  return x.isComplex() ? select(isLess(x, y, false), y, x) : max(x.re, y.re);
}

static Number getLesser(const Number &x, const Number &y) {
  return x.isComplex() ? select(isLess(y, x, false), y, x) : min(x.re, y.re);
}

static bool isBoolean(const Number &x) { return x.re.getType().isInteger(1); }

/// Dividing an integer by 0 gives all ones, and leaves it as the remainder.
static Number divide(Operands x, bool isRemainder) {
  Scalar dividend = x[0].re, divisor = x[1].re;
  if (dividend.isFloat())
    return isRemainder ? dividend % divisor : x[0] / x[1];
  Scalar isZero = divisor == 0, safe = select(isZero, divisor.like(1), divisor);
  return isRemainder ? select(isZero, dividend, dividend % safe)
                     : select(isZero, dividend.like(-1), dividend / safe);
}

static Number raise(Operands x) {
  if (x[0].isComplex())
    return cmath::pow(x[0], x[1]);
  Scalar base = x[0].re, exponent = x[1].re, power = base.like(1);
  if (base.isFloat())
    return base.apply<math::PowFOp>(exponent);
  Scalar square = base;
  for (unsigned bit : llvm::seq(base.getType().getIntOrFloatBitWidth())) {
    power = select((exponent >> bit & 1) != 0, power * square, power);
    square = square * square;
  }
  return select((exponent < 0) & (abs(base) != 1), base.like(0), power);
}

static Number getSign(Operands x) {
  Scalar real = x[0].re;
  if (x[0].isComplex())
    return cmath::sign(x[0]);
  return select(real > 0, real.like(1), select(real < 0, real.like(-1), real));
}

/// An integer's own bits, without those that extend it.
static Scalar getOwnBits(OpImporter &op, const Scalar &stored) {
  Scalar bits{&op, stored.value, /*isUnsigned=*/true};
  return isEncoded(op.getOperandType())
             ? bits & ((1 << op.getOperandType().getIntOrFloatBitWidth()) - 1)
             : bits;
}

namespace {
enum class Shift { Left, Logical, Arithmetic };
} // namespace

static ElementFormula shift(Shift kind) {
  return [=](OpImporter &op, ArrayRef<Scalar> x) {
    Type type = op.getOperandType();
    unsigned width = type.getIntOrFloatBitWidth(),
             spare = x[0].getType().getIntOrFloatBitWidth() - width;
    Scalar bits = getOwnBits(op, x[0]), count = getOwnBits(op, x[1]),
           most = min(count, width - 1);
    if (kind == Shift::Arithmetic)
      return encode(Scalar{&op, bits.value} << spare >> spare >> most, type);
    return encode(select(count < width,
                         kind == Shift::Left ? bits << most : bits >> most, 0),
                  type);
  };
}

template <typename OpTy>
static Scalar countBits(OpImporter &op, ArrayRef<Scalar> x) {
  unsigned spare = x[0].getType().getIntOrFloatBitWidth() -
                   op.getOperandType().getIntOrFloatBitWidth();
  Scalar count = getOwnBits(op, x[0]).apply<OpTy>();
  return encode(std::is_same_v<OpTy, math::CountLeadingZerosOp> ? count - spare
                                                                : count,
                op.getOperandType());
}

static Scalar multiplyHigh(OpImporter &op, ArrayRef<Scalar> x) {
  Type type = op.getOperandType();
  unsigned width = type.getIntOrFloatBitWidth();
  Type wide = op.getIntegerType(2 * std::max(width, 8U), /*isSigned=*/false);
  return encode((convert(x[0], wide) * convert(x[1], wide)) >> width, type);
}

static Scalar reducePrecision(OpImporter &op, ArrayRef<Scalar> stored) {
  int64_t exponentBits = op.getInt("exponent_bits"),
          mantissaBits = op.getInt("mantissa_bits");
  if (exponentBits < 1 || mantissaBits < 0)
    op.rejectAttribute(exponentBits < 1 ? "exponent_bits" : "mantissa_bits");
  auto type = cast<FloatType>(op.getOperandType());
  Scalar x = isEncoded(type) ? decode(stored[0], type).re : stored[0];
  Scalar rounded = bitcast(
      roundMantissa(x,
                    static_cast<int>(std::clamp<int64_t>(mantissaBits, 0, 64))),
      x.getType());
  if (exponentBits >= 1 &&
      exponentBits < type.getWidth() - type.getFPMantissaWidth()) {
    int half = 1 << (exponentBits - 1);
    Scalar size = abs(rounded);
    size =
        select(size < std::ldexp(1, 2 - half), size.like(0),
               select(size >= std::ldexp(1, half), size.like(INFINITY), size));
    rounded = copySign(size, x);
  }
  return encode(select(isNan(x), x, rounded), type);
}

static Scalar stepTowards(OpImporter &op, ArrayRef<Scalar> stored) {
  Type type = op.getOperandType();
  Scalar x = decode(stored[0], type).re, y = decode(stored[1], type).re;
  Type integer = op.getIntegerType(stored[0].getType().getIntOrFloatBitWidth());
  Scalar bits = bitcast(stored[0], integer), one = bits.like(1),
         least = select(y < 0,
                        one | (one << (type.getIntOrFloatBitWidth() - 1)), one);
  Scalar next =
      select(x == 0, least, select((x < y) ^ (x < 0), bits + 1, bits - 1));
  return select(
      isNan(x) | isNan(y), encode(x + y, type),
      select(areEqual(x, y), stored[1], bitcast(next, stored[0].getType())));
}

static int64_t getBitCount(Type type) {
  return isa<ComplexType>(type) ? getStorageType(type).getIntOrFloatBitWidth()
                                : type.getIntOrFloatBitWidth();
}

/// Clears or extends the spare bits of a type of less than a byte.
static Scalar fitBits(const Scalar &stored, Type type, bool isExtended) {
  if (!isEncoded(type) || getBitCount(type) >= 8)
    return stored;
  return isExtended && type.isInteger()
             ? encode(stored, type)
             : stored & ((1 << getBitCount(type)) - 1);
}

static Scalar castBits(OpImporter &op, ArrayRef<Scalar> x) {
  Type from = op.getOperandType(), to = op.getResultType();
  if (getBitCount(from) != getBitCount(to))
    return x[0];
  return fitBits(bitcast(fitBits(x[0], from, false), getStorageType(to)), to,
                 true);
}

static Lowered lowerBitcast(OpImporter &op) {
  Tensor input = op.operands[0];
  Type from = op.getOperandType(), to = op.getResultType();
  int64_t have = getBitCount(from), want = getBitCount(to);
  if (have == want)
    return op.map(input, [&](ArrayRef<Scalar> x) { return castBits(op, x); });
  if (failed(op.require(
          std::max(have, want) % std::min(have, want) == 0 &&
              (have > want ||
               (input.getRank() > 0 && input.getShape().back() == want / have)),
          "a last dimension with the parts of each wider element")))
    return failure();
  input = op.map(
      input, [&](ArrayRef<Scalar> x) { return fitBits(x[0], from, false); });
  return op.map(op.regroupBits(input, have, want, getStorageType(to)),
                [&](ArrayRef<Scalar> x) { return fitBits(x[0], to, true); });
}

static Lowered lowerMap(OpImporter &op) {
  op.ignore({"dimensions"});
  SmallVector<Type> types;
  for (auto [index, operand] : llvm::enumerate(op.operands)) {
    types.push_back(op.getOperandType(index));
    if (failed(op.requireShape(operand, op.operands[0].getShape())))
      return failure();
  }
  PDEV_TRY(region, op.getRegion(0));
  PDEV_TRY(computation,
           Computation::get(op, *region, types, op.getResultType()));
  return computation.map(op.operands);
}

OpFamily hlo::getElementwiseOps() {
  using X = Operands;
  auto stored = [](StringRef name, StringRef signature, TypeSet types,
                   ElementFormula formula) {
    return OpRule{name.str(), signature, types, {}, std::move(formula)};
  };
  OpFamily family{
      "Elementwise",
      {
          numeric("add", "TT->T", AllTypes,
                  [](X x) {
                    return isBoolean(x[0]) ? x[0].re | x[1].re : x[0] + x[1];
                  }),
          numeric("subtract", "TT->T", Numbers,
                  [](X x) { return x[0] - x[1]; }),
          numeric("multiply", "TT->T", AllTypes,
                  [](X x) { return x[0] * x[1]; }),
          numeric("divide", "TT->T", Numbers,
                  [](X x) { return divide(x, false); }),
          numeric("remainder", "TT->T", Reals,
                  [](X x) { return divide(x, true); }),
          numeric("power", "TT->T", Numbers, raise),
          numeric(
              "fma", "TTT->T", Floats,
              [](X x) { return x[0].re.apply<math::FmaOp>(x[1].re, x[2].re); }),
          numeric("negate", "T->T", Numbers, [](X x) { return -x[0]; }),
          numeric("abs", "T->r", Numbers, [](X x) { return magnitude(x[0]); }),
          numeric("sign", "T->T", Numbers, getSign),
          numeric("chlo.square", "T->T", Numbers,
                  [](X x) { return x[0] * x[0]; }),
          numeric("maximum", "TT->T", AllTypes,
                  [](X x) { return getGreater(x[0], x[1]); }),
          numeric("minimum", "TT->T", AllTypes,
                  [](X x) { return getLesser(x[0], x[1]); }),
          numeric("clamp", "TTT->T", AllTypes,
                  [](X x) { return getLesser(getGreater(x[1], x[0]), x[2]); }),
          numeric("and", "TT->T", Bits, [](X x) { return x[0].re & x[1].re; }),
          numeric("or", "TT->T", Bits, [](X x) { return x[0].re | x[1].re; }),
          numeric("xor", "TT->T", Bits, [](X x) { return x[0].re ^ x[1].re; }),
          numeric("not", "T->T", Bits, [](X x) { return x[0].re ^ -1; }),
          numeric("complex", "TT->c", Floats,
                  [](X x) { return Number(x[0].re, x[1].re); }),
          numeric("real", "T->r", Inexact, [](X x) { return x[0].re; }),
          numeric("imag", "T->r", Inexact, [](X x) { return x[0].im(); }),
          numeric("chlo.conj", "T->T", Inexact,
                  [](X x) { return conjugate(x[0]); }),
          stored("shift_left", "TT->T", Integers, shift(Shift::Left)),
          stored("shift_right_logical", "TT->T", Integers,
                 shift(Shift::Logical)),
          stored("shift_right_arithmetic", "TT->T", Integers,
                 shift(Shift::Arithmetic)),
          stored("popcnt", "T->T", Integers, countBits<math::CtPopOp>),
          stored("count_leading_zeros", "T->T", Integers,
                 countBits<math::CountLeadingZerosOp>),
          stored("chlo.mulhi", "TT->T", Integers, multiplyHigh),
          stored("compare", "TT->b", AllTypes, compareElements),
          stored("select", "bTT->T", AllTypes,
                 [](OpImporter &, ArrayRef<Scalar> x) {
                   return select(x[0], x[1], Operand(x[2]));
                 }),
          stored("convert", "T->a", AllTypes,
                 [](OpImporter &op, ArrayRef<Scalar> x) {
                   return convertElement(x[0], op.getOperandType(),
                                         op.getResultType());
                 }),
          stored("reduce_precision", "T->T", Floats, reducePrecision),
          stored("chlo.next_after", "TT->T", Floats, stepTowards),
          {"bitcast_convert", "T->a", AllTypes, lowerBitcast, castBits},
          {"map", "aa*->a", AllTypes, lowerMap},
      }};
  return addBroadcastForms(
      family, {"add", "and", "compare", "complex", "divide", "maximum",
               "minimum", "multiply", "chlo.next_after", "or", "power",
               "remainder", "select", "shift_left", "shift_right_arithmetic",
               "shift_right_logical", "subtract", "xor"});
}
