//===- MicrobatchBuilder.h - The ops of one microbatch --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_TRANSFORMS_PIPELINING_MICROBATCHBUILDER_H
#define PARALLELDEVICE_LIB_TRANSFORMS_PIPELINING_MICROBATCHBUILDER_H

#include "Pipelining/BatchAnalysis.h"

namespace mlir::pdev::pipelining {

/// Builds the body of a loop over microbatches of one size. Each op's own
/// sharding rule builds its piece, with the loop's index as the coordinate.
class MicrobatchBuilder {
public:
  /// `grid` has one axis, of the microbatches, and `first` is one of this size.
  MicrobatchBuilder(const BatchAnalysis &analysis, const sharding::Grid &grid,
                    Block *body, int64_t first);

  /// Adds the part of `op` that a microbatch computes.
  void add(Operation *op);

  /// What a microbatch has of a value that is in the loop.
  Value getLocal(Value value) const { return locals.at(value); }

  /// `whole`, with this microbatch's rows of `value`.
  Value insertRows(Value value, Value whole);

  /// `total` combined with `term`, at the builder's place.
  static Value combine(sharding::PieceBuilder &b, Value total, Value term,
                       Reduction reduction);
  /// A tensor of the neutral element.
  static Value createNeutral(sharding::PieceBuilder &b, Type type,
                             Reduction reduction);

  sharding::PieceBuilder b;

private:
  struct Slice {
    SmallVector<OpFoldResult> offsets, sizes, strides;
  };
  struct Known {
    Cut cut;
    Value piece;
  };

  sharding::Layout getLayout(Value value, std::optional<Cut> cut) const;
  Type getLocalType(Value value) const;
  Slice getSlice(Value whole, Cut cut);
  /// A piece of any value, or without a cut all of it, or its term.
  Value get(Value value, std::optional<Cut> cut);
  Value cutControlFlow(OpResult result, Cut cut);
  Value createPiece(Value value, Cut cut);
  SmallVector<Value> buildPiece(Operation *op, const sharding::FactorRule &rule,
                                Cut factor);
  void addControlFlow(Operation *op);
  void addCopy(Operation *op);

  const BatchAnalysis *analysis;
  Block *body;
  DenseMap<Value, Value> locals;
  /// Of the values that are not rows.
  DenseMap<Value, SmallVector<Known, 1>> pieces;
  /// For each block of control flow that is being copied.
  DenseMap<Block *, Block *> blocks;
  DenseSet<Operation *> copiedInPieces;
  unsigned depth = 0;
};

} // namespace mlir::pdev::pipelining

#endif // PARALLELDEVICE_LIB_TRANSFORMS_PIPELINING_MICROBATCHBUILDER_H
