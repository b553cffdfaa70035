//===- RowGroup.h - Kernels that share their rows -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_BUFFERS_ROWGROUP_H
#define PARALLELDEVICE_LIB_CODEGEN_BUFFERS_ROWGROUP_H

#include "Buffers/KernelOps.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::pdev {

/// A kernel, and how it moves through its buffers along its outermost parallel
/// loop.
struct RowKernel {
  struct Access {
    OpOperand *use;
    Value root;
    bool isWrite;
    /// The dimension that the loop walks, if any.
    std::optional<unsigned> dim;
    /// Whether each part of the loop keeps to the same part of the root's
    /// memory.
    bool isProportional;
  };

  /// Nothing if the kernel might touch buffers that it does not name.
  static std::optional<RowKernel> get(const KernelOps &ops);
  /// The loop of one of the ops.
  static std::optional<unsigned> findLoop(Operation *op);

  KernelOps ops;
  SmallVector<Access> accesses = {};
  /// The size of the loop; 1 if it cannot be cut.
  int64_t rows = 1;
  /// A contraction reads its right side again for each tile, so its tiles must
  /// be this few.
  std::optional<int64_t> maxTiles = {};
};

/// Kernels that can run tile by tile, because a tile of each needs only that
/// tile of the others.
class RowGroup {
public:
  /// Adds a kernel that comes before the members, if it fits.
  bool tryAdd(const RowKernel &kernel);
  /// Whether it writes a buffer that a member uses.
  bool isFedBy(const RowKernel &kernel) const;

  /// The largest buffer that one member writes and another uses.
  int64_t getSharedBytes() const { return sharedBytes; }
  /// Whether a tile of its own can stand in for all of `root`.
  bool isLocal(Value root) const;
  /// The size of all such buffers, when whole.
  int64_t getLocalBytes() const;

  /// From the last to the first.
  SmallVector<const RowKernel *> members;
  /// The most equal parts that the loops of all members can be cut into.
  int64_t steps = 0;
  std::optional<int64_t> maxTiles;

private:
  llvm::MapVector<Value, SmallVector<const RowKernel::Access *>> accesses;
  int64_t sharedBytes = 0;
};

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_CODEGEN_BUFFERS_ROWGROUP_H
