//===- Encoding.cpp - Elements that are held as integers ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Common/Encoding.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::frontend;

Type frontend::getPartType(Type element) {
  auto complex = dyn_cast<ComplexType>(element);
  return complex ? complex.getElementType() : element;
}

Type frontend::getComputeType(Type element) {
  Builder b(element.getContext());
  Type part = getPartType(element);
  if (part.isFloat())
    return part.isF64() ? part : b.getF32Type();
  if (!isEncoded(part))
    return part;
  return part.isUnsignedInteger() ? b.getIntegerType(8, /*isSigned=*/false)
                                  : b.getI8Type();
}

bool frontend::isStoredUnsigned(Type element) {
  return element.isUnsignedInteger() || element.isInteger(1);
}

bool frontend::isSupportedElement(Type element) {
  return isEncoded(element) || (getRuntimeElementType(element) &&
                                !element.isIndex() && !element.isInteger(128));
}

namespace {
/// A float of up to 8 bits. A code is its bits without the sign.
struct SmallFloat {
  explicit SmallFloat(Type type)
      : semantics(cast<FloatType>(type).getFloatSemantics()),
        digits(static_cast<int>(APFloat::semanticsPrecision(semantics)) - 1),
        leastExponent(APFloat::semanticsMinExponent(semantics)),
        sign(1 << (type.getIntOrFloatBitWidth() - 1)),
        largest(getBits(APFloat::getLargest(semantics))),
        nan(APFloat::semanticsHasNaN(semantics)
                ? getBits(APFloat::getQNaN(semantics))
                : largest),
        overflow(APFloat::semanticsHasInf(semantics)
                     ? getBits(APFloat::getInf(semantics))
                     : nan) {}

  static double getBits(const APFloat &value) {
    return value.bitcastToAPInt().roundToDouble();
  }
  Scalar decode(const Scalar &stored) const;
  Scalar encode(const Scalar &x) const;

  const llvm::fltSemantics &semantics;
  int digits, leastExponent;
  /// Where `nan` is `sign`, there is no negative zero.
  double sign, largest, nan, overflow;
};
} // namespace

Scalar SmallFloat::decode(const Scalar &stored) const {
  ImplicitLocOpBuilder &b = *stored.builder;
  Scalar bits = convert(Scalar{&b, stored.value, /*isUnsigned=*/true},
                        b.getI32Type()),
         code = bits & (sign - 1);
  Scalar normal = bitcast(
      (code << (23 - digits)) + ((126 + leastExponent) << 23), b.getF32Type());
  Scalar value = select(code < (1 << digits),
                        convert(code, b.getF32Type()) *
                            std::ldexp(1, leastExponent - digits),
                        normal);
  value = select(nan == sign ? bits == nan : code > largest, value.like(NAN),
                 value);
  if (overflow != nan)
    value = select(code == overflow, value.like(INFINITY), value);
  return select((bits & sign) != 0, -value, value);
}

Scalar frontend::roundMantissa(const Scalar &x, int digits) {
  auto type = cast<FloatType>(x.getType());
  Scalar bits = bitcast(
      x, x.builder->getIntegerType(type.getWidth(), /*isSigned=*/false));
  int spare = static_cast<int>(type.getFPMantissaWidth()) - 1 - digits;
  if (spare <= 0)
    return bits;
  return (bits + (std::ldexp(1, spare - 1) - 1) + ((bits >> spare) & 1)) >>
         spare << spare;
}

Scalar SmallFloat::encode(const Scalar &x) const {
  ImplicitLocOpBuilder &b = *x.builder;
  auto type = cast<FloatType>(x.getType());
  int bias = APFloat::semanticsMaxExponent(type.getFloatSemantics());
  Scalar size = abs(x),
         normal = convert(roundMantissa(size, digits) >>
                              (type.getFPMantissaWidth() - 1 - digits),
                          b.getI32Type()) -
                  ((bias - 1 + leastExponent) << digits);
  Scalar isTiny = size < std::ldexp(1, leastExponent),
         steps =
             (select(isTiny, size, 0) * std::ldexp(1, digits - leastExponent))
                 .apply<math::RoundEvenOp>();
  Scalar code = select(isTiny, convert(steps, b.getI32Type()), normal);
  code = select(isNan(x), code.like(nan),
                select(code > largest, code.like(overflow), code));
  Scalar isNegative = bitcast(x, b.getIntegerType(type.getWidth())) < 0;
  if (nan == sign)
    isNegative = isNegative & (code != 0);
  return convert(select(isNegative, code | sign, code), b.getI8Type());
}

/// `f8E8M0FNU` is the exponent of an f32, and has neither a sign nor a zero.
static Scalar decodePowerOfTwo(const Scalar &stored) {
  ImplicitLocOpBuilder &b = *stored.builder;
  Scalar code = convert(Scalar{&b, stored.value, /*isUnsigned=*/true},
                        b.getI32Type()),
         value = bitcast(code << 23, b.getF32Type());
  return select(code == 255, value.like(NAN),
                select(code == 0, value.like(0x1p-127), value));
}

/// A tie rounds up.
static Scalar encodePowerOfTwo(const Scalar &x) {
  ImplicitLocOpBuilder &b = *x.builder;
  auto type = cast<FloatType>(x.getType());
  int digits = static_cast<int>(type.getFPMantissaWidth()) - 1,
      bias = APFloat::semanticsMaxExponent(type.getFloatSemantics());
  Scalar halves = bitcast(x, b.getIntegerType(type.getWidth())) >> (digits - 1),
         code = min(max(((halves + 1) >> 1) - (bias - 127), 1), 255);
  return convert(select(x > 0, select(x > 0x1p-127, code, 0), 255),
                 b.getI8Type());
}

Number frontend::decode(const Scalar &stored, Type element) {
  ImplicitLocOpBuilder &b = *stored.builder;
  Type part = getComputeType(element);
  if (isa<ComplexType>(element)) {
    unsigned width = part.getIntOrFloatBitWidth();
    auto getLow = [&](const Scalar &bits) {
      return bitcast(convert(bits, b.getIntegerType(width)), part);
    };
    return {getLow(stored),
            getLow(Scalar{&b, stored.value, /*isUnsigned=*/true} >> width)};
  }
  if (isa<Float8E8M0FNUType>(element))
    return decodePowerOfTwo(stored);
  if (element.isFloat() && isEncoded(element))
    return SmallFloat(element).decode(stored);
  return convert(Scalar{&b, stored.value, isStoredUnsigned(element)}, part);
}

/// Keeps the low bits of a byte, and extends them as `element` says.
static Scalar wrap(const Scalar &byte, Type element) {
  unsigned spare = 8 - element.getIntOrFloatBitWidth();
  return convert(byte, getComputeType(element)) << spare >> spare;
}

Scalar frontend::encode(const Number &x, Type element) {
  ImplicitLocOpBuilder &b = *x.re.builder;
  Type part = getComputeType(element);
  if (!isEncoded(element))
    return convert(x.re, element);
  if (element.isInteger())
    return wrap(x.re, element);
  if (element.isFloat()) {
    Scalar wide = x.re.getType().isF64() ? x.re : convert(x.re, part);
    return isa<Float8E8M0FNUType>(element) ? encodePowerOfTwo(wide)
                                           : SmallFloat(element).encode(wide);
  }
  unsigned width = part.getIntOrFloatBitWidth();
  auto getBits = [&](const Scalar &value) {
    return convert(bitcast(convert(value, part),
                           b.getIntegerType(width, /*isSigned=*/false)),
                   getStorageType(element));
  };
  return getBits(x.re) | (getBits(x.im()) << width);
}

Parts frontend::decode(TensorBuilder &b, const Tensor &stored, Type element) {
  if (element.isInteger() || !isEncoded(element))
    return {b.convert(stored, getComputeType(element))};
  Parts parts{b.map(
      stored, [&](ArrayRef<Scalar> x) { return decode(x[0], element).re; })};
  if (isa<ComplexType>(element))
    parts.im = b.map(
        stored, [&](ArrayRef<Scalar> x) { return decode(x[0], element).im(); });
  return parts;
}

Tensor frontend::encode(TensorBuilder &b, const Parts &parts, Type element) {
  if (!isEncoded(element))
    return b.convert(parts.re, element);
  if (!parts.im.value)
    return b.map(parts.re,
                 [&](ArrayRef<Scalar> x) { return encode(x[0], element); });
  return b.map({parts.re, parts.im}, [&](ArrayRef<Scalar> x) {
    return encode({x[0], x[1]}, element);
  });
}

Parts frontend::multiplyParts(
    TensorBuilder &b, const Parts &x, const Parts &y,
    function_ref<Tensor(const Tensor &, const Tensor &)> multiply) {
  if (!y.im.value)
    return x.map([&](const Tensor &part) { return multiply(part, y.re); });
  if (!x.im.value)
    return y.map([&](const Tensor &part) { return multiply(x.re, part); });
  return {b.map({multiply(x.re, y.re), multiply(x.im, y.im)},
                [](ArrayRef<Scalar> p) { return p[0] - p[1]; }),
          b.map({multiply(x.re, y.im), multiply(x.im, y.re)},
                [](ArrayRef<Scalar> p) { return p[0] + p[1]; })};
}

Tensor frontend::createConstant(TensorBuilder &b,
                                DenseIntOrFPElementsAttr value) {
  Type element = value.getElementType(), storage = getStorageType(element);
  DenseElementsAttr stored;
  if (element.isInteger() && isEncoded(element))
    stored = cast<DenseIntElementsAttr>(value).mapValues(
        storage, [&](const APInt &bits) {
          return element.isUnsignedInteger() ? bits.zext(8) : bits.sext(8);
        });
  else if (isEncoded(element))
    stored = DenseElementsAttr::getFromRawBuffer(value.getType().clone(storage),
                                                 value.getRawData());
  else
    stored = value.bitcast(storage);
  return {arith::ConstantOp::create(b, stored), isStoredUnsigned(element)};
}

static Value castElements(TensorBuilder &b, Value tensor, Type element,
                          bool isStorage) {
  auto type = cast<RankedTensorType>(tensor.getType()).clone(element);
  if (isStorage)
    return StorageCastOp::create(b, type, tensor);
  return type == tensor.getType() ? tensor
                                  : tensor::BitcastOp::create(b, type, tensor);
}

Tensor frontend::toStorage(TensorBuilder &b, Value tensor) {
  Type element = getElementTypeOrSelf(tensor);
  Tensor stored{
      castElements(b, tensor, getStorageType(element), isEncoded(element)),
      isStoredUnsigned(element)};
  if (!element.isInteger() || !isEncoded(element))
    return stored;
  return b.map(stored, [&](ArrayRef<Scalar> x) { return wrap(x[0], element); });
}

Value frontend::fromStorage(TensorBuilder &b, const Tensor &stored,
                            Type element) {
  Tensor bits = stored;
  if (element.isInteger() && isEncoded(element))
    bits = b.map(stored, [&](ArrayRef<Scalar> x) {
      return x[0] & ((1 << element.getIntOrFloatBitWidth()) - 1);
    });
  return castElements(b, bits, element, isEncoded(element));
}
