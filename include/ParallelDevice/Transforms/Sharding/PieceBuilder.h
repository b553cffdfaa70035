//===- PieceBuilder.h - Builds what one device runs -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_TRANSFORMS_SHARDING_PIECEBUILDER_H
#define PARALLELDEVICE_TRANSFORMS_SHARDING_PIECEBUILDER_H

#include "ParallelDevice/Transforms/Sharding/Layout.h"
#include "mlir/IR/IRMapping.h"

#include <map>

namespace mlir::pdev::sharding {

/// An index that may differ between devices. Its operators fold.
struct Index {
  operator Value() const { return value; }
  operator OpFoldResult() const;

  Index operator+(Index other) const;
  Index operator-(Index other) const;
  Index operator+(int64_t other) const { return *this + like(other); }
  Index operator-(int64_t other) const { return *this + -other; }
  Index operator*(Index other) const;
  Index operator*(int64_t other) const { return *this * like(other); }
  /// Rounds down.
  Index operator/(int64_t other) const;
  Index min(Index other) const;
  Index max(Index other) const;
  Index clamp(int64_t most) const { return max(like(0)).min(like(most)); }
  Index like(int64_t constant) const;

  ImplicitLocOpBuilder *builder;
  Value value;
};

/// A range of one dimension of a whole tensor.
struct Span {
  Index start;
  int64_t size;
};

/// A device's part of a tensor.
struct Piece {
  bool isSplit(int64_t dim) const { return !layout.dims[dim].isWhole(); }

  /// Null for a result that is still to be built.
  Value local;
  /// Of the whole tensor.
  Type type;
  Layout layout;
};

/// Builds one body of a `pdev.replicate`. The devices that share it have pieces
/// of the same sizes, so sizes are numbers here, and offsets are values.
class PieceBuilder : public ImplicitLocOpBuilder {
public:
  /// `position` is that of any of those devices.
  PieceBuilder(const Grid &grid, Block *body, int64_t position, Location loc);

  Index index(OpFoldResult value);
  Index index(int64_t value) { return index(getIndexAttr(value)); }
  /// For an axis that is not of devices. It comes before any other use.
  void setCoordinate(Axis axis, Value value) { coordinates[axis] = value; }

  /// The device's rank in its group over `axes`.
  Index getRank(ArrayRef<Axis> axes);
  Span getSpan(const Split &split, int64_t size);
  Span getSpan(const Piece &piece, int64_t dim) {
    return getSpan(piece.layout.dims[dim], getShape(piece.type)[dim]);
  }
  Type getLocalType(const Piece &piece) const;

  /// The piece of a value of the function that is being partitioned.
  Piece get(Value value) const;
  /// The same, unless `replace` has given this use another.
  Piece get(OpOperand &use) const;
  void replace(OpOperand &use, Value local) { replacements[&use] = local; }
  void forgetReplacements() { replacements.clear(); }
  /// The same op, with pieces for operands and results.
  Operation *cloneOnPieces(Operation *op);

  /// A box of the whole tensor, from whichever devices hold it. A dimension
  /// without a span stays as it is in the piece. The box may only reach outside
  /// the tensor if `dest` has the elements for that. Nothing crosses the
  /// `shared` axes, along which a device's own part holds it.
  Value fetch(const Piece &piece, ArrayRef<std::optional<Span>> box,
              Value dest = {}, AxisSet shared = 0);
  /// A tensor for `fetch` to fill, whose elements start as `filler` if there is
  /// one.
  Value createBox(const Piece &piece, ArrayRef<std::optional<Span>> box,
                  Value filler = {});

  /// Records in the report why a collective exists.
  Value explain(Operation *collective) const;

  /// A fetch, which may yet turn out to need no other device.
  struct Fetch {
    FetchOp op;
    ArrayRef<int64_t> wholeShape;
    bool isInside;
  };
  /// Replaces one that needs none by slices.
  Value fetchLocally(FetchOp op, bool isInside);

  const Grid &grid;
  /// From the values and ops of the function to their pieces.
  IRMapping pieces;
  /// If set, it replaces the layouts in the function's attributes.
  std::optional<DenseMap<Value, Layout>> layouts;
  StringAttr cause;
  SmallVector<Fetch> fetches;

private:
  Index getCoordinate(Axis axis);

  int64_t position;
  /// At the start of the body, where offsets are computed once.
  ImplicitLocOpBuilder prologue;
  Value zero;
  SmallVector<Value> coordinates;
  /// By size, block and axes.
  std::map<std::tuple<int64_t, int64_t, Axes>, Value> offsets;
  DenseMap<OpOperand *, Value> replacements;
};

} // namespace mlir::pdev::sharding

#endif // PARALLELDEVICE_TRANSFORMS_SHARDING_PIECEBUILDER_H
