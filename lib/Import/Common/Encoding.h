//===- Encoding.h - Elements that are held as integers --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Linalg and the kernels know neither complex numbers nor types below 8 bits.
// Each such element is stored as one integer, so ops that only move elements
// need not know it. Formulas decode it, and fusion removes most of that again.
// An integer of 2 or 4 bits is stored extended to 8.
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_IMPORT_COMMON_ENCODING_H
#define PARALLELDEVICE_LIB_IMPORT_COMMON_ENCODING_H

#include "Common/Number.h"
#include "Common/TensorBuilder.h"
#include "ParallelDevice/Dialect/Utils/Values.h"

namespace mlir::pdev::frontend {

/// Of a complex number's parts. Any other type is its own.
Type getPartType(Type element);
/// The type that `decode` gives: that of a part, and at least f32 or 8 bits.
Type getComputeType(Type element);
/// Whether a tensor of such elements has `Tensor::isUnsigned`.
bool isStoredUnsigned(Type element);
/// Whether the importers support such elements.
bool isSupportedElement(Type element);

Number decode(const Scalar &stored, Type element);
/// Converts `x` as `convert` does, and rounds it to the nearest even. A real
/// type takes the real part.
Scalar encode(const Number &x, Type element);
/// Rounds a float's mantissa to the nearest even with `digits` after the point.
/// It gives the bits, in which an overflow has carried into the exponent.
Scalar roundMantissa(const Scalar &x, int digits);

/// A decoded tensor. A real one has no `im.value`.
struct Parts {
  Parts map(function_ref<Tensor(const Tensor &)> apply) const {
    return {apply(re), im.value ? apply(im) : Tensor()};
  }

  Tensor re, im = {};
};

Parts decode(TensorBuilder &b, const Tensor &stored, Type element);
Tensor encode(TensorBuilder &b, const Parts &parts, Type element);
/// Applies a product of real tensors, such as a matmul, to complex ones.
Parts multiplyParts(
    TensorBuilder &b, const Parts &x, const Parts &y,
    function_ref<Tensor(const Tensor &, const Tensor &)> multiply);

Tensor createConstant(TensorBuilder &b, DenseIntOrFPElementsAttr value);
/// Between a tensor as a function's signature has it, and as it is stored.
Tensor toStorage(TensorBuilder &b, Value tensor);
Value fromStorage(TensorBuilder &b, const Tensor &stored, Type element);

} // namespace mlir::pdev::frontend

#endif // PARALLELDEVICE_LIB_IMPORT_COMMON_ENCODING_H
