//===- Structured.cpp - The rules of gathers, scans and sorts -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Utils/Values.h"
#include "Sharding/Graph.h"
#include "Sharding/Rules/Shared.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::sharding;

using Predicate = arith::CmpIPredicate;

static Index toIndex(PieceBuilder &b, Value integer) {
  return b.index(b.createOrFold<arith::IndexCastOp>(b.getIndexType(), integer));
}

static Value fromIndex(PieceBuilder &b, Type type, Value index) {
  return b.createOrFold<arith::IndexCastOp>(type, index);
}

static Index getPosition(PieceBuilder &b, int64_t loop) {
  return b.index(linalg::IndexOp::create(b, loop).getResult());
}

static Value createEmpty(PieceBuilder &b, Value like) {
  return tensor::EmptyOp::create(b, getSizes(b, like),
                                 getElementTypeOrSelf(like));
}

/// A rule runs for each class of devices, and must warn only once.
static bool isInFirstBody(PieceBuilder &b) {
  Region *body = b.getBlock()->getParent();
  while (!isa<ReplicateOp>(body->getParentOp()))
    body = body->getParentRegion();
  return body->getRegionNumber() == 0;
}

/// Constant indices that sweep along the axis, as those of a resize do, clamped
/// into it. Empty for any others.
static SmallVector<int64_t> getSweep(GatherOp op) {
  constexpr int64_t maxStride = 16;
  int64_t size = op.getSource().getType().getDimSize(op.getAxis());
  DenseIntElementsAttr constant;
  if (op.getBatch() > 0 || size < 1 ||
      !matchPattern(op.getIndices(), m_Constant(&constant)) ||
      constant.isSplat() || constant.empty() ||
      size > maxStride * constant.size())
    return {};
  auto indices = llvm::map_to_vector(constant, [&](const APInt &index) {
    return std::clamp<int64_t>(index.getSExtValue(), 0, size - 1);
  });
  size_t width = indices.size() / constant.getType().getDimSize(0);
  for (size_t first = width; first < indices.size(); first += width)
    if (indices[first] < indices[first - width])
      return {};
  return indices;
}

/// A range that holds what this device's rows of a sweep pick.
static Span getSweptRange(PieceBuilder &b, GatherOp op,
                          ArrayRef<int64_t> sweep) {
  Piece indices = b.get(op.getIndices());
  const Split &split = indices.layout.dims.front();
  int64_t rows = getShape(indices.type).front(),
          width = std::ssize(sweep) / rows, size = 1;
  SmallVector<int64_t> starts;
  for (int64_t rank : llvm::seq(b.grid.getCount(split.axes))) {
    pd::Interval piece =
        b.grid.getInterval(split, rows, b.grid.getPosition(split.axes, rank));
    auto [least, most] = std::ranges::minmax(
        piece.size ? sweep.slice(piece.offset * width, piece.size * width)
                   : sweep.take_back());
    starts.push_back(least);
    size = std::max(size, most - least + 1);
  }
  for (int64_t &start : starts)
    start = std::min(start,
                     op.getSource().getType().getDimSize(op.getAxis()) - size);
  Value table = arith::ConstantOp::create(b, b.getIndexTensorAttr(starts));
  return {b.index(b.createOrFold<tensor::ExtractOp>(
              table, b.getRank(split.axes).value)),
          size};
}

namespace {
/// For a sweep, each device fetches the range that its indices cover.
/// Otherwise, along a split axis, each device picks the slices that it holds,
/// and the others' are zeros.
struct GatherRule {
  static void declare(GatherOp op, FactorRule &rule) {
    auto axis = static_cast<int64_t>(op.getAxis()),
         batch = static_cast<int64_t>(op.getBatch());
    DimRules source = rule.addFactors(op.getSource().getType().getRank()),
             indices(source.begin(), source.begin() + batch);
    llvm::append_range(
        indices, rule.addFactors(op.getIndices().getType().getRank() - batch));
    rule[source[axis]] = {
        .isReduced = true,
        .isWhole =
            !op.getType().getElementType().isSignlessIntOrIndexOrFloat()};
    rule[op.getSourceMutable()].dims = source;
    if (!getSweep(op).empty())
      rule[op.getSourceMutable()].dims[axis] = indices.front().shifted();
    rule[op.getIndicesMutable()].dims = indices;
    rule[op.getResult()].dims =
        GatherOp::arrangeDims<DimRule>(source, indices, axis, batch);
  }

  static Values build(GatherOp op, PieceBuilder &b) {
    auto axis = static_cast<int64_t>(op.getAxis()),
         batch = static_cast<int64_t>(op.getBatch());
    Piece source = b.get(op.getSource());
    if (!source.isSplit(axis))
      return b.cloneOnPieces(op)->getResults();
    SmallVector<int64_t> sweep = getSweep(op);
    Span own =
        sweep.empty() ? b.getSpan(source, axis) : getSweptRange(b, op, sweep);
    // An index is clamped into the whole axis, and not into this piece.
    Value indices = mapElements(
        b, b.get(op.getIndices()).local, b.getI64Type(), [&](Value index) {
          return fromIndex(
              b, b.getI64Type(),
              toIndex(b, index).clamp(getShape(source.type)[axis] - 1) -
                  own.start);
        });
    b.replace(op.getIndicesMutable(), indices);
    if (!sweep.empty()) {
      Box box(source.layout.dims.size());
      box[axis] = own;
      b.replace(op.getSourceMutable(), b.fetch(source, box));
      return b.cloneOnPieces(op)->getResults();
    }
    Value picked = b.cloneOnPieces(op)->getResult(0);
    Walk walk = walkAll(indices);
    for (int64_t &loop : llvm::drop_begin(walk.loops, batch))
      loop += axis - batch;
    return {
        generate(b, {walk, walkAll(picked)}, walkAll(createEmpty(b, picked)),
                 op.getType().getRank(), [&](ValueRange x) {
                   Value isOwn = arith::CmpIOp::create(
                       b, Predicate::ult, toIndex(b, x[0]), b.index(own.size));
                   return arith::SelectOp::create(
                       b, isOwn, x[1],
                       arith::ConstantOp::create(
                           b, getNeutral(b, Reduction::Sum, x[1].getType())));
                 })};
  }
};

/// Each device drops the updates that are outside its piece. Split updates give
/// partial results.
struct ScatterRule {
  static void declare(ScatterOp op, FactorRule &rule) {
    DimRules dest = rule.addFactors(op.getType().getRank()), indices;
    std::optional<Reduction> reduction = op.getReduction();
    // A collective takes booleans as unsigned, and saturates their sum.
    bool combines = reduction && (!op.getType().getElementType().isInteger(1) ||
                                  *reduction >= Reduction::UMin);
    while (std::ssize(indices) + 1 < op.getIndices().getType().getRank())
      indices.push_back(
          rule.addFactor({.isReduced = true, .isWhole = !combines}));
    if (op.getBatched())
      indices.front() = dest.front();
    indices.emplace_back();
    rule[op.getResult()].dims = rule[op.getDestMutable()].dims = dest;
    rule[op.getIndicesMutable()].dims = indices;
    rule[op.getUpdatesMutable()].dims =
        ScatterOp::arrangeDims<DimRule>(dest, indices, op.getNumCoordinates());
    rule[op.getDestMutable()].initializes = op.getResult();
    rule[op.getResult()].reduction = reduction.value_or(Reduction::Sum);
    // The coordinates are few, and each device needs all of them.
    rule[op.getIndicesMutable()].dims.back() = DimRule().shifted();
  }

  static Values build(ScatterOp op, PieceBuilder &b) {
    Piece dest = b.get(op.getDestMutable()), given = b.get(op.getIndices());
    int64_t last = op.getIndices().getType().getRank() - 1;
    Value indices = given.local;
    if (given.isSplit(last)) {
      Box box(last + 1);
      box.back() = b.getSpan(Split(), op.getNumCoordinates());
      indices = b.fetch(given, box);
    }
    auto coordinates = llvm::seq(op.getNumCoordinates());
    if (llvm::any_of(coordinates,
                     [&](int64_t dim) { return dest.isSplit(dim); })) {
      indices = mapElements(b, indices, b.getI64Type(), [&](Value index) {
        Value start = b.index(0);
        for (int64_t dim : coordinates)
          start = b.createOrFold<arith::SelectOp>(
              arith::CmpIOp::create(b, Predicate::eq, getPosition(b, last),
                                    b.index(dim)),
              b.getSpan(dest, dim).start, start);
        return fromIndex(b, b.getI64Type(), toIndex(b, index) - b.index(start));
      });
    }
    b.replace(op.getIndicesMutable(), indices);
    return b.cloneOnPieces(op)->getResults();
  }
};

/// Along a split axis, each device adds the totals of the pieces before its
/// own.
struct ScanRule {
  static void declare(ScanOp op, FactorRule &rule) {
    rule.tieAll();
    rule.factors[op.getAxis()].communicates = true;
  }

  static Values build(ScanOp op, PieceBuilder &b) {
    auto axis = static_cast<int64_t>(op.getAxis());
    Piece input = b.get(op.getInput());
    Value scanned = b.cloneOnPieces(op)->getResult(0);
    if (!input.isSplit(axis))
      return {scanned};
    Type element = op.getType().getElementType();
    Value neutral =
        arith::ConstantOp::create(b, getNeutral(b, op.getReduction(), element));
    auto combine = [&](Value x, Value y) {
      return arith::getReductionOp(getArithKind(op.getReduction(), element), b,
                                   b.getLoc(), x, y);
    };
    size_t rank = op.getType().getRank();
    Sizes sizes = getSizes(b, input.local);
    sizes.erase(sizes.begin() + axis);
    Walk lines{
        linalg::FillOp::create(
            b, neutral, tensor::EmptyOp::create(b, sizes, element).getResult())
            .getResult(0),
        walkAll(scanned).loops};
    llvm::erase(lines.loops, axis);

    Value totals = generate(b, walkAll(input.local), lines, rank,
                            [&](ValueRange x) { return combine(x[1], x[0]); });
    sizes.insert(sizes.begin() + axis, b.getIndexAttr(1));
    totals = reshape(b, totals, sizes);
    const Axes &axes = input.layout.dims[axis].axes;
    SmallVector<int64_t> shape(getShape(totals.getType()));
    shape[axis] = b.grid.getCount(axes);
    b.cause =
        b.getStringAttr("a running total needs those of the other pieces");
    totals =
        b.explain(AllGatherOp::create(b, op.getType().clone(shape), totals,
                                      axis, b.grid.getNames(axes), nullptr));

    Index own = b.getRank(axes);
    lines.tensor = generate(b, walkAll(totals), lines, rank, [&](ValueRange x) {
      Value counts = arith::CmpIOp::create(
          b, op.getReverse() ? Predicate::sgt : Predicate::slt,
          getPosition(b, axis), own);
      return combine(x[1], arith::SelectOp::create(b, counts, x[0], neutral));
    });
    return {generate(b, {lines, walkAll(scanned)},
                     walkAll(createEmpty(b, scanned)), rank,
                     [&](ValueRange x) { return combine(x[0], x[1]); })};
  }
};

struct SortRule {
  static void declare(SortOp op, FactorRule &rule) {
    rule.tieAll();
    rule.factors[op.getAxis()].isWhole = true;
  }
};

/// Along a split axis, the winners of the pieces are gathered, in order, and
/// compete again. If that moves about as much as the operand, as it does for a
/// full sort, the op needs the axis whole.
struct TopKRule {
  static int64_t countWinners(TopKOp op, const Grid &grid, const Split &split) {
    int64_t size = op.getInput().getType().getShape().back(),
            count = op.getValues().getType().getShape().back(), total = 0;
    for (int64_t rank : llvm::seq(grid.getCount(split.axes)))
      total +=
          std::min(count, grid.getInterval(split, size,
                                           grid.getPosition(split.axes, rank))
                              .size);
    return total;
  }

  /// Whether their values or their positions are over 3/4 of the operand.
  static bool areNearlyAll(TopKOp op, int64_t numWinners) {
    int64_t width = op.getInput().getType().getElementTypeBitWidth(),
            positionWidth =
                op.getPositions().getType().getElementTypeBitWidth();
    return 4 * numWinners * std::max(width, positionWidth) >
           3 * op.getInput().getType().getShape().back() * width;
  }

  static void declare(TopKOp op, FactorRule &rule) {
    rule.tieAll();
    Factor &searched = rule.factors.back();
    searched.communicates = true;
    // A rule can be printed for a function that has no mesh.
    if (MeshOp mesh = getPartitionMesh(op->getParentOfType<func::FuncOp>())) {
      Grid grid(mesh);
      searched.isWhole =
          llvm::all_of(llvm::seq(grid.getNumAxes()), [&](Axis axis) {
            return areNearlyAll(op, countWinners(op, grid, {{axis}}));
          });
    }
    for (Value result : op.getResults())
      rule[result].dims.back() = {};
  }

  static Values build(TopKOp op, PieceBuilder &b) {
    Piece input = b.get(op.getInput());
    int64_t axis = op.getInput().getType().getRank() - 1,
            count = op.getValues().getType().getShape().back();
    if (!input.isSplit(axis))
      return b.cloneOnPieces(op)->getResults();
    const Split &split = input.layout.dims[axis];
    Type positionType = op.getPositions().getType().getElementType();
    auto getType = [&](Type element, int64_t length) {
      SmallVector<int64_t> shape(getShape(input.local.getType()));
      shape.back() = length;
      return RankedTensorType::get(shape, element);
    };
    auto takeTop = [&](Value values, int64_t length) {
      return TopKOp::create(b, getType(getElementTypeOrSelf(values), length),
                            getType(positionType, length), values,
                            op.getIsUnsigned());
    };
    int64_t numWinners = countWinners(op, b.grid, split);
    // Another axis of the mesh, or fewer of them, would have left fewer.
    if (areNearlyAll(op, numWinners) && isInFirstBody(b))
      emitWarning(op.getLoc())
          << "pdev.top_k compares " << numWinners << " of "
          << getShape(input.type)[axis]
          << " elements across pieces, so in effect the operand is gathered";
    b.cause =
        b.getStringAttr("the greatest elements of each piece are compared");
    auto gather = [&](Value own) {
      return b.explain(
          AllGatherOp::create(b, getType(getElementTypeOrSelf(own), numWinners),
                              own, axis, b.grid.getNames(split.axes), nullptr));
    };

    Span own = b.getSpan(input, axis);
    TopKOp local = takeTop(input.local, std::min(count, own.size));
    Value origins = gather(
        mapElements(b, local.getPositions(), positionType, [&](Value position) {
          return fromIndex(b, positionType, toIndex(b, position) + own.start);
        }));
    TopKOp best = takeTop(gather(local.getValues()), count);
    return {best.getValues(),
            GatherOp::create(b, best.getPositions().getType(), origins,
                             best.getPositions(), axis, axis)};
  }
};
} // namespace

void sharding::registerStructuredRules(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, PdevDialect *) {
    attachRule<GatherRule, GatherOp>(context);
    attachRule<ScanRule, ScanOp>(context);
    attachRule<ScatterRule, ScatterOp>(context);
    attachRule<SortRule, SortOp>(context);
    attachRule<TopKRule, TopKOp>(context);
  });
}
