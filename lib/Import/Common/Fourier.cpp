//===- Fourier.cpp - Fast Fourier transforms ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Cooley and Tukey's method with a large radix, so that the short transforms
// are matmuls, which every back end runs well.
//
//===----------------------------------------------------------------------===//

#include "Common/Fourier.h"

#include "ParallelDevice/Dialect/Utils/Padding.h"

#include <numbers>

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::frontend;

namespace {
/// Transforms the last dimension, without scaling.
class Fourier {
public:
  Fourier(TensorBuilder &b, Type type, bool isInverse)
      : b(b), type(type), isInverse(isInverse) {}
  Parts run(const Parts &x);

private:
  /// Powers of the root of unity of this order, with `exponent` as a formula.
  Parts getRoots(ArrayRef<int64_t> shape, int64_t order,
                 function_ref<Scalar()> exponent);
  /// `y` spans the last dimensions of `x`.
  Parts multiply(const Parts &x, const Parts &y);
  Parts runDirectly(const Parts &x, int64_t axis);
  Parts runByConvolution(const Parts &x, int64_t length);

  TensorBuilder &b;
  Type type;
  bool isInverse;
};
} // namespace

Parts Fourier::getRoots(ArrayRef<int64_t> shape, int64_t order,
                        function_ref<Scalar()> exponent) {
  auto getPart = [&](Scalar (*part)(const Scalar &)) {
    return b.generate(b.toSizes(shape), {}, [&](ArrayRef<Scalar>) {
      Scalar angle = convert(exponent() % b.size(order), b.getF64Type()) *
                     ((isInverse ? 2 : -2) * std::numbers::pi /
                      static_cast<double>(order));
      return convert(part(angle), type);
    });
  };
  return {getPart(frontend::cos), getPart(frontend::sin)};
}

Parts Fourier::multiply(const Parts &x, const Parts &y) {
  return multiplyParts(b, x, y, [&](const Tensor &all, const Tensor &last) {
    int64_t rank = all.getRank();
    return b.contract(b.getSizes(all), {all, b.getLoops(0, rank)},
                      {last, b.getLoops(rank - last.getRank(), rank)});
  });
}

Parts Fourier::runDirectly(const Parts &x, int64_t axis) {
  int64_t rank = x.re.getRank(), length = x.re.getShape()[axis];
  Parts matrix = getRoots({length, length}, length,
                          [&] { return b.position(0) * b.position(1); });
  SmallVector<int64_t> loops = b.getLoops(0, rank);
  loops[axis] = rank;
  return multiplyParts(b, x, matrix,
                       [&](const Tensor &signal, const Tensor &roots) {
                         return b.contract(b.getSizes(signal), {signal, loops},
                                           {roots, {rank, axis}});
                       });
}

/// Bluestein's method, for a length that has no small factor.
Parts Fourier::runByConvolution(const Parts &x, int64_t length) {
  auto padded = static_cast<int64_t>(llvm::PowerOf2Ceil(2 * length - 1));
  int64_t last = x.re.getRank() - 1;
  Fourier opposite(b, type, !isInverse);
  Parts chirp = getRoots(length, 2 * length,
                         [&] { return b.position(0) * b.position(0); });
  // The middle of the filter reaches only results that are cut off.
  Parts filter = opposite.getRoots(padded, 2 * length, [&] {
    Scalar distance = min(b.position(0), b.size(padded) - b.position(0));
    return distance * distance;
  });
  SmallVector<Padding> paddings(last + 1,
                                {b.getIndexAttr(0), b.getIndexAttr(0)});
  paddings.back().high = b.getIndexAttr(padded - length);
  Parts signal = multiply(x, chirp).map([&](const Tensor &part) {
    return part.like(applyPadding(b, part, paddings, b.constant(part, 0)));
  });
  Parts sums = opposite.run(multiply(run(signal), run(filter)))
                   .map([&](const Tensor &part) {
                     return b.map(b.slice(part, last, b.getIndexAttr(0),
                                          b.getIndexAttr(length)),
                                  [&](ArrayRef<Scalar> sum) {
                                    return sum[0] / static_cast<double>(padded);
                                  });
                   });
  return multiply(sums, chirp);
}

Parts Fourier::run(const Parts &x) {
  constexpr int64_t usualRadix = 32, maxRadix = 256;
  int64_t last = x.re.getRank() - 1, length = x.re.getShape().back();
  if (length <= 2 * usualRadix)
    return runDirectly(x, last);
  int64_t radix = 1;
  for (int64_t factor = 2; factor <= (radix == 1 ? maxRadix : usualRadix);
       ++factor)
    if (length % factor == 0)
      radix = factor;
  if (radix == 1)
    return runByConvolution(x, length);
  if (radix == length)
    return runDirectly(x, last);

  Sizes sizes = b.getSizes(x.re), grid(llvm::drop_end(sizes));
  llvm::append_range(grid, b.toSizes({radix, length / radix}));
  Parts rows = runDirectly(
      x.map([&](const Tensor &part) { return b.reshape(part, grid); }), last);
  Parts twiddles = getRoots({radix, length / radix}, length,
                            [&] { return b.position(0) * b.position(1); });
  return run(multiply(rows, twiddles)).map([&](const Tensor &part) {
    return b.reshape(b.moveDim(part, last, last + 1), sizes);
  });
}

/// The whole spectrum of a real signal, from its first half.
static Parts mirrorSpectrum(TensorBuilder &b, const Parts &half,
                            int64_t length) {
  int64_t last = half.re.getRank() - 1;
  Sizes sizes = b.getSizes(half.re);
  sizes.back() = b.getIndexAttr(length);
  Parts whole = half.map([&](const Tensor &part) {
    return b.remap(part, sizes, [&](int64_t dim, const Scalar &at) {
      return dim == last ? min(at, b.size(length) - at) : at;
    });
  });
  whole.im = b.map(whole.im, [&](ArrayRef<Scalar> x) {
    return select(b.position(last) * 2 > b.size(length), -x[0], x[0]);
  });
  return whole;
}

Parts frontend::transformFourier(TensorBuilder &b, Parts x, FourierKind kind,
                                 ArrayRef<int64_t> lengths) {
  bool isInverse = kind == FourierKind::Inverse || kind == FourierKind::ToReal;
  Fourier fourier(b, x.re.getElementType(), isInverse);
  int64_t last = x.re.getRank() - 1, length = lengths.back();
  if (!isInverse)
    x = fourier.run(x);
  if (kind == FourierKind::FromReal)
    x = x.map([&](const Tensor &part) {
      return b.slice(part, last, b.getIndexAttr(0),
                     b.getIndexAttr(length > 0 ? length / 2 + 1 : 0));
    });
  for (int64_t axis : llvm::seq(last + 1 - std::ssize(lengths), last))
    x = fourier
            .run(x.map([&](const Tensor &part) {
              return b.moveDim(part, axis, last);
            }))
            .map([&](const Tensor &part) {
              return b.moveDim(part, last, axis);
            });
  if (!isInverse)
    return x;
  x = fourier.run(kind == FourierKind::ToReal ? mirrorSpectrum(b, x, length)
                                              : x);
  if (kind == FourierKind::ToReal)
    x.im = {};
  return x.map([&](const Tensor &part) {
    return b.map(part, [&](ArrayRef<Scalar> sum) {
      return sum[0] / llvm::product_of(lengths, 1.0);
    });
  });
}
