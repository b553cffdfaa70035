//===- Spectra.cpp - Fourier transforms of real signals -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A complex tensor is a real one with a last dimension of two. Only these ops
// take one.
//
//===----------------------------------------------------------------------===//

#include "Ops/Shared.h"
#include "WindowAttributes.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

/// A product with the transform's matrix, which for frames of audio is fast
/// enough.
static Lowered lowerRealTransform(OpImporter &op) {
  constexpr int64_t maxLength = 8192;
  PDEV_TRY(lengths, op.getConstantOperand(1));
  if (lengths.size() != 1 || lengths[0] < 1 || lengths[0] > maxLength)
    return op.error() << "needs one length in [1, " << maxLength << "]";
  if (failed(op.requireRank(0, 1)))
    return failure();
  int64_t length = lengths[0], axis = op.operands[0].getRank() - 1;
  Sizes sizes = op.getSizes(op.operands[0]);
  if (failed(require(op, op.size(sizes.back()) >= op.size(length),
                     "has only {} samples", op.size(sizes.back()))))
    return failure();
  Tensor signal = op.slice(op.operands[0], axis, op.getIndexAttr(0),
                           op.getIndexAttr(length));

  Tensor roots = op.generate(
      {op.getIndexAttr(length), op.getIndexAttr(2)}, {}, [&](ArrayRef<Scalar>) {
        Scalar angle = convert(op.position(0), op.getF64Type()) *
                       (-2 * std::numbers::pi / static_cast<double>(length));
        return convert(select(op.position(1) == 0, angle.apply<math::CosOp>(),
                              angle.apply<math::SinOp>()),
                       signal.getElementType());
      });
  sizes.back() = op.getIndexAttr(length / 2 + 1);
  sizes.push_back(op.getIndexAttr(2));
  Tensor matrix = op.generate(
      {op.getIndexAttr(length), sizes[axis], sizes.back()}, {},
      [&](ArrayRef<Scalar>) {
        return op.extract(
            roots, {(op.position(0) * op.position(1) % op.size(length)).value,
                    op.position(2).value});
      });
  auto loops =
      llvm::to_vector(op.getMultiDimIdentityMap(axis + 3).getResults());
  AffineAccess samples{signal,
                       llvm::to_vector(ArrayRef(loops).take_front(axis))};
  samples.indices.push_back(loops.back());
  return accumulate(
      op, sizes, length,
      {samples, {matrix, {loops.back(), loops[axis], loops[axis + 1]}}},
      op.constant(signal, 0),
      [](ArrayRef<Scalar> x) { return x[2] + x[0] * x[1]; });
}

static Lowering ofParts(Scalar (*formula)(Scalar real, Scalar imaginary)) {
  return [=](OpImporter &op) {
    Tensor input = op.operands[0];
    Sizes sizes = op.getSizes(input);
    sizes.pop_back();
    auto getPart = [&](int64_t part) {
      return op.reshape(op.slice(input, std::ssize(sizes),
                                 op.getIndexAttr(part), op.getIndexAttr(1)),
                        sizes);
    };
    return op.map({getPart(0), getPart(1)},
                  [&](ArrayRef<Scalar> x) { return formula(x[0], x[1]); });
  };
}

OpFamily tf::getSpectrumOps() {
  using S = Scalar;
  return {"Spectra",
          {
              {"RFFT", "Ti->c", Floats, lowerRealTransform},
              {"Real", "c->T", Floats, ofParts([](S x, S) { return x; })},
              {"Imag", "c->T", Floats, ofParts([](S, S y) { return y; })},
              {"Angle", "c->T", Floats,
               ofParts([](S x, S y) { return y.apply<math::Atan2Op>(x); })},
              {"ComplexAbs", "c->T", Floats, ofParts([](S x, S y) {
                 S large = max(abs(x), abs(y)),
                   ratio = min(abs(x), abs(y)) / large;
                 return select(
                     ratio > 0,
                     large * (ratio * ratio + 1).apply<math::SqrtOp>(), large);
               })},
          }};
}
