//===- RecomputeScores.cpp - Attention's gradient in blocks ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Kernels/Products.h"
#include "PassDetail.h"
#include "Tensors/Contractions/Factor.h"
#include "Tensors/Contractions/Formulas.h"
#include "Tensors/Contractions/Softmax.h"
#include "Tensors/UnitDims.h"
#include "Tensors/Weights/WeightAnalysis.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/MapVector.h"

#include <algorithm>

using namespace mlir;
using namespace mlir::pdev;

namespace mlir::pdev {
#define GEN_PASS_DEF_RECOMPUTESCORESPASS
#include "ParallelDevice/Codegen/Passes.h.inc"
} // namespace mlir::pdev

/// Shorter sequences have scores that are small beside their activations.
constexpr int64_t leastLength = 512;

namespace {
/// A tensor, and the dimension along which it is cut into blocks of queries.
using Cut = std::pair<Value, unsigned>;

class ScoreBlocks {
public:
  ScoreBlocks(Value logits, DominanceInfo &dominance, bool forGpu)
      : logits(logits), shape(getLargeSizes(logits)), dominance(dominance),
        forGpu(forGpu) {}

  /// Returns whether it has rewritten what depends on the logits.
  bool run();

private:
  /// With grouped heads, JAX transposes them on their way.
  bool isScores(Value value) const {
    SmallVector<int64_t> sizes = getLargeSizes(value);
    return std::is_permutation(sizes.begin(), sizes.end(), shape.begin(),
                               shape.end());
  }
  /// Records the result of the op that has this use of scores.
  void addScores(OpOperand &use);
  /// Fails unless the scores go through a softmax, and are large.
  bool findQueryDim();
  /// Finds the contractions that take scores and give none. Fails if the scores
  /// go anywhere else.
  bool findSinks();
  bool hasUsualSoftmax() const;
  /// Whether something that is reduced from them, such as a classifier's loss,
  /// needs the scores outside the sinks.
  bool areNeededElsewhere() const;
  bool isRecomputed(Value value, int depth = 0) const;
  /// The loop of a sink that runs over the queries.
  std::optional<AffineExpr> getQueryLoop(Operation *sink) const;
  /// Whether the inputs of `op` can be had block by block before `place`.
  bool canCut(Operation *op, AffineExpr loop, Operation *place);
  bool canCut(Cut cut, Operation *place);

  Operation *cloneOnBlock(ImplicitLocOpBuilder &b, Operation *op,
                          AffineExpr loop);
  Value getBlock(ImplicitLocOpBuilder &b, Cut cut);
  SmallVector<Range> getRanges(ImplicitLocOpBuilder &b, Cut cut) const;
  SmallVector<Value> addBlock(ImplicitLocOpBuilder &b,
                              ArrayRef<Operation *> group, ValueRange results);
  void rewrite(ArrayRef<Operation *> group);

  Value logits;
  /// Both leave out the dimensions of size 1.
  SmallVector<int64_t> shape;
  int64_t queryDim = 0;
  /// For each large dimension, the one of the logits that it stands for, or -1.
  llvm::MapVector<Value, SmallVector<int64_t>> scores;
  DominanceInfo &dominance;
  bool forGpu;
  SmallVector<Operation *> sinks;
  DenseSet<std::pair<Cut, Operation *>> checked;

  /// The block that is being built.
  Value first;
  int64_t size = 0;
  DenseMap<Cut, Value> blocks;
};
} // namespace

/// For a GPU, a contraction is still a linalg op.
static bool isProduct(Operation *op) {
  auto generic = dyn_cast<linalg::GenericOp>(op);
  return generic ? multipliesMatrices(generic) : isa<exec::ContractOp>(op);
}

static AffineMap getMapOf(OpOperand &use) {
  return cast<IndexingMapOpInterface>(use.getOwner())
      .getMatchingIndexingMap(&use);
}

static bool isReshape(Operation *op) {
  return isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op);
}

/// The dimension of a reshape's source that `dim` is the whole of.
static std::optional<unsigned> getSourceDim(Operation *reshape, unsigned dim) {
  ArrayRef<int64_t>
      from = cast<ShapedType>(reshape->getOperand(0).getType()).getShape(),
      to = cast<ShapedType>(reshape->getResult(0).getType()).getShape();
  auto expand = dyn_cast<tensor::ExpandShapeOp>(reshape);
  for (int64_t source :
       expand ? ReassociationIndices{expand.getCorrespondingSourceDim(dim)}
              : cast<tensor::CollapseShapeOp>(reshape)
                    .getReassociationIndices()[dim])
    if (from[source] == to[dim])
      return source;
  return std::nullopt;
}

void ScoreBlocks::addScores(OpOperand &use) {
  Operation *op = use.getOwner();
  SmallVector<int64_t> origins = scores.lookup(use.get());
  if (!isReshape(op)) {
    SmallVector<AffineExpr> read = getLargeIndices(use);
    origins = llvm::map_to_vector(
        getLargeIndices(op->getOpOperands().back()), [&](AffineExpr index) {
          const AffineExpr *found = llvm::find(read, index);
          return found == read.end() ? -1 : origins[found - read.begin()];
        });
  }
  scores.try_emplace(op->getResult(0), origins);
}

bool ScoreBlocks::findSinks() {
  scores[logits] = llvm::to_vector(llvm::seq<int64_t>(shape.size()));
  for (size_t next = 0; next < scores.size(); ++next) {
    Value value = scores.begin()[next].first;
    for (OpOperand &use : value.getUses()) {
      Operation *user = use.getOwner();
      if (!(isa<exec::ContractOp, linalg::GenericOp>(user) ||
            (isReshape(user) &&
             getLargeSizes(user->getResult(0)) == getLargeSizes(value))) ||
          user->getNumResults() != 1 ||
          user->getBlock() != logits.getParentBlock())
        return false;
      if (isScores(user->getResult(0)))
        addScores(use);
      else if (isProduct(user) && !llvm::is_contained(sinks, user))
        sinks.push_back(user);
    }
  }
  llvm::sort(sinks,
             [](Operation *x, Operation *y) { return x->isBeforeInBlock(y); });
  return true;
}

bool ScoreBlocks::hasUsualSoftmax() const {
  return llvm::any_of(scores.keys(), [](Value value) {
    return FusedSoftmax::match(value.getDefiningOp<linalg::GenericOp>())
        .has_value();
  });
}

bool ScoreBlocks::areNeededElsewhere() const {
  llvm::SetVector<Value> values(llvm::from_range, scores.keys());
  for (size_t next = 0; next < values.size(); ++next) {
    for (Operation *user : values[next].getUsers()) {
      if (llvm::is_contained(sinks, user))
        continue;
      if (isProduct(user) || !(isa<linalg::GenericOp>(user) || isReshape(user)))
        return true;
      values.insert_range(user->getResults());
    }
  }
  return false;
}

/// That holds for scores and masks, and for what is computed of their rows.
bool ScoreBlocks::isRecomputed(Value value, int depth) const {
  constexpr int maxDepth = 4;
  Operation *op = value.getDefiningOp();
  if (!op || op->getNumResults() != 1 || !isMemoryEffectFree(op) ||
      depth > maxDepth || !cast<ShapedType>(value.getType()).hasStaticShape())
    return false;
  if (isProduct(op))
    return isScores(value) && op->getNumOperands() == 3;
  bool isSquare =
      isScores(value) || ArrayRef<int64_t>(getLargeSizes(value)).take_back(2) ==
                             ArrayRef(shape).take_back(2);
  return (isa<linalg::GenericOp>(op) || isReshape(op)) &&
         ((isSquare && isa<linalg::GenericOp>(op)) ||
          llvm::any_of(op->getOperands(), [&](Value operand) {
            return isa<RankedTensorType>(operand.getType()) &&
                   isRecomputed(operand, depth + 1);
          }));
}

std::optional<AffineExpr> ScoreBlocks::getQueryLoop(Operation *sink) const {
  OpOperand &use =
      sink->getOpOperand(scores.contains(sink->getOperand(0)) ? 0 : 1);
  SmallVector<int64_t> origins = scores.lookup(use.get());
  const int64_t *query = llvm::find(origins, queryDim);
  if (query == origins.end())
    return std::nullopt;
  AffineExpr loop = getLargeIndices(use)[query - origins.begin()];
  auto type = cast<ShapedType>(sink->getResult(0).getType());
  auto contraction = dyn_cast<exec::ContractOp>(sink);
  auto start =
      dyn_cast_or_null<FloatAttr>(getSplat(sink->getOperands().back()));
  bool onlySums = contraction ? contraction.getEpilogue().empty()
                              : start && start.getValue().isZero();
  if (sink->getNumOperands() != 3 || !onlySums || !isa<AffineDimExpr>(loop) ||
      !type.hasStaticShape() || !type.getElementType().isFloat())
    return std::nullopt;
  return loop;
}

/// Whether a block of the op gets a new destination, since the old one holds
/// nothing or one constant.
static bool needsNoDestination(OpOperand &use) {
  auto op = cast<DestinationStyleOpInterface>(use.getOwner());
  return op.isDpsInit(&use) &&
         (isa<exec::ContractOp>(op) ||
          use.get().getDefiningOp<tensor::EmptyOp>() || getSplat(use.get()));
}

bool ScoreBlocks::canCut(Operation *op, AffineExpr loop, Operation *place) {
  for (OpOperand *use : getOuterUses(op)) {
    bool isOwn = use->getOwner() == op && isa<ShapedType>(use->get().getType());
    if (isOwn &&
        !getMapOf(*use).isProjectedPermutation(/*allowZeroInResults=*/true))
      return false;
    if (isOwn && needsNoDestination(*use))
      continue;
    std::optional<unsigned> dim =
        isOwn ? getMapOf(*use).getResultPosition(loop) : std::nullopt;
    if (dim ? !canCut({use->get(), *dim}, place)
            : !dominance.properlyDominates(use->get(), place))
      return false;
  }
  return true;
}

bool ScoreBlocks::canCut(Cut cut, Operation *place) {
  auto [value, dim] = cut;
  if (!isRecomputed(value))
    return dominance.properlyDominates(value, place);
  if (checked.contains({cut, place}))
    return true;
  Operation *op = value.getDefiningOp();
  bool can = false;
  if (isReshape(op)) {
    std::optional<unsigned> source = getSourceDim(op, dim);
    can = source && canCut({op->getOperand(0), *source}, place);
  } else {
    can =
        canCut(op, getMapOf(op->getOpOperands().back()).getResult(dim), place);
  }
  if (can)
    checked.insert({cut, place});
  return can;
}

SmallVector<Range> ScoreBlocks::getRanges(ImplicitLocOpBuilder &b,
                                          Cut cut) const {
  auto ranges = llvm::map_to_vector(
      tensor::getMixedSizes(b, b.getLoc(), cut.first), [&](OpFoldResult whole) {
        return Range{b.getIndexAttr(0), whole, b.getIndexAttr(1)};
      });
  ranges[cut.second].offset = first;
  ranges[cut.second].size = b.getIndexAttr(size);
  return ranges;
}

Operation *ScoreBlocks::cloneOnBlock(ImplicitLocOpBuilder &b, Operation *op,
                                     AffineExpr loop) {
  SmallVector<Value> operands;
  for (OpOperand &use : op->getOpOperands()) {
    std::optional<unsigned> dim = getMapOf(use).getResultPosition(loop);
    if (!needsNoDestination(use)) {
      operands.push_back(dim ? getBlock(b, {use.get(), *dim}) : use.get());
      continue;
    }
    SmallVector<int64_t> sizes(
        cast<ShapedType>(use.get().getType()).getShape());
    if (dim)
      sizes[*dim] = size;
    Value destination =
        tensor::EmptyOp::create(b, sizes, getElementTypeOrSelf(use.get()));
    if (Attribute start = getSplat(use.get()))
      destination =
          linalg::FillOp::create(
              b,
              arith::ConstantOp::create(b, cast<TypedAttr>(start)).getResult(),
              destination)
              .getResult(0);
    operands.push_back(destination);
  }
  Operation *copy = b.clone(*op);
  copy->setOperands(operands);
  copy->getResult(0).setType(operands.back().getType());
  for (auto index :
       llvm::to_vector(copy->getRegion(0).getOps<linalg::IndexOp>())) {
    if (b.getAffineDimExpr(index.getDim()) != loop)
      continue;
    OpBuilder after(index->getNextNode());
    auto whole = arith::AddIOp::create(after, b.getLoc(), index, first);
    index.getResult().replaceAllUsesExcept(whole, whole);
  }
  return copy;
}

Value ScoreBlocks::getBlock(ImplicitLocOpBuilder &b, Cut cut) {
  if (Value known = blocks.lookup(cut))
    return known;
  auto [value, dim] = cut;
  Operation *op = value.getDefiningOp();
  Value block;
  if (!isRecomputed(value)) {
    block = tensor::ExtractSliceOp::create(b, value, getRanges(b, cut));
  } else if (auto expand = dyn_cast<tensor::ExpandShapeOp>(op)) {
    SmallVector<int64_t> sizes(expand.getResultType().getShape());
    sizes[dim] = size;
    block = tensor::ExpandShapeOp::create(
        b, expand.getResultType().clone(sizes),
        getBlock(b, {expand.getSrc(), *getSourceDim(expand, dim)}),
        expand.getReassociationIndices());
  } else if (auto collapse = dyn_cast<tensor::CollapseShapeOp>(op)) {
    block = tensor::CollapseShapeOp::create(
        b, getBlock(b, {collapse.getSrc(), *getSourceDim(op, dim)}),
        collapse.getReassociationIndices());
  } else {
    block =
        cloneOnBlock(b, op, getMapOf(op->getOpOperands().back()).getResult(dim))
            ->getResult(0);
  }
  return blocks[cut] = block;
}

/// A result either has rows for the queries, or is a sum over them.
SmallVector<Value> ScoreBlocks::addBlock(ImplicitLocOpBuilder &b,
                                         ArrayRef<Operation *> group,
                                         ValueRange results) {
  blocks.clear();
  SmallVector<Value> next;
  for (auto [sink, result] : llvm::zip_equal(group, results)) {
    AffineExpr loop = *getQueryLoop(sink);
    AffineMap output = getMapOf(sink->getOpOperands().back());
    Operation *part = cloneOnBlock(b, sink, loop);
    if (std::optional<unsigned> dim = output.getResultPosition(loop)) {
      next.push_back(tensor::InsertSliceOp::create(
          b, part->getResult(0), result, getRanges(b, {result, *dim})));
      continue;
    }
    if (auto contraction = dyn_cast<exec::ContractOp>(part)) {
      FormulaEditor epilogue(contraction, contraction.getEpilogue(),
                             contraction.getAccumulator());
      Value earlier = epilogue.read(result, output);
      epilogue.setResult(
          arith::AddFOp::create(epilogue.b, earlier, epilogue.getResult()));
    }
    cast<DestinationStyleOpInterface>(part).setDpsInitOperand(0, result);
    next.push_back(part->getResult(0));
  }
  return next;
}

void ScoreBlocks::rewrite(ArrayRef<Operation *> group) {
  ImplicitLocOpBuilder b(group.front()->getLoc(), group.front());
  auto results = llvm::map_to_vector(group, [&](Operation *sink) -> Value {
    Value zero = arith::ConstantOp::create(
        b, b.getZeroAttr(getElementTypeOrSelf(sink->getResult(0))));
    Value empty =
        tensor::EmptyOp::create(b, sink->getResult(0).getType(), ValueRange());
    return linalg::FillOp::create(b, zero, empty).getResult(0);
  });
  // Enough queries for the contractions that sum over them to be efficient.
  int64_t blockQueries = forGpu ? 256 : 128;
  int64_t queries = shape[queryDim], rest = queries % blockQueries;
  auto index = [&](int64_t value) -> Value {
    return arith::ConstantIndexOp::create(b, value);
  };
  Value zero = index(0), end = index(queries - rest),
        step = index(blockQueries);
  results = scf::ForOp::create(
                b, zero, end, step, results,
                [&](OpBuilder &, Location, Value at, ValueRange carried) {
                  first = at;
                  size = blockQueries;
                  scf::YieldOp::create(b, addBlock(b, group, carried));
                })
                .getResults();
  if (rest > 0) {
    first = end;
    size = rest;
    results = addBlock(b, group, results);
  }
  for (auto [sink, result] : llvm::zip_equal(group, results))
    sink->getResult(0).replaceAllUsesWith(result);
}

bool ScoreBlocks::findQueryDim() {
  bool hasExp = false;
  std::optional<size_t> keyDim;
  for (const auto &[value, origins] : scores) {
    for (OpOperand &use : value.getUses()) {
      auto op = dyn_cast<linalg::GenericOp>(use.getOwner());
      if (!op || isProduct(op))
        continue;
      hasExp |= !op.getBody()->getOps<math::ExpOp>().empty();
      for (auto [dim, index] : llvm::zip_equal(origins, getLargeIndices(use)))
        if (!keyDim && dim >= 0 &&
            !op.getIndexingMapsArray().back().getResultPosition(index))
          keyDim = dim;
    }
  }
  if (!hasExp || !keyDim)
    return false;
  SmallVector<int64_t> others = shape;
  others[*keyDim] = 0;
  queryDim = llvm::max_element(others) - others.begin();
  return std::min(others[queryDim], shape[*keyDim]) >= leastLength;
}

bool ScoreBlocks::run() {
  if (ShapedType::isDynamicShape(shape) || shape.size() < 2 ||
      *llvm::max_element(shape) < leastLength || !findSinks() ||
      !findQueryDim())
    return false;
  // Attention with its gradient has more sinks. It gains in any case, since its
  // scores no longer last from one pass to the other.
  if (sinks.size() <= 2 && areNeededElsewhere())
    return false;
  // These scores have been reached from other logits already.
  if (llvm::any_of(sinks, [](Operation *sink) { return sink->use_empty(); }))
    return false;
  // The first sink is the attention itself. On a CPU, that may get an op of its
  // own.
  size_t skipped = !forGpu && hasUsualSoftmax() ? 1 : 0;
  if (sinks.size() <= skipped)
    return false;
  // A sink shares the loop of an earlier one if its inputs are ready by then.
  SmallVector<SmallVector<Operation *>> groups;
  for (Operation *sink : llvm::drop_begin(sinks, skipped)) {
    std::optional<AffineExpr> loop = getQueryLoop(sink);
    if (!loop || !canCut(sink, *loop, sink))
      return false;
    if (groups.empty() || !canCut(sink, *loop, groups.back().front()))
      groups.emplace_back();
    groups.back().push_back(sink);
  }
  for (ArrayRef<Operation *> group : groups)
    rewrite(group);
  return true;
}

/// Whether its sum is as short as a head. Following the results of all products
/// would take quadratic time.
static bool isShallowProduct(Operation *op) {
  constexpr double mostDepth = 256;
  if (!isProduct(op) || op->getNumResults() != 1)
    return false;
  auto count = [](ArrayRef<int64_t> sizes) {
    return llvm::product_of(sizes, 1.0);
  };
  SmallVector<int64_t> loops =
      cast<IndexingMapOpInterface>(op).getStaticLoopRanges();
  return ShapedType::isStaticShape(loops) &&
         count(loops) <= mostDepth * count(getLargeSizes(op->getResult(0)));
}

namespace {
struct RecomputeScores : pdev::impl::RecomputeScoresPassBase<RecomputeScores> {
  using Base::Base;
  void runOnOperation() override {
    llvm::SetVector<Value> all;
    getOperation().walk([&](Operation *op) {
      if (isShallowProduct(op))
        all.insert(op->getResult(0));
      else if (std::optional<FusedSoftmax> softmax =
                   FusedSoftmax::match(dyn_cast<linalg::GenericOp>(op)))
        all.insert(softmax->logits);
    });
    DominanceInfo dominance;
    size_t count = llvm::count_if(all, [&](Value logits) {
      return ScoreBlocks(logits, dominance, forGpu).run();
    });
    numRecomputed += count;
    IRRewriter rewriter(&getContext());
    if (count > 0)
      (void)runRegionDCE(rewriter, getOperation()->getRegions());
  }
};
} // namespace
