//===- Philox.h - Random numbers as formulas ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_IMPORT_COMMON_PHILOX_H
#define PARALLELDEVICE_LIB_IMPORT_COMMON_PHILOX_H

#include "Common/Scalar.h"

#include <array>

namespace mlir::pdev::frontend {

/// Four 32-bit words, as one step of the generator gives them.
using Words = std::array<Scalar, 4>;

/// `x` as an unsigned integer.
Scalar toBits(const Scalar &x, unsigned width);

/// Philox 4x32 with ten rounds (Salmon et al., 2011). Any step can be computed
/// alone, so a random tensor is a formula of the position.
struct Philox {
  /// The generator whose key and stream are the first step of another.
  static Philox scramble(const Scalar &key, const Scalar &first,
                         const Scalar &second);
  Philox skip(const Scalar &steps) const;
  Words generate(const Scalar &step) const;

  /// The key, and the two halves of the counter, in 64 bits each.
  Scalar key, low, high;
};

/// The random bits for one element of the result. A step of the generator
/// serves four elements, or two of 64 bits.
class Sampler {
public:
  Sampler(const Philox &philox, const Scalar &position, Type type);

  Scalar getInteger() const;
  Scalar getUniform() const { return toUnit(getInteger(), type); }
  Scalar getNormal() const;
  Scalar getTruncatedNormal() const;
  /// In f64, from the generator's first steps.
  Scalar getGamma(const Scalar &alpha) const;

private:
  SmallVector<Scalar> getBits(const Scalar &step) const;
  static Scalar toUnit(const Scalar &bits, Type type);
  std::array<Scalar, 2> toNormals(const Scalar &first,
                                  const Scalar &second) const;

  const Philox &philox;
  Type type;
  bool isWide;
  Scalar group, lane;
};

} // namespace mlir::pdev::frontend

#endif // PARALLELDEVICE_LIB_IMPORT_COMMON_PHILOX_H
