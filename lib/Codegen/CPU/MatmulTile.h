//===- MatmulTile.h - The innermost loops of a product --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_CPU_MATMULTILE_H
#define PARALLELDEVICE_LIB_CODEGEN_CPU_MATMULTILE_H

#include "Kernels/KernelBuilder.h"
#include "ParallelDevice/Codegen/CPU/Target.h"
#include "mlir/IR/SymbolTable.h"

namespace mlir::pdev {

/// The part of C that stays in registers.
struct Tile {
  /// The fastest for a C of this size, with its narrower edge tiles.
  static Tile choose(int64_t rows, int64_t columns, Type element,
                     const CpuTarget &target);

  int64_t rows, columns;
};

/// A row of tiles of C, each of which gains the product of the same rows of A
/// with a panel of B.
struct TileRow {
  /// A pointer for each row.
  SmallVector<Value> a, c;
  Value b;
  int64_t columns;
  Value panels, panelStride;
  /// The inner sum, and how far a step of it moves A and B.
  Value depth, aStep, bStep;
  /// The same for the outer sum.
  Value taps, aTapStep, bTapStep;
  /// If `starts` holds, C is not read, and begins as `start`.
  Value starts, start;
};

/// The functions that update tiles. All products of a module share them.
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

#endif // PARALLELDEVICE_LIB_CODEGEN_CPU_MATMULTILE_H
