//===- Target.h - The CPU to generate code for ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_CODEGEN_CPU_TARGET_H
#define PARALLELDEVICE_CODEGEN_CPU_TARGET_H

#include "mlir/IR/Location.h"
#include "mlir/IR/Types.h"
#include "llvm/TargetParser/Triple.h"

namespace mlir::pdev {

/// Code uses the instructions of a level, not of one CPU, so that the runtime
/// can tell whether a host runs it.
struct CpuTarget {
  llvm::Triple triple;
  /// As in pd::pdx::Code.
  std::string level;
  /// The CPU that instructions are scheduled for.
  std::string tuning;
  /// The width of the hardware's vectors.
  int64_t nativeVectorBits = 128;
  /// The width that loops and tiles are built for.
  int64_t vectorBits = 128;
  int64_t numVectorRegisters = 16;
  bool hasFma = false;
  /// Features beyond the level. Code names only those that it uses.
  bool hasAvx512Vnni = false, hasAvxVnni = false, hasAvx512Bf16 = false;
  /// Whether contractions add the products of four bytes, or of two bf16, in
  /// one step.
  bool dotsBytes = false, dotsBf16 = false;
  /// The data caches of one core: the host's, or else the smallest that come
  /// with the level.
  int64_t l1Bytes = 32 << 10, l2Bytes = 256 << 10;

  int64_t getLanes(Type element) const {
    return vectorBits / element.getIntOrFloatBitWidth();
  }

  /// `name` is a level or a CPU that LLVM knows, or empty for the host.
  /// Features follow it, as in `+avx512vnni`. With the suffix `:dots`,
  /// contractions are built for dot products that the CPU lacks, and emulate
  /// them. The suffixes `:256`, `:l1=32K` and `:l2=1M` override the vector
  /// width and the caches.
  static FailureOr<CpuTarget> get(StringRef name, MLIRContext *context);
};

} // namespace mlir::pdev

#endif // PARALLELDEVICE_CODEGEN_CPU_TARGET_H
