//===- LoopNest.h - A linalg op as loops over strided memory --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_KERNELS_LOOPNEST_H
#define PARALLELDEVICE_LIB_CODEGEN_KERNELS_LOOPNEST_H

#include "Buffers/KernelOps.h"
#include "Kernels/KernelBuilder.h"
#include "ParallelDevice/Dialect/Exec/ExecOps.h"

namespace mlir::pdev {

/// Where a loop nest stands.
struct Position {
  explicit Position(SmallVector<Value> pointers)
      : pointers(std::move(pointers)) {}

  /// For each operand.
  SmallVector<Value> pointers;
  /// By dimension of the op, for the loops that the body asks about.
  llvm::SmallDenseMap<unsigned, Value> indices;
};

/// A linalg op or a fused op on buffers, with its indexing maps and layouts
/// folded into one stride per loop and operand. Transposes, broadcasts, slices
/// and convolution windows are then all the same thing.
struct LoopNest {
  struct Loop {
    /// A dynamic size counts as large.
    int64_t getSizeOrMost() const {
      return getConstantIntValue(size).value_or(INT32_MAX);
    }

    Value size;
    /// For each operand.
    SmallVector<Value> strides = {};
    /// Whether the outputs stay in place.
    bool isReduction = false;
    /// The op's dimension, if the body asks for its index.
    std::optional<unsigned> indexedDim = {};
    /// The op's dimensions that it stands for.
    SmallVector<unsigned, 2> dims = {};
  };

  /// What is in memory of the inputs, the epilogue's inputs and the outputs, in
  /// that order.
  struct Operand {
    Value pointer;
    Type elementType;
    /// Null if the body does not take it.
    BlockArgument argument;
    /// The pointer is a multiple of this many elements into its buffer.
    int64_t offsetFactor = 0;
  };

  /// A memref that the body loads from.
  struct Table {
    Value pointer;
    SmallVector<Value> strides;
  };

  /// Loops of size 1 are dropped, and neighbours that walk memory as one are
  /// merged. Fails for maps with `mod` or division, and for outputs that
  /// overlap or that differ in their reduction loops.
  static FailureOr<LoopNest> get(KernelBuilder &builder, const KernelOps &ops);

  /// The operands are the fixed inputs, those of the formulas and the output.
  /// The loops of `apart` merge with no others.
  static FailureOr<LoopNest> get(KernelBuilder &builder, exec::FusedOp op,
                                 ArrayRef<AffineMap> maps,
                                 ArrayRef<unsigned> apart);

  /// Removes the loop of the op's dimension. One that was dropped has size 1.
  Loop takeLoop(KernelBuilder &builder, SmallVectorImpl<Loop> &from,
                unsigned dim) const;

  ArrayRef<Operand> getOutputs() const {
    return ArrayRef(operands).drop_front(numInputs);
  }

  /// The operands' pointers, `at` iterations along `loop`.
  SmallVector<Value> advance(KernelBuilder &builder, ValueRange pointers,
                             const Loop &loop, Value at) const;
  SmallVector<Value> advance(KernelBuilder &builder, ValueRange pointers,
                             ArrayRef<Loop> several,
                             ValueRange positions) const;
  /// The same, with the indices.
  Position move(KernelBuilder &builder, Position from, ArrayRef<Loop> several,
                ValueRange positions) const;
  SmallVector<Value> getPointers() const;

  /// Outermost first.
  SmallVector<Loop> loops;
  SmallVector<Operand> operands;
  size_t numInputs = 0;
  DenseMap<Value, Table> tables;
  /// One of these is null.
  Block *body = nullptr;
  exec::FusedOp fused;
  /// If set, the one output is not read, and starts as this scalar.
  Value start;
  /// If set, it updates each finished element of the one output, its last
  /// argument.
  Block *epilogue = nullptr;
  /// The index 1.
  Value one;
};

/// Null for an empty one.
inline Block *getFormula(Region &formula) {
  return formula.empty() ? nullptr : &formula.front();
}

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_CODEGEN_KERNELS_LOOPNEST_H
