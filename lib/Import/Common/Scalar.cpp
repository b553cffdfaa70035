//===- Scalar.cpp - Arithmetic on one element -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Common/Scalar.h"

#include "Common/DynamicSizes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::arith;
using namespace mlir::pdev;
using namespace mlir::pdev::frontend;

Type frontend::getSignless(Type type) {
  if (auto tensor = dyn_cast<TensorType>(type))
    return tensor.clone(getSignless(tensor.getElementType()));
  if (auto integer = dyn_cast<IntegerType>(type))
    return IntegerType::get(type.getContext(), integer.getWidth());
  return type;
}

OpFoldResult Scalar::asSize() const { return getAsOpFoldResult(value); }

Scalar Scalar::like(double constant) const {
  TypedAttr attribute;
  if (isFloat())
    attribute = builder->getFloatAttr(getType(), constant);
  else
    attribute =
        builder->getIntegerAttr(getType(), static_cast<int64_t>(constant));
  return like(ConstantOp::create(*builder, attribute));
}

template <typename FloatOp, typename SignedOp, typename UnsignedOp = SignedOp>
static Scalar applyByType(const Scalar &x, Operand y) {
  if (x.isFloat())
    return x.apply<FloatOp>(y.get(x));
  return x.isUnsigned ? x.apply<UnsignedOp>(y.get(x))
                      : x.apply<SignedOp>(y.get(x));
}

static Scalar compare(const Scalar &x, Operand y, CmpFPredicate ofFloats,
                      CmpIPredicate ofSigned, CmpIPredicate ofUnsigned) {
  ImplicitLocOpBuilder &b = *x.builder;
  Value left = x, right = y.get(x);
  // Any size compares with a negative number as 0 does.
  bool excludesZero =
      ofSigned == CmpIPredicate::slt || ofSigned == CmpIPredicate::sge;
  if (!x.isUnsigned && isSize(left) &&
      getConstantIntValue(right).value_or(1) < (excludesZero ? 1 : 0))
    left = x.like(0);
  Value result =
      x.isFloat() ? b.createOrFold<CmpFOp>(ofFloats, left, right)
                  : b.createOrFold<CmpIOp>(x.isUnsigned ? ofUnsigned : ofSigned,
                                           left, right);
  return {&b, result, /*isUnsigned=*/true};
}

Scalar frontend::operator+(const Scalar &x, Operand y) {
  return applyByType<AddFOp, AddIOp>(x, y);
}
Scalar frontend::operator-(const Scalar &x, Operand y) {
  return applyByType<SubFOp, SubIOp>(x, y);
}
Scalar frontend::operator*(const Scalar &x, Operand y) {
  return applyByType<MulFOp, MulIOp>(x, y);
}

Scalar frontend::operator/(const Scalar &x, Operand y) {
  return applyByType<DivFOp, DivSIOp, DivUIOp>(x, y);
}

Scalar frontend::operator%(const Scalar &x, Operand y) {
  return applyByType<RemFOp, RemSIOp, RemUIOp>(x, y);
}

Scalar frontend::operator-(const Scalar &x) {
  return x.isFloat() ? x.apply<NegFOp>() : x.like(0) - x;
}

Scalar frontend::operator<(const Scalar &x, Operand y) {
  return compare(x, y, CmpFPredicate::OLT, CmpIPredicate::slt,
                 CmpIPredicate::ult);
}

Scalar frontend::operator<=(const Scalar &x, Operand y) {
  return compare(x, y, CmpFPredicate::OLE, CmpIPredicate::sle,
                 CmpIPredicate::ule);
}

Scalar frontend::operator>(const Scalar &x, Operand y) {
  return compare(x, y, CmpFPredicate::OGT, CmpIPredicate::sgt,
                 CmpIPredicate::ugt);
}

Scalar frontend::operator>=(const Scalar &x, Operand y) {
  return compare(x, y, CmpFPredicate::OGE, CmpIPredicate::sge,
                 CmpIPredicate::uge);
}

Scalar frontend::operator==(const Scalar &x, const Operand &y) {
  return compare(x, y, CmpFPredicate::OEQ, CmpIPredicate::eq,
                 CmpIPredicate::eq);
}

Scalar frontend::operator!=(const Scalar &x, const Operand &y) {
  return compare(x, y, CmpFPredicate::UNE, CmpIPredicate::ne,
                 CmpIPredicate::ne);
}

Scalar frontend::operator&(const Scalar &x, Operand y) {
  return x.apply<AndIOp>(y.get(x));
}
Scalar frontend::operator|(const Scalar &x, Operand y) {
  return x.apply<OrIOp>(y.get(x));
}
Scalar frontend::operator^(const Scalar &x, Operand y) {
  return x.apply<XOrIOp>(y.get(x));
}

Scalar frontend::operator<<(const Scalar &x, Operand y) {
  return x.apply<ShLIOp>(y.get(x));
}

Scalar frontend::operator>>(const Scalar &x, Operand y) {
  return x.isUnsigned ? x.apply<ShRUIOp>(y.get(x)) : x.apply<ShRSIOp>(y.get(x));
}

Scalar frontend::abs(const Scalar &x) {
  return x.isFloat() ? x.apply<math::AbsFOp>() : select(x < 0, -x, x);
}

Scalar frontend::exp(const Scalar &x) { return x.apply<math::ExpOp>(); }
Scalar frontend::log(const Scalar &x) { return x.apply<math::LogOp>(); }

Scalar frontend::sqrt(const Scalar &x) { return x.apply<math::SqrtOp>(); }
Scalar frontend::sin(const Scalar &x) { return x.apply<math::SinOp>(); }
Scalar frontend::cos(const Scalar &x) { return x.apply<math::CosOp>(); }

Scalar frontend::copySign(const Scalar &x, const Scalar &sign) {
  return x.apply<math::CopySignOp>(sign);
}

Scalar frontend::isNan(const Scalar &x) { return x != Operand(x); }

Scalar frontend::isInfinite(const Scalar &x) {
  return compare(abs(x), INFINITY, CmpFPredicate::OEQ, CmpIPredicate::eq,
                 CmpIPredicate::eq);
}

Scalar frontend::max(const Scalar &x, Operand y) {
  if (isSize(x) && isZeroInteger(y.get(x)))
    return x;
  return applyByType<MaximumFOp, MaxSIOp, MaxUIOp>(x, y);
}

Scalar frontend::min(const Scalar &x, Operand y) {
  return applyByType<MinimumFOp, MinSIOp, MinUIOp>(x, y);
}

Scalar frontend::select(const Scalar &condition, const Scalar &x, Operand y) {
  return x.like(
      x.builder->createOrFold<SelectOp>(condition.value, x.value, y.get(x)));
}

/// Clamps into the range of an integer type. NaN gives its least value.
static Scalar saturate(const Scalar &x, IntegerType type) {
  double count = std::ldexp(1, static_cast<int>(type.getWidth()));
  double least = type.isUnsigned() ? 0 : -count / 2, most = least + count - 1;
  Scalar raised = select(x > least, x, least);
  return select(raised < most, raised, most);
}

/// Out of range, LLVM's conversion is poison. TensorFlow's saturates to 8 and
/// 16 bits, and is otherwise x86's: the least i32 or i64.
static Value convertToInteger(Scalar x, IntegerType type) {
  ImplicitLocOpBuilder &b = *x.builder;
  if (x.getType().getIntOrFloatBitWidth() < 32)
    x = convert(x, b.getF32Type());
  if (type.getWidth() <= 16)
    return TruncIOp::create(
        b, getSignless(type),
        FPToSIOp::create(b, b.getI32Type(), saturate(x, type).value));
  unsigned width = type.getWidth() + (type.isUnsigned() ? 1 : 0) > 32 ? 64 : 32;
  Type wide = b.getIntegerType(width);
  double limit = std::ldexp(1, width - 1);
  Value result =
      ConstantIntOp::create(b, wide, APInt::getSignedMinValue(width));
  auto use = [&](const Scalar &fits, Value converted) {
    result = SelectOp::create(b, fits, converted, result);
  };
  use((x >= -limit) & (x < limit), FPToSIOp::create(b, wide, x.value));
  if (type.isUnsignedInteger(64))
    use((x >= limit) & (x < 2 * limit), FPToUIOp::create(b, wide, x.value));
  return convertScalarToDtype(b, b.getLoc(), result, getSignless(type), false);
}

Scalar frontend::convert(const Scalar &x, Type type) {
  ImplicitLocOpBuilder &b = *x.builder;
  Type from = x.getType(), to = getSignless(type);
  auto typed = [&](Value value) {
    return Scalar{&b, value, type.isUnsignedInteger() || type.isInteger(1)};
  };
  if (from == to)
    return typed(x);
  if (to.isInteger(1))
    return x != 0;
  if ((from.isIndex() && to.isFloat()) || (from.isFloat() && to.isIndex()))
    return convert(convert(x, b.getI64Type()), to);
  if (from.isIndex() || to.isIndex())
    return typed(x.isUnsigned ? b.createOrFold<IndexCastUIOp>(to, x.value)
                              : b.createOrFold<IndexCastOp>(to, x.value));
  if (x.isFloat() && !to.isFloat())
    return typed(convertToInteger(x, cast<IntegerType>(type)));
  if (x.isFloat() && from.getIntOrFloatBitWidth() == to.getIntOrFloatBitWidth())
    return convert(convert(x, b.getF32Type()), to);
  return typed(convertScalarToDtype(b, b.getLoc(), x, to,
                                    x.isUnsigned || from.isInteger(1)));
}

Scalar frontend::bitcast(const Scalar &x, Type type) {
  return {x.builder,
          x.builder->createOrFold<BitcastOp>(getSignless(type), x.value),
          type.isUnsignedInteger()};
}
