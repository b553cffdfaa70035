//===- Scalar.h - Arithmetic on one element -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_IMPORT_COMMON_SCALAR_H
#define PARALLELDEVICE_LIB_IMPORT_COMMON_SCALAR_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"

namespace mlir::pdev::frontend {

/// An element in a linalg body, or a size. Operators pick the `arith` op for
/// its type, so one formula serves floats and signed and unsigned integers.
struct Scalar {
  ImplicitLocOpBuilder *builder;
  Value value;
  bool isUnsigned = false;

  operator Value() const { return value; }
  Type getType() const { return value.getType(); }
  bool isFloat() const { return getType().isFloat(); }

  /// An index as a size, which is static if the index is a constant.
  OpFoldResult asSize() const;

  /// Another value, or a constant, of this type.
  Scalar like(Value other) const { return {builder, other, isUnsigned}; }
  Scalar like(double constant) const;

  /// `OpTy` on this and `others`.
  template <typename OpTy, typename... Others>
  Scalar apply(const Others &...others) const {
    return like(builder->createOrFold<OpTy>(value, Value(others)...));
  }
};

/// The second operand of an operator: a scalar, or a number of the first's
/// type.
class Operand {
public:
  Operand(const Scalar &scalar) : value(scalar.value) {}
  Operand(double number) : number(number) {}

  Value get(const Scalar &first) const {
    return value ? value : first.like(number);
  }

private:
  Value value;
  double number = 0;
};

Scalar operator+(const Scalar &x, Operand y);
Scalar operator-(const Scalar &x, Operand y);
Scalar operator*(const Scalar &x, Operand y);
/// Integers round towards zero.
Scalar operator/(const Scalar &x, Operand y);
Scalar operator%(const Scalar &x, Operand y);
Scalar operator-(const Scalar &x);

/// As in C, only `!=` holds for NaN.
Scalar operator<(const Scalar &x, Operand y);
Scalar operator<=(const Scalar &x, Operand y);
Scalar operator>(const Scalar &x, Operand y);
Scalar operator>=(const Scalar &x, Operand y);
Scalar operator==(const Scalar &x, const Operand &y);
Scalar operator!=(const Scalar &x, const Operand &y);

Scalar operator&(const Scalar &x, Operand y);
Scalar operator|(const Scalar &x, Operand y);
Scalar operator^(const Scalar &x, Operand y);
Scalar operator<<(const Scalar &x, Operand y);
Scalar operator>>(const Scalar &x, Operand y);

Scalar abs(const Scalar &x);
Scalar exp(const Scalar &x);
Scalar log(const Scalar &x);
Scalar sqrt(const Scalar &x);
Scalar sin(const Scalar &x);
Scalar cos(const Scalar &x);
/// The magnitude of `x` with the sign of `sign`.
Scalar copySign(const Scalar &x, const Scalar &sign);
Scalar isNan(const Scalar &x);
Scalar isInfinite(const Scalar &x);

/// These propagate NaN.
Scalar max(const Scalar &x, Operand y);
Scalar min(const Scalar &x, Operand y);

Scalar select(const Scalar &condition, const Scalar &x, Operand y);

/// TensorFlow's Cast. `type` may be unsigned, or `index`.
Scalar convert(const Scalar &x, Type type);

/// The same bits as another type of the same width.
Scalar bitcast(const Scalar &x, Type type);

Type getSignless(Type type);

} // namespace mlir::pdev::frontend

#endif // PARALLELDEVICE_LIB_IMPORT_COMMON_SCALAR_H
