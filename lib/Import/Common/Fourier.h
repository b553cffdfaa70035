//===- Fourier.h - Fast Fourier transforms --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_IMPORT_COMMON_FOURIER_H
#define PARALLELDEVICE_LIB_IMPORT_COMMON_FOURIER_H

#include "Common/Encoding.h"

namespace mlir::pdev::frontend {

enum class FourierKind { Forward, Inverse, FromReal, ToReal };

/// Keeps the products of two positions from overflowing.
inline constexpr int64_t maxFourierLength = int64_t{1} << 30;

/// Over the last dimensions, whose static sizes are `lengths`. In the spectrum
/// of a real signal, the very last is `length / 2 + 1`.
Parts transformFourier(TensorBuilder &b, Parts x, FourierKind kind,
                       ArrayRef<int64_t> lengths);

} // namespace mlir::pdev::frontend

#endif // PARALLELDEVICE_LIB_IMPORT_COMMON_FOURIER_H
