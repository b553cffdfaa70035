//===- Complex.cpp - Arithmetic on complex numbers ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Ops/Shared.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

/// Applies a formula to each element, with broadcasting.
static Lowering ofNumbers(std::function<Number(ArrayRef<Number>)> formula) {
  return [formula = std::move(formula)](OpImporter &op) -> Lowered {
    return op.mapBroadcast(op.operands, [&](ArrayRef<Scalar> stored) {
      SmallVector<Number> numbers;
      for (auto [index, element] : llvm::enumerate(stored))
        numbers.push_back(decode(element, op.getOperandElementType(index)));
      return encode(formula(numbers), op.getResultType().getElementType());
    });
  };
}

static Lowering ofNumber(Number (*function)(const Number &)) {
  return ofNumbers([=](ArrayRef<Number> x) { return function(x[0]); });
}

/// For an op that is linear in its complex operands: its rule for real numbers,
/// once for each part.
static Lowered lowerByParts(OpImporter &op) {
  Type type = op.getResultType().getElementType();
  SmallVector<Tensor> re = op.operands, im = op.operands;
  for (unsigned index : llvm::seq(re.size()))
    if (op.getOperandElementType(index) == type) {
      Parts parts = decode(op, re[index], type);
      re[index] = parts.re;
      im[index] = parts.im;
    }
  const Lowering &lower = findRealRule(op.getSource())->lower;
  op.operands = re;
  PDEV_TRY(first, lower(op));
  op.operands = im;
  PDEV_TRY(second, lower(op));
  return encode(op, {first.front(), second.front()}, type);
}

static Tensor conjugateAll(OpImporter &op, const Tensor &tensor) {
  Type type = op.getOperandElementType();
  return op.map(tensor, [&](ArrayRef<Scalar> x) {
    return encode(conjugate(decode(x[0], type)), type);
  });
}

/// For a product of two operands, which `adj_x` and `adj_y` conjugate.
static Lowered lowerComplexProduct(OpImporter &op) {
  if (op.operands.size() == 1)
    return lowerByParts(op);
  Type type = op.getOperandElementType();
  auto getParts = [&](unsigned index, StringRef adjoint) {
    return decode(op,
                  op.getBool(adjoint) ? conjugateAll(op, op.operands[index])
                                      : op.operands[index],
                  type);
  };
  Parts x = getParts(0, "adj_x"), y = getParts(1, "adj_y");
  const Lowering &lower = findRealRule(op.getSource())->lower;
  // Only the first of the four products can fail.
  op.operands[0] = x.re;
  op.operands[1] = y.re;
  if (failed(lower(op)))
    return failure();
  return encode(op,
                multiplyParts(op, x, y,
                              [&](const Tensor &left, const Tensor &right) {
                                op.operands = {left, right};
                                return lower(op)->front();
                              }),
                type);
}

static Lowered lowerConjugateTranspose(OpImporter &op) {
  if (isa<ComplexType>(op.getOperandElementType()))
    op.operands[0] = conjugateAll(op, op.operands[0]);
  return lowerTranspose(op);
}

static Lowering complexEquality(bool isEqual) {
  return [=](OpImporter &op) {
    op.ignore({"incompatible_shape_error"});
    return ofNumbers([=](ArrayRef<Number> x) {
      return areEqual(x[0], x[1]) == isEqual;
    })(op);
  };
}

static Number reciprocal(const Number &z) { return Number(z.re.like(1)) / z; }

/// `value`, or 0 where `guard` is.
static Number unlessZero(const Number &guard, const Number &value) {
  return select(areEqual(guard, guard.re.like(0)), Number(guard.re.like(0)),
                value);
}

OpFamily tf::getComplexOps() {
  using X = ArrayRef<Number>;
  using Z = const Number &;
  Lowering quotient = ofNumbers([](X x) { return x[0] / x[1]; });
  OpFamily family{
      "Complex numbers",
      {
          {"Complex", "TT->c", Floats,
           ofNumbers([](X x) { return Number(x[0].re, x[1].re); })},
          {"Real", "c->T", Floats, ofNumbers([](X x) { return x[0].re; })},
          {"Imag", "c->T", Floats, ofNumbers([](X x) { return x[0].im(); })},
          {"Angle", "c->T", Floats, ofNumbers([](X x) {
             return x[0].im().apply<math::Atan2Op>(x[0].re);
           })},
          {"ComplexAbs", "c->T", Floats,
           ofNumbers([](X x) { return magnitude(x[0]); })},
          {"ConjugateTranspose", "Ti->T", AllTypes, lowerConjugateTranspose},
          {"Equal", "TT->b", Complexes, complexEquality(true)},
          {"NotEqual", "TT->b", Complexes, complexEquality(false)},
      }};
  auto add = [&](StringRef signature,
                 ArrayRef<std::pair<StringRef, Lowering>> rules) {
    for (const auto &[name, lower] : rules)
      family.rules.push_back({name, signature, Complexes, lower});
  };
  add("T->T",
      {
          {"Conj", ofNumber(conjugate)},
          {"Neg", lowerByParts},
          {"Square", ofNumber([](Z z) { return z * z; })},
          {"Reciprocal", ofNumber(reciprocal)},
          {"Inv", ofNumber(reciprocal)},
          {"Rsqrt", ofNumber([](Z z) { return reciprocal(cmath::sqrt(z)); })},
          {"OnesLike", ofNumber([](Z z) { return Number(z.re.like(1)); })},
          {"Exp", ofNumber(cmath::exp)},
          {"Expm1", ofNumber(cmath::expm1)},
          {"Log", ofNumber(cmath::log)},
          {"Log1p", ofNumber(cmath::log1p)},
          {"Sqrt", ofNumber(cmath::sqrt)},
          {"Sign", ofNumber(cmath::sign)},
          {"Sin", ofNumber(cmath::sin)},
          {"Cos", ofNumber(cmath::cos)},
          {"Tan", ofNumber(cmath::tan)},
          {"Sinh", ofNumber(cmath::sinh)},
          {"Cosh", ofNumber(cmath::cosh)},
          {"Tanh", ofNumber(cmath::tanh)},
          {"Asin", ofNumber(cmath::asin)},
          {"Acos", ofNumber(cmath::acos)},
          {"Atan", ofNumber(cmath::atan)},
          {"Asinh", ofNumber(cmath::asinh)},
          {"Acosh", ofNumber(cmath::acosh)},
          {"Atanh", ofNumber(cmath::atanh)},
      });
  add("TT->T",
      {
          {"Add", lowerByParts},
          {"AddV2", lowerByParts},
          {"Sub", lowerByParts},
          {"BiasAdd", lowerByParts},
          {"Mul", ofNumbers([](X x) { return x[0] * x[1]; })},
          {"Div", quotient},
          {"RealDiv", quotient},
          {"DivNoNan",
           ofNumbers([](X x) { return unlessZero(x[1], x[0] / x[1]); })},
          {"MulNoNan",
           ofNumbers([](X x) { return unlessZero(x[1], x[0] * x[1]); })},
          {"Pow", ofNumbers([](X x) { return cmath::pow(x[0], x[1]); })},
          {"SquaredDifference", ofNumbers([](X x) {
             return (conjugate(x[0] - x[1]) * (x[0] - x[1])).re;
           })},
          {"ReciprocalGrad",
           ofNumbers([](X x) { return -x[1] * conjugate(x[0] * x[0]); })},
          {"SqrtGrad", ofNumbers([](X x) {
             return x[1] * x[1].re.like(0.5) / conjugate(x[0]);
           })},
          {"RsqrtGrad", ofNumbers([](X x) {
             return x[1] * x[1].re.like(-0.5) * conjugate(x[0] * x[0] * x[0]);
           })},
          {"TanhGrad", ofNumbers([](X x) {
             return x[1] * (Number(x[0].re.like(1)) - x[0] * x[0]);
           })},
          {"MatMul", lowerComplexProduct},
          {"BatchMatMul", lowerComplexProduct},
          {"BatchMatMulV2", lowerComplexProduct},
      });
  add("TT*->T", {{"AddN", lowerByParts}, {"Einsum", lowerComplexProduct}});
  add("Ti->T", {{"Sum", lowerByParts},
                {"Mean", lowerByParts},
                {"Cumsum", lowerByParts}});
  add("Tii->T", {{"UnsortedSegmentSum", lowerByParts}});
  add("iTi->T", {{"ScatterNd", lowerByParts}});
  add("TiT->T", {{"TensorScatterAdd", lowerByParts}});
  return family;
}
