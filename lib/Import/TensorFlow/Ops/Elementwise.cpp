//===- Elementwise.cpp - Ops on each element ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpImporter.h"
#include "Ops/Shared.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/StringExtras.h"

#include <cmath>

using namespace mlir;
using namespace mlir::pdev::tf;

/// Without `incompatible_shape_error`, shapes that do not broadcast are
/// unequal.
static Lowering equality(bool isEqual) {
  return [=](OpImporter &op) -> Lowered {
    if (!op.getBool("incompatible_shape_error", true) &&
        !op.getBroadcastSizes(op.operands))
      return op.fill({}, op.size(isEqual ? 0 : 1) != 0);
    return op.mapBroadcast(op.operands, [&](ArrayRef<Scalar> x) {
      return isEqual ? x[0] == x[1] : x[0] != x[1];
    });
  };
}

/// Whether a truncated division has rounded up.
static Scalar hasWrongSign(const Scalar &remainder, const Scalar &divisor) {
  return (remainder != 0) & ((remainder < 0) ^ (divisor < 0));
}

static Scalar floorDiv(Scalar x, Scalar y) {
  Scalar quotient = x / y;
  if (x.isFloat())
    return quotient.apply<math::FloorOp>();
  return select(hasWrongSign(x % y, y), quotient - 1, quotient);
}

static Scalar floorMod(Scalar x, Scalar y) {
  Scalar remainder = x % y;
  return select(hasWrongSign(remainder, y), remainder + y, remainder);
}

static Lowering division(Scalar (*formula)(Scalar, Scalar)) {
  return [=](OpImporter &op) -> Lowered {
    return op.mapBroadcast(op.operands, [&](ArrayRef<Scalar> x) {
      if (!x[1].isFloat())
        op.check(x[1] != 0, "integer division by zero");
      return formula(x[0], x[1]);
    });
  };
}

static Scalar sign(Scalar x) {
  return select(x > 0, x.like(1), select(x < 0, x.like(-1), x));
}

/// By squaring, with a step for each bit of the exponent.
static Scalar raiseInteger(Scalar base, const Scalar &exponent) {
  Scalar result = base.like(1);
  for (unsigned bit : llvm::seq(base.getType().getIntOrFloatBitWidth())) {
    result = select(((exponent >> bit) & 1) != 0, result * base, result);
    base = base * base;
  }
  return result;
}

static Lowered lowerPow(OpImporter &op) {
  return op.mapBroadcast(op.operands, [&](ArrayRef<Scalar> x) {
    if (x[0].isFloat())
      return x[0].apply<math::PowFOp>(x[1]);
    op.check(x[1] >= 0, "integers to negative integer powers are not allowed");
    return raiseInteger(x[0], x[1]);
  });
}

static Scalar clampShift(const Scalar &count) {
  return min(max(count, 0), count.getType().getIntOrFloatBitWidth() - 1);
}

static Lowered lowerClip(OpImporter &op) {
  return op.mapBroadcast(op.operands, [](ArrayRef<Scalar> x) {
    return max(min(x[0], x[2]), x[1]);
  });
}

static Lowered lowerCheckNumerics(OpImporter &op) {
  // A check would read "{}" as a placeholder.
  SmallVector<StringRef> parts;
  op.getString("message").split(parts, "{}");
  std::string message = llvm::join(parts, "{ }") + " : Tensor had ";
  return op.map(op.operands, [&](ArrayRef<Scalar> x) {
    op.check(abs(x[0]) <= INFINITY, message + "NaN values");
    op.check(abs(x[0]) != INFINITY, message + "Inf values");
    return x[0];
  });
}

/// Between widths, the last axis holds the parts of a wider element, from the
/// least significant.
static Lowered lowerBitcast(OpImporter &op) {
  Tensor input = op.operands[0];
  Type type = op.getResultType().getElementType();
  int64_t from = input.getElementType().getIntOrFloatBitWidth(),
          to = type.getIntOrFloatBitWidth();
  if (type.isInteger(1))
    return op.error() << "cannot give booleans";
  if (from < to &&
      (failed(op.requireRank(0, 1)) ||
       failed(op.requireEqual(op.getSizes(input).back(),
                              op.getIndexAttr(to / from), "numbers of parts"))))
    return failure();
  return op.regroupBits(input, from, to, type);
}

static Lowered lowerCast(OpImporter &op) {
  Type from = op.getOperandElementType(),
       to = op.getResultType().getElementType();
  if (op.getBool("Truncate") && getPartType(from).isFloat() &&
      getPartType(to).isFloat() && getPartType(from) != getPartType(to))
    return op.error() << "does not support Truncate = true";
  if (!isEncoded(from) && !isEncoded(to))
    return op.convert(op.operands[0], to);
  return encode(op, decode(op, op.operands[0], from), to);
}

static Lowered lowerSelect(OpImporter &op) {
  return op.mapBroadcast(
      op.operands, [](ArrayRef<Scalar> x) { return select(x[0], x[1], x[2]); });
}

/// The condition is a scalar, picks whole rows, or has the shape of the values.
static Lowered lowerLegacySelect(OpImporter &op) {
  Tensor condition = op.operands[0], first = op.operands[1];
  Sizes sizes = op.getSizes(first);
  int64_t rank = first.getRank(),
          numPicked = condition.getRank() <= 1
                          ? std::min(condition.getRank(), rank)
                          : rank;
  if (failed(op.requireSameShape(first, op.operands[2])) ||
      failed(
          requireSizes(op, condition, ArrayRef(sizes).take_front(numPicked))))
    return failure();
  return op.generate(
      sizes,
      {{condition, op.getLoops(0, numPicked)},
       {first, op.getLoops(0, rank)},
       {op.operands[2], op.getLoops(0, rank)}},
      [](ArrayRef<Scalar> x) { return select(x[0], x[1], x[2]); });
}

static Lowered lowerAdd(OpImporter &op) {
  if (std::optional<Tensor> sum = op.addToSlice(op.operands[0], op.operands[1]))
    return *sum;
  return binary([](Scalar x, Scalar y) { return x + y; })(op);
}

static Lowered lowerAddN(OpImporter &op) {
  Tensor sum = op.operands.front();
  for (const Tensor &term : llvm::drop_begin(op.operands)) {
    if (failed(op.requireSameShape(sum, term)))
      return failure();
    std::optional<Tensor> sparse = op.addToSlice(sum, term);
    sum = sparse ? *sparse : op.map({sum, term}, [](ArrayRef<Scalar> x) {
      return x[0] + x[1];
    });
  }
  return sum;
}

OpFamily mlir::pdev::tf::getElementwiseOps() {
  using S = Scalar;
  Lowering divide = division([](S x, S y) { return x / y; });
  Lowering remainder = division([](S x, S y) { return x % y; });
  Lowering reciprocal = unary([](S x) { return x.like(1) / x; });
  return {
      "Elementwise",
      {
          {"Cast", "T->a", AllTypes, lowerCast},
          {"Bitcast", "T->a", Numbers, lowerBitcast},
          {"CheckNumerics", "T->T", Floats, lowerCheckNumerics},
          {"CheckNumericsV2", "T->T", Floats, lowerCheckNumerics},
          {"Select", "bTT->T", AllTypes, lowerLegacySelect},
          {"SelectV2", "bTT->T", AllTypes, lowerSelect},

          {"AddN", "TT*->T", Numbers, lowerAddN},
          {"Add", "TT->T", Numbers, lowerAdd},
          {"AddV2", "TT->T", Numbers, lowerAdd},
          {"Sub", "TT->T", Numbers, binary([](S x, S y) { return x - y; })},
          {"Mul", "TT->T", Numbers, binary([](S x, S y) { return x * y; })},
          {"Div", "TT->T", Numbers, divide},
          {"RealDiv", "TT->T", Numbers, divide},
          {"DivNoNan", "TT->T", Floats,
           binary([](S x, S y) { return select(y != 0, x / y, 0); })},
          {"FloorDiv", "TT->T", Numbers, division(floorDiv)},
          {"FloorMod", "TT->T", Numbers, division(floorMod)},
          {"TruncateDiv", "TT->T", Numbers, division([](S x, S y) {
             return x.isFloat() ? (x / y).apply<math::TruncOp>() : x / y;
           })},
          {"TruncateMod", "TT->T", Numbers, remainder},
          {"Mod", "TT->T", Numbers, remainder},
          {"MulNoNan", "TT->T", Floats,
           binary([](S x, S y) { return select(y != 0, x * y, 0); })},
          {"Xdivy", "TT->T", Floats,
           binary([](S x, S y) { return select(x != 0, x / y, 0); })},
          {"Pow", "TT->T", Numbers, lowerPow},
          {"ClipByValue", "TTT->T", Numbers, lowerClip},
          {"Maximum", "TT->T", Numbers,
           binary([](S x, S y) { return max(x, y); })},
          {"Minimum", "TT->T", Numbers,
           binary([](S x, S y) { return min(x, y); })},
          {"SquaredDifference", "TT->T", Numbers,
           binary([](S x, S y) { return (x - y) * (x - y); })},

          {"Equal", "TT->b", Plain, equality(true)},
          {"NotEqual", "TT->b", Plain, equality(false)},
          {"Greater", "TT->b", Numbers, binary([](S x, S y) { return x > y; })},
          {"GreaterEqual", "TT->b", Numbers,
           binary([](S x, S y) { return x >= y; })},
          {"Less", "TT->b", Numbers, binary([](S x, S y) { return x < y; })},
          {"LessEqual", "TT->b", Numbers,
           binary([](S x, S y) { return x <= y; })},
          {"LogicalAnd", "TT->T", Bools,
           binary([](S x, S y) { return x & y; })},
          {"LogicalOr", "TT->T", Bools, binary([](S x, S y) { return x | y; })},
          {"LogicalNot", "T->T", Bools, unary([](S x) { return x == 0; })},

          {"Abs", "T->T", Numbers, unary([](S x) { return abs(x); })},
          {"Neg", "T->T", Numbers, unary([](S x) { return -x; })},
          {"Square", "T->T", Numbers, unary([](S x) { return x * x; })},
          {"Sign", "T->T", Numbers, unary(sign)},
          {"Reciprocal", "T->T", Numbers, reciprocal},
          {"Inv", "T->T", Numbers, reciprocal},
          {"ReciprocalGrad", "TT->T", Floats,
           binary([](S y, S grad) { return -grad * y * y; })},

          {"BitwiseAnd", "TT->T", Integers,
           binary([](S x, S y) { return x & y; })},
          {"BitwiseOr", "TT->T", Integers,
           binary([](S x, S y) { return x | y; })},
          {"BitwiseXor", "TT->T", Integers,
           binary([](S x, S y) { return x ^ y; })},
          {"Invert", "T->T", Integers, unary([](S x) { return x ^ -1; })},
          {"LeftShift", "TT->T", Integers,
           binary([](S x, S y) { return x << clampShift(y); })},
          {"RightShift", "TT->T", Integers,
           binary([](S x, S y) { return x >> clampShift(y); })},
      }};
}
