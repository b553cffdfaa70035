//===- Reshard.cpp - From one layout to another ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Sharding/Reshard.h"

#include "Sharding/Rules/Shared.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::sharding;

static SmallVector<size_t> findChangedDims(const Layout &from,
                                           const Layout &to) {
  return llvm::filter_to_vector(llvm::seq(from.dims.size()), [&](size_t dim) {
    return from.dims[dim] != to.dims[dim];
  });
}

static ArrayRef<Axis> getExtraAxes(const Split &fine, const Split &coarse) {
  return ArrayRef(fine.axes).drop_front(coarse.axes.size());
}

namespace {
class Route {
public:
  Route(const Grid &grid, Type type, Layout from, const Layout &to)
      : grid(grid), type(type), shape(getShape(type)), at(std::move(from)),
        to(to) {}

  SmallVector<Step, 2> find() &&;

private:
  void add(ReshardStep kind, const Layout &next, double bytes) {
    steps.push_back({kind, next, bytes});
    at = next;
  }
  double getBytes(const Layout &layout) const {
    return grid.getBytes(type, layout);
  }
  /// The share of a value that a device does not hold.
  double getRemoteShare(ArrayRef<Axis> axes) const {
    return 1 - 1 / static_cast<double>(grid.getCount(axes));
  }
  /// Whether a collective, which knows neither blocks nor nested axes, cuts a
  /// piece in this way.
  bool isPlainCut(const Split &fine, const Split &coarse, int64_t size) const {
    return grid.refines(fine, coarse, size) && fine.block == 1 &&
           (getExtraAxes(fine, coarse).size() == 1 || grid.isEven(fine, size));
  }

  void slice();
  bool reduceScatter();
  void move();

  const Grid &grid;
  Type type;
  ArrayRef<int64_t> shape;
  Layout at;
  const Layout &to;
  SmallVector<Step, 2> steps;
};
} // namespace

/// Never along a partial axis, where each device needs all of its term.
void Route::slice() {
  Layout next = at;
  AxisSet used = at.getSplitAxes() | at.partial;
  for (auto [split, goal, size] : llvm::zip_equal(next.dims, to.dims, shape))
    grid.extend(split, goal, size, used);
  if (next != at)
    add(ReshardStep::Slice, next, 0);
}

bool Route::reduceScatter() {
  for (auto [dim, size] : llvm::enumerate(shape)) {
    Layout next = at;
    Split &split = next.dims[dim];
    AxisSet used = ~at.partial;
    if (!grid.extend(split, to.dims[dim], size, used) || split.block != 1)
      continue;
    if (!isPlainCut(split, at.dims[dim], size))
      split.axes.truncate(at.dims[dim].axes.size() + 1);
    next.setPartial(at.partial & ~toSet(split.axes), at.reduction);
    add(ReshardStep::ReduceScatter, next,
        getBytes(at) * getRemoteShare(getExtraAxes(split, at.dims[dim])));
    return true;
  }
  return false;
}

void Route::move() {
  SmallVector<size_t> dims = findChangedDims(at, to);
  auto isGathered = [&](size_t dim) {
    return grid.refines(at.dims[dim], to.dims[dim], shape[dim]);
  };
  if (llvm::all_of(dims, isGathered)) {
    for (size_t dim : dims) {
      Layout next = at;
      next.dims[dim] = to.dims[dim];
      add(ReshardStep::AllGather, next, getBytes(next) - getBytes(at));
    }
    return;
  }
  if (dims.size() == 2) {
    size_t joined = dims[isGathered(dims[0]) ? 0 : 1],
           cut = dims[0] + dims[1] - joined;
    if (isGathered(joined) &&
        isPlainCut(to.dims[cut], at.dims[cut], shape[cut])) {
      ArrayRef<Axis> axes = getExtraAxes(to.dims[cut], at.dims[cut]);
      if (axes == getExtraAxes(at.dims[joined], to.dims[joined]))
        return add(ReshardStep::AllToAll, to,
                   getBytes(to) * getRemoteShare(axes));
    }
  }
  bool keepsPieces = llvm::all_of(dims, [&](size_t dim) {
    return grid.getCount(at.dims[dim].axes) ==
               grid.getCount(to.dims[dim].axes) &&
           grid.isEven(at.dims[dim], shape[dim]) &&
           grid.isEven(to.dims[dim], shape[dim]);
  });
  add(keepsPieces ? ReshardStep::Permute : ReshardStep::Fetch, to,
      getBytes(to));
}

SmallVector<Step, 2> Route::find() && {
  do
    slice();
  while (reduceScatter());
  if (AxisSet axes = at.partial & ~to.partial) {
    Layout next = at;
    next.setPartial(to.partial, at.reduction);
    add(ReshardStep::AllReduce, next,
        2 * getBytes(at) * getRemoteShare(toList(axes)));
    slice();
  }
  move();
  return std::move(steps);
}

SmallVector<Step, 2> sharding::planReshard(const Grid &grid, Type type,
                                           const Layout &from,
                                           const Layout &to) {
  if (from == to)
    return {};
  Layout kept = to;
  kept.setPartial(from.reduction == to.reduction ? from.partial & to.partial
                                                 : 0,
                  to.reduction);
  SmallVector<Step, 2> steps = Route(grid, type, from, kept).find();
  if (kept != to)
    steps.push_back({ReshardStep::KeepFirst, to, 0});
  return steps;
}

/// For each rank of a group over `axes`, the nearest rank that holds its new
/// piece.
static SmallVector<int64_t> findSources(const Grid &grid, ArrayRef<Axis> axes,
                                        const Layout &from, const Layout &to) {
  SmallVector<size_t> dims = findChangedDims(from, to);
  SmallVector<int64_t> sources, coordinates(grid.getNumAxes());
  auto getRank = [&](ArrayRef<Axis> over,
                     function_ref<int64_t(Axis)> getCoordinate) {
    int64_t rank = 0;
    for (Axis axis : over)
      rank = rank * grid.getCount(axis) + getCoordinate(axis);
    return rank;
  };
  for (int64_t rank : llvm::seq(grid.getCount(axes))) {
    auto getOwn = [&, position = grid.getPosition(axes, rank)](Axis axis) {
      return grid.getCoordinate(axis, position);
    };
    for (Axis axis : axes)
      coordinates[axis] = getOwn(axis);
    for (size_t dim : dims) {
      int64_t holder = grid.getPosition(from.dims[dim].axes,
                                        getRank(to.dims[dim].axes, getOwn));
      for (Axis axis : from.dims[dim].axes)
        coordinates[axis] = grid.getCoordinate(axis, holder);
    }
    sources.push_back(
        getRank(axes, [&](Axis axis) { return coordinates[axis]; }));
  }
  return sources;
}

static Value fetchPiece(PieceBuilder &b, const Piece &piece, const Layout &to) {
  ArrayRef<int64_t> shape = getShape(piece.type);
  SmallVector<std::optional<Span>> box(shape.size());
  AxisSet shared = 0;
  for (size_t dim : findChangedDims(piece.layout, to)) {
    box[dim] = b.getSpan(to.dims[dim], shape[dim]);
    const Split &held = piece.layout.dims[dim];
    for (size_t count = 1; count <= held.axes.size(); ++count)
      if (Split major = b.grid.normalize(
              {Axes(ArrayRef(held.axes).take_front(count)), held.block},
              shape[dim]);
          b.grid.refines(to.dims[dim], major, shape[dim]))
        shared |= toSet(major.axes);
  }
  return b.fetch(piece, box, /*dest=*/{}, shared);
}

Value sharding::keepOnFirst(PieceBuilder &b, Value local, AxisSet axes,
                            Reduction reduction) {
  TypedAttr neutral = getNeutral(b, reduction, getElementTypeOrSelf(local));
  bool isIdempotent =
      reduction != Reduction::Sum && reduction != Reduction::Prod;
  TypedAttr filler = getFiller(local);
  if (isIdempotent || filler == neutral ||
      (reduction == Reduction::Sum &&
       filler == b.getZeroAttr(neutral.getType())))
    return local;
  Value isFirst = arith::CmpIOp::create(b, arith::CmpIPredicate::eq,
                                        b.getRank(toList(axes)), b.index(0));
  return mapElements(b, local, neutral.getType(), [&](Value x) {
    return arith::SelectOp::create(b, isFirst, x,
                                   arith::ConstantOp::create(b, neutral));
  });
}

Value sharding::buildStep(PieceBuilder &b, const Piece &piece, ReshardStep kind,
                          const Layout &to) {
  const Layout &from = piece.layout;
  Type type = b.getLocalType({{}, piece.type, to});
  SmallVector<size_t> dims = findChangedDims(from, to);
  auto getNames = [&](const Layout &fine, const Layout &coarse, size_t dim) {
    return b.grid.getNames(getExtraAxes(fine.dims[dim], coarse.dims[dim]));
  };
  switch (kind) {
  case ReshardStep::Slice:
  case ReshardStep::Fetch:
    return fetchPiece(b, piece, to);
  case ReshardStep::KeepFirst:
    return keepOnFirst(b, piece.local, to.partial & ~from.partial,
                       to.reduction);
  case ReshardStep::AllReduce:
    return b.explain(AllReduceOp::create(
        b, piece.local, from.reduction,
        b.grid.getNames(toList(from.partial & ~to.partial)), nullptr));
  case ReshardStep::ReduceScatter:
    return b.explain(
        ReduceScatterOp::create(b, type, piece.local, from.reduction, dims[0],
                                getNames(to, from, dims[0]), nullptr));
  case ReshardStep::AllGather:
    return b.explain(AllGatherOp::create(b, type, piece.local, dims[0],
                                         getNames(from, to, dims[0]), nullptr));
  case ReshardStep::AllToAll:
    if (to.dims[dims[0]].axes.size() < from.dims[dims[0]].axes.size())
      std::swap(dims[0], dims[1]);
    return b.explain(AllToAllOp::create(b, type, piece.local, dims[0], dims[1],
                                        getNames(to, from, dims[0]), nullptr));
  case ReshardStep::Permute: {
    AxisSet changed = 0;
    for (size_t dim : dims)
      changed |= toSet(from.dims[dim].axes) | toSet(to.dims[dim].axes);
    Axes axes = toList(changed);
    return b.explain(PermuteOp::create(b, piece.local,
                                       findSources(b.grid, axes, from, to),
                                       b.grid.getNames(axes), nullptr));
  }
  }
  llvm_unreachable("unknown step");
}
