//===- Multiplier.h - The instruction that adds products ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_CPU_MATMUL_MULTIPLIER_H
#define PARALLELDEVICE_LIB_CODEGEN_CPU_MATMUL_MULTIPLIER_H

#include "Kernels/KernelBuilder.h"
#include "ParallelDevice/Codegen/CPU/Target.h"

namespace mlir::pdev {

/// Adds `group` neighbouring products to each lane of a sum. Floats of 16 bits
/// travel as integers, because LLVM splits vectors of them into scalars.
struct Multiplier {
  /// For operands of the sum's own type.
  static Multiplier get(Type type) { return {type, type, type}; }

  int64_t getGroup() const;
  /// The type in which elements of `type` are loaded and stored.
  static Type getBits(Type type);
  /// From the bits of `right` to those of `left`.
  Value widen(KernelBuilder &b, Value bits) const;
  /// The same, for a right side that has been widened already.
  Multiplier onWidened() const {
    return {left, left, sum, isLeftUnsigned, isRightUnsigned && left == right};
  }

  /// A group of the left side, as one scalar.
  Value loadLeft(KernelBuilder &b, Value pointer) const;
  /// `vector` holds a widened group for each lane of `sums`.
  Value multiplyAdd(KernelBuilder &b, Value scalar, Value vector, Value sums,
                    const CpuTarget &target) const;

  std::string getName() const;

  /// Both sides are multiplied as `left`. `right` is how that side is stored.
  Type left, right, sum;
  bool isLeftUnsigned = false, isRightUnsigned = false;
};

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_CODEGEN_CPU_MATMUL_MULTIPLIER_H
