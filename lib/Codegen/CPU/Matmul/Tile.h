//===- Tile.h - The registers of a matmul ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_CPU_MATMUL_TILE_H
#define PARALLELDEVICE_LIB_CODEGEN_CPU_MATMUL_TILE_H

#include "CPU/Matmul/Multiplier.h"
#include "mlir/IR/SymbolTable.h"

namespace mlir::pdev {

/// The part of C that stays in registers.
struct Tile {
  /// The fastest width for a C of this many columns. It does not depend on the
  /// rows, so that programs for all batch sizes pack a weight alike.
  static int64_t chooseColumns(int64_t columns, Type sum,
                               const CpuTarget &target);
  /// The fastest height for tiles of this width, with a lower last one.
  static int64_t chooseRows(int64_t rows, int64_t tileColumns, Type sum,
                            const CpuTarget &target);

  int64_t rows, columns;
};

/// A row of tiles of C, each of which gains the product of the same rows of A
/// with a panel of B.
struct TileRow {
  Multiplier multiplier;
  /// A pointer for each row.
  SmallVector<Value> a;
  Value b, c, cStride;
  int64_t columns;
  Value panels, panelStride;
  /// The inner sum in groups, and how far a step of it moves A and B.
  Value depth, aStep, bStep;
  /// The same for the outer sum.
  Value taps, aTapStep, bTapStep;
  /// If it holds, C is not read, and begins as zero.
  Value starts;
  /// Unless it is null, the address from which the first panel prefetches. The
  /// others are bytes: between panels, and for `stepsPerPrefetch` steps.
  Value prefetch, prefetchStride, prefetchStep;

  static constexpr int64_t stepsPerPrefetch = 2;
};

/// The functions that update tiles. All matmuls of a module share them.
class TileKernels {
public:
  TileKernels(SymbolTable &symbols, const CpuTarget &target)
      : symbols(symbols), target(target) {}

  void call(KernelBuilder &builder, const TileRow &row);

private:
  SymbolTable &symbols;
  const CpuTarget &target;
};

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_CODEGEN_CPU_MATMUL_TILE_H
