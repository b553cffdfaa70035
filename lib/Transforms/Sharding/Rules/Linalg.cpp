//===- Linalg.cpp - The rule of linalg ops --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each loop is a factor. An index that is a linear function of several loops,
// as in a window, shifts its dimension: the op fetches the range that its part
// of the loops covers. The same holds for the tensors that the body reads with
// tensor.extract.
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "ParallelDevice/Dialect/Utils/LinearIndex.h"
#include "Sharding/Rules/Shared.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/AffineExprVisitor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::sharding;

namespace {
/// One place where the op reads or writes a tensor.
struct Access {
  OpOperand *use;
  /// Null where the index is no function of the loops.
  SmallVector<AffineExpr> indices;
};
} // namespace

/// Fails unless the range that `expr` covers is static.
static std::optional<LinearIndex> getStaticIndex(AffineExpr expr,
                                                 ArrayRef<int64_t> ranges) {
  std::optional<LinearIndex> sum = LinearIndex::get(expr, ranges.size());
  if (!sum)
    return std::nullopt;
  for (auto [step, range] : llvm::zip_equal(sum->steps, ranges))
    if (step != 0 && (ShapedType::isDynamic(range) || !llvm::isInt<32>(step)))
      return std::nullopt;
  return sum;
}

/// The loop that moves `index` furthest.
static std::optional<size_t> findMainLoop(const LinearIndex &index,
                                          ArrayRef<int64_t> ranges) {
  std::optional<size_t> main;
  int64_t furthest = 0;
  for (auto [loop, step] : llvm::enumerate(index.steps)) {
    if (int64_t reach = step == 0 ? 0 : std::abs(step) * (ranges[loop] - 1);
        reach > furthest) {
      main = loop;
      furthest = reach;
    }
  }
  return main;
}

static AffineExpr getIndexExpr(Value index, Block *body, unsigned depth = 0) {
  constexpr unsigned maxDepth = 6;
  if (std::optional<int64_t> constant = getConstantIntValue(index))
    return getAffineConstantExpr(*constant, index.getContext());
  Operation *op = index.getDefiningOp();
  if (!op || op->getBlock() != body || depth == maxDepth)
    return {};
  if (auto position = dyn_cast<linalg::IndexOp>(op))
    return getAffineDimExpr(position.getDim(), op->getContext());
  if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
    return {};
  AffineExpr x = getIndexExpr(op->getOperand(0), body, depth + 1),
             y = getIndexExpr(op->getOperand(1), body, depth + 1);
  if (!x || !y)
    return {};
  return isa<arith::AddIOp>(op)   ? x + y
         : isa<arith::SubIOp>(op) ? x - y
                                  : x * y;
}

static SmallVector<Access> getAccesses(linalg::LinalgOp op) {
  SmallVector<Access> accesses;
  for (auto [use, map] :
       llvm::zip_equal(op->getOpOperands(), op.getIndexingMapsArray()))
    if (isa<RankedTensorType>(use.get().getType()))
      accesses.push_back({&use, llvm::to_vector(map.getResults())});
  for (auto read : op.getBlock()->getOps<tensor::ExtractOp>())
    if (!op->getRegion(0).isAncestor(read.getTensor().getParentRegion()))
      accesses.push_back(
          {&read.getTensorMutable(),
           llvm::map_to_vector(read.getIndices(), [&](Value index) {
             return getIndexExpr(index, op.getBlock());
           })});
  return accesses;
}

/// The loop that an index is, if it walks all of the dimension.
static std::optional<size_t> getPlainLoop(const Access &access, size_t dim,
                                          ArrayRef<int64_t> ranges) {
  auto loop = dyn_cast_or_null<AffineDimExpr>(access.indices[dim]);
  if (!loop || (isa<tensor::ExtractOp>(access.use->getOwner()) &&
                getShape(access.use->get().getType())[dim] !=
                    ranges[loop.getPosition()]))
    return std::nullopt;
  return loop.getPosition();
}

/// How the body folds values into an output, if the order does not matter.
static std::optional<Reduction> findReduction(linalg::LinalgOp op,
                                              unsigned output) {
  Value total = op.getRegionOutputArgs()[output],
        next = op.getBlock()->back().getOperand(output);
  Operation *combiner = next.getDefiningOp();
  if (!total.hasOneUse() || !next.hasOneUse() ||
      *total.user_begin() != combiner)
    return std::nullopt;
  using Found = std::optional<Reduction>;
  auto as = [](Found reduction) {
    return [=](Operation *) { return reduction; };
  };
  if (total.getType().isInteger(1))
    return llvm::TypeSwitch<Operation *, Found>(combiner)
        .Case<arith::OrIOp, arith::MaxUIOp>(as(Reduction::UMax))
        .Case<arith::AndIOp, arith::MinUIOp>(as(Reduction::UMin))
        .Default(std::nullopt);
  // These skip NaN, so no partial result is one unless the output starts as
  // one.
  auto start = dyn_cast_or_null<FloatAttr>(getFiller(op.getDpsInits()[output]));
  if (isa<arith::MaxNumFOp, arith::MinNumFOp>(combiner) &&
      (!start || start.getValue().isNaN()))
    return std::nullopt;
  return llvm::TypeSwitch<Operation *, Found>(combiner)
      .Case<arith::AddFOp, arith::AddIOp>(as(Reduction::Sum))
      .Case<arith::MulFOp, arith::MulIOp>(as(Reduction::Prod))
      .Case<arith::MaximumFOp, arith::MaxNumFOp, arith::MaxSIOp>(
          as(Reduction::Max))
      .Case<arith::MinimumFOp, arith::MinNumFOp, arith::MinSIOp>(
          as(Reduction::Min))
      .Case<arith::MaxUIOp>(as(Reduction::UMax))
      .Case<arith::MinUIOp>(as(Reduction::UMin))
      .Default(std::nullopt);
}

/// Whether the result is a sum or a difference of its inputs, each perhaps
/// transposed.
static bool isAdditive(linalg::LinalgOp op) {
  Block &body = *op.getBlock();
  Operation &first = body.front();
  if (op->getNumResults() != 1 || body.getOperations().size() > 2 ||
      !op.getRegionOutputArgs()[0].use_empty() ||
      !llvm::all_of(op.getIndexingMapsArray(),
                    [](AffineMap map) { return map.isPermutation(); }) ||
      !llvm::all_of(op->getOperandTypes(), llvm::IsaPred<RankedTensorType>))
    return false;
  return isa<arith::AddFOp, arith::SubFOp, arith::NegFOp, linalg::YieldOp>(
             first) &&
         (&first == &body.back() || first.hasOneUse()) &&
         llvm::all_of(first.getOperands(), [&](Value x) {
           return llvm::is_contained(body.getArguments(), x);
         });
}

static void declareOutputs(linalg::LinalgOp op, FactorRule &rule,
                           ArrayRef<DimRule> loops) {
  for (auto [output, init, result] :
       llvm::enumerate(op.getDpsInitsMutable(), op->getResults())) {
    AffineMap map = op.getMatchingIndexingMap(&init);
    std::optional<Reduction> reduction = findReduction(op, output);
    for (auto [loop, dim] : llvm::enumerate(loops)) {
      bool isReduced =
          op.getIteratorTypesArray()[loop] == utils::IteratorType::reduction;
      rule[dim].isReduced = isReduced;
      rule[dim].isWhole |=
          !map.isProjectedPermutation(/*allowZeroInResults=*/true) ||
          map.isFunctionOfDim(loop) == isReduced || (isReduced && !reduction);
    }
    for (DimRule &dim : rule[init].dims)
      if (dim.isShifted)
        dim = {};
    rule[init].initializes = op.getNumReductionLoops() > 0 ? result : nullptr;
    rule[result].dims = rule[init].dims;
    rule[result].reduction = reduction.value_or(Reduction::Sum);
  }
}

/// The range of an index over a device's part of the loops, and its least value
/// if they started at 0.
static std::pair<Span, int64_t>
getRange(PieceBuilder &b, const LinearIndex &index, ArrayRef<Span> loops) {
  int64_t least = index.constant, size = 1;
  Index start = b.index(0);
  bool isEmpty = false;
  for (auto [step, loop] : llvm::zip_equal(index.steps, loops)) {
    if (step == 0)
      continue;
    start = start + loop.start * step;
    least += std::min<int64_t>(step, 0) * (loop.size - 1);
    size += std::abs(step) * (loop.size - 1);
    isEmpty |= loop.size == 0;
  }
  return {{start + least, isEmpty ? 0 : size}, least};
}

namespace {
struct LinalgRule {
  static void declare(linalg::LinalgOp op, FactorRule &rule) {
    if (!op.hasPureTensorSemantics())
      return;
    SmallVector<int64_t> ranges = op.getStaticLoopRanges();
    DimRules loops = rule.addFactors(ranges.size());
    for (const Access &access : getAccesses(op)) {
      for (auto [dim, index, own] :
           llvm::enumerate(access.indices, rule[*access.use].dims)) {
        if (std::optional<size_t> loop = getPlainLoop(access, dim, ranges)) {
          own = loops[*loop];
        } else if (std::optional<LinearIndex> linear =
                       getStaticIndex(index, ranges)) {
          std::optional<size_t> main = findMainLoop(*linear, ranges);
          own = (main ? loops[*main] : DimRule()).shifted();
        } else if (access.use->getOwner() == op) {
          for (auto [loop, factor] : llvm::enumerate(loops))
            rule[factor].isWhole |= index.isFunctionOfDim(loop);
        }
      }
    }
    declareOutputs(op, rule, loops);
    if (isAdditive(op))
      for (OpOperand *input : op.getDpsInputOperands())
        rule[*input].isAddend = true;
  }

  static Values build(linalg::LinalgOp op, PieceBuilder &b) {
    SmallVector<int64_t> ranges = op.getStaticLoopRanges();
    SmallVector<Access> accesses = getAccesses(op);
    auto loops = llvm::map_to_vector(
        ranges, [&](int64_t range) { return b.getSpan(Split(), range); });
    for (const Access &access : accesses)
      for (size_t dim :
           llvm::seq(access.use->getOwner() == op ? access.indices.size() : 0))
        if (std::optional<size_t> loop = getPlainLoop(access, dim, ranges))
          loops[*loop] =
              b.getSpan(b.get(*access.use), static_cast<int64_t>(dim));

    SmallVector<AffineMap> maps = op.getIndexingMapsArray();
    // For each tensor.extract: where its tensor's piece starts.
    SmallVector<std::pair<Operation *, Box>> origins;
    for (Access &access : accesses) {
      Piece piece = b.get(*access.use);
      bool isOperand = access.use->getOwner() == op;
      Box box(access.indices.size()), origin = box;
      for (auto [dim, index] : llvm::enumerate(access.indices)) {
        std::optional<LinearIndex> linear = getStaticIndex(index, ranges);
        bool isSplit = piece.isSplit(static_cast<int64_t>(dim));
        auto isLoopSplit = [&, index = index](size_t loop) {
          return index.isFunctionOfDim(loop) &&
                 (loops[loop].size != ranges[loop] ||
                  !isZeroInteger(loops[loop].start));
        };
        if (getPlainLoop(access, dim, ranges)) {
          if (isSplit)
            origin[dim] = b.getSpan(piece, static_cast<int64_t>(dim));
        } else if (linear && (isSplit || (isOperand &&
                                          llvm::any_of(llvm::seq(loops.size()),
                                                       isLoopSplit)))) {
          auto [span, least] = getRange(b, *linear, loops);
          origin[dim] = box[dim] = span;
          index = index - least;
        }
      }
      if (hasSpan(box))
        b.replace(*access.use, b.fetch(piece, box));
      if (isOperand)
        maps[access.use->getOperandNumber()] =
            AffineMap::get(loops.size(), 0, access.indices, b.getContext());
      else
        origins.emplace_back(access.use->getOwner(), origin);
    }
    if (llvm::any_of(loops, [](const Span &loop) { return loop.size == 0; }))
      return llvm::map_to_vector(op.getDpsInitsMutable(), [&](OpOperand &init) {
        return b.get(init).local;
      });

    Operation *local = b.cloneOnPieces(op);
    if (auto generic = dyn_cast<linalg::GenericOp>(local))
      generic.setIndexingMapsAttr(b.getAffineMapArrayAttr(maps));
    useWholePositions(b, local, loops, origins);
    return local->getResults();
  }

  /// The body computes with positions in the whole tensors, and reads pieces.
  static void useWholePositions(PieceBuilder &b, Operation *local,
                                ArrayRef<Span> loops,
                                ArrayRef<std::pair<Operation *, Box>> origins) {
    OpBuilder::InsertionGuard guard(b);
    for (auto position :
         llvm::to_vector(local->getRegion(0).getOps<linalg::IndexOp>())) {
      Index start = loops[position.getDim()].start;
      if (isZeroInteger(start))
        continue;
      b.setInsertionPointAfter(position);
      auto whole = arith::AddIOp::create(b, position, start);
      position.getResult().replaceAllUsesExcept(whole, whole);
    }
    for (const auto &[original, origin] : origins) {
      auto read = cast<tensor::ExtractOp>(b.pieces.lookup(original));
      b.setInsertionPoint(read);
      for (auto [index, span] :
           llvm::zip_equal(read.getIndicesMutable(), origin))
        if (span)
          index.set(b.index(index.get()) - span->start);
    }
  }
};
} // namespace

void sharding::registerLinalgRules(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, linalg::LinalgDialect *) {
    attachRule<LinalgRule, linalg::FillOp, linalg::GenericOp, linalg::MapOp>(
        context);
  });
}
