//===- Resampling.h - The weights by which images are resized -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_IMPORT_TENSORFLOW_RESAMPLING_H
#define PARALLELDEVICE_LIB_IMPORT_TENSORFLOW_RESAMPLING_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"

namespace mlir::pdev::tf {

struct Tap {
  int64_t index;
  float weight;
};

/// The elements of a dimension whose weighted sum is one element of the result.
using Taps = llvm::SmallVector<Tap, 4>;

/// How the elements of a dimension line up with those that it is resized to.
struct Grid {
  float getScale() const;
  /// Where an element of the result lies in the source.
  float locate(int64_t position) const;
  int64_t clamp(float index) const;

  int64_t from, to;
  bool alignsCorners, hasHalfPixelCenters;
};

Taps sampleNearest(const Grid &grid, int64_t position);
Taps sampleLinear(const Grid &grid, int64_t position);
Taps sampleCubic(const Grid &grid, int64_t position);
Taps sampleArea(const Grid &grid, int64_t position);

/// A kernel of ScaleAndTranslate.
struct SamplingKernel {
  llvm::StringRef name;
  float radius;
  float (*weigh)(float distance);
};

/// The default comes first.
llvm::ArrayRef<SamplingKernel> getSamplingKernels();

struct Transform {
  float scale, translation;
  bool antialiases;
};

Taps sampleKernel(const SamplingKernel &kernel, const Transform &transform,
                  int64_t from, int64_t position);

} // namespace mlir::pdev::tf

#endif // PARALLELDEVICE_LIB_IMPORT_TENSORFLOW_RESAMPLING_H
