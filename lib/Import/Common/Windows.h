//===- Windows.h - Sliding windows ----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_IMPORT_COMMON_WINDOWS_H
#define PARALLELDEVICE_LIB_IMPORT_COMMON_WINDOWS_H

#include "Common/TensorBuilder.h"

namespace mlir::pdev::frontend {

/// How a window slides along one dimension.
struct Window {

  bool isPadded() const { return !isZeroInteger(low) || !isZeroInteger(high); }
  /// Whether each element is its own window.
  bool isTrivial() const { return size == 1 && stride == 1 && !isPadded(); }

  /// Only the forward convolutions can have a dynamic size.
  int64_t size, stride, dilation;
  /// The distance that one window covers.
  OpFoldResult span;
  /// The size of the dimension, its padding, and the number of windows.
  OpFoldResult extent, low, high, count;
};

/// One for each dimension of a tensor, also those that nothing slides along.
using Windows = SmallVector<Window, 5>;

Sizes getCounts(ArrayRef<Window> windows);

Tensor padWindows(TensorBuilder &b, const Tensor &input,
                  ArrayRef<Window> windows, const Scalar &filler);

/// A tensor, and its index along each dimension in terms of the loops.
struct AffineAccess {
  Tensor tensor;
  SmallVector<AffineExpr> indices;
};

/// Like `generate`, with inner loops of the sizes `taps` that update each
/// element. It starts as `initial`, and is the formula's last argument.
Tensor accumulate(TensorBuilder &b, ArrayRef<OpFoldResult> sizes,
                  ArrayRef<int64_t> taps, ArrayRef<AffineAccess> inputs,
                  const Scalar &initial, TensorBuilder::Formula formula);

/// The same for several results at once.
SmallVector<Tensor>
accumulateAll(TensorBuilder &b, ArrayRef<OpFoldResult> sizes,
              ArrayRef<int64_t> taps, ArrayRef<AffineAccess> inputs,
              ArrayRef<Scalar> initial,
              function_ref<SmallVector<Scalar>(ArrayRef<Scalar>)> formula);

/// How `reduceWindows` reads a padded tensor, and the sizes of its inner loops.
std::pair<SmallVector<AffineExpr>, SmallVector<int64_t>>
getWindowLoops(TensorBuilder &b, ArrayRef<Window> windows);

/// Combines the elements of each window of a padded tensor. The formula gets an
/// element, that of each of `perWindow`, and the result so far. There is an
/// inner loop for each window that has several elements.
Tensor reduceWindows(TensorBuilder &b, const Tensor &padded,
                     ArrayRef<Window> windows, ArrayRef<Tensor> perWindow,
                     const Scalar &initial, TensorBuilder::Formula formula);
Tensor sumWindows(TensorBuilder &b, const Tensor &input,
                  ArrayRef<Window> windows);

/// Sends values back from each window to its elements. The formula gets the
/// window's element of each of `perWindow`, and the receiver's row-major place
/// in the window as an i32.
Tensor spreadWindows(TensorBuilder &b, ArrayRef<Window> windows,
                     ArrayRef<Tensor> perWindow,
                     TensorBuilder::Formula formula);

} // namespace mlir::pdev::frontend

#endif // PARALLELDEVICE_LIB_IMPORT_COMMON_WINDOWS_H
