//===- Slices.cpp - The rules of slices, pads and joins -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A dimension that such an op leaves alone keeps its pieces. Along any other,
// each device fetches the elements that belong in its piece of the result.
//
//===----------------------------------------------------------------------===//

#include "Sharding/Rules/Shared.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::sharding;

/// A dimension of one element gains nothing from a split.
static DimRule shiftedUnlessUnit(DimRule dim, int64_t size) {
  return (size == 1 ? DimRule() : dim).shifted();
}

static Sizes getLocal(PieceBuilder &b, Sizes entries) {
  for (OpFoldResult &entry : entries)
    if (auto value = dyn_cast<Value>(entry))
      entry = b.pieces.lookup(value);
  return entries;
}

namespace {
/// What a slice takes from one dimension of the larger tensor.
struct Cut {
  bool isStatic() const { return ShapedType::isStatic(size) && stride > 0; }

  bool takesAll;
  int64_t size, stride;
  /// Of the smaller tensor, unless that drops it.
  std::optional<int64_t> dim;
};

/// The parameters of a slice on one device.
struct Window {
  Window(PieceBuilder &b, OffsetSizeAndStrideOpInterface op)
      : offsets(getLocal(b, op.getMixedOffsets())),
        sizes(getLocal(b, op.getMixedSizes())),
        strides(getLocal(b, op.getMixedStrides())) {}
  Sizes offsets, sizes, strides;
};
} // namespace

template <typename OpTy>
static SmallVector<Cut> getCuts(OpTy op, RankedTensorType larger) {
  llvm::SmallBitVector dropped = op.getDroppedDims();
  SmallVector<Cut> cuts;
  int64_t kept = 0;
  for (auto [dim, offset, size, stride] : llvm::enumerate(
           op.getStaticOffsets(), op.getStaticSizes(), op.getStaticStrides())) {
    bool takesAll = offset == 0 && stride == 1 && ShapedType::isStatic(size) &&
                    size == larger.getDimSize(dim) && !dropped[dim];
    cuts.push_back({takesAll, size, stride,
                    dropped[dim] ? std::nullopt : std::optional(kept++)});
  }
  return cuts;
}

namespace {
struct ExtractSliceRule {
  static void declare(tensor::ExtractSliceOp op, FactorRule &rule) {
    for (auto [cut, source] :
         llvm::zip_equal(getCuts(op, op.getSourceType()),
                         rule[op.getSourceMutable()].dims)) {
      if (!cut.isStatic())
        continue;
      DimRule factor;
      if (cut.takesAll || cut.size > 1)
        factor = rule[op.getResult()].dims[*cut.dim] = rule.addFactor();
      source = cut.takesAll ? factor : factor.shifted();
    }
  }

  static Values build(tensor::ExtractSliceOp op, PieceBuilder &b) {
    Piece source = b.get(op.getSource()), result = b.get(op.getResult());
    Window window(b, op);
    Box box(window.sizes.size());
    for (auto [dim, cut] : llvm::enumerate(getCuts(op, op.getSourceType()))) {
      if (!cut.isStatic())
        continue;
      Span own = cut.dim ? b.getSpan(result, *cut.dim) : b.getSpan(Split(), 1);
      window.sizes[dim] = b.getIndexAttr(own.size);
      if (cut.takesAll)
        continue;
      Index offset =
          b.index(std::exchange(window.offsets[dim], b.getIndexAttr(0)));
      box[dim] = {offset + own.start * cut.stride,
                  own.size == 0 ? 0 : (own.size - 1) * cut.stride + 1};
    }
    Value covering = hasSpan(box) ? b.fetch(source, box) : source.local;
    auto type = cast<RankedTensorType>(b.getLocalType(result));
    if (isEmpty(type))
      return {tensor::EmptyOp::create(
          b, type, decomposeMixedValues(window.sizes).second)};
    return {b.createOrFold<tensor::ExtractSliceOp>(
        type, covering, window.offsets, window.sizes, window.strides)};
  }
};

struct InsertSliceRule {
  static void declare(tensor::InsertSliceOp op, FactorRule &rule) {
    DimRules dims = rule[op.getResult()].dims = rule[op.getDestMutable()].dims =
        rule.addFactors(op.getType().getRank());
    for (auto [cut, factor] :
         llvm::zip_equal(getCuts(op, op.getType()), dims)) {
      rule[factor].isWhole = !cut.isStatic();
      if (cut.dim && cut.isStatic())
        rule[op.getSourceMutable()].dims[*cut.dim] =
            cut.takesAll ? factor : shiftedUnlessUnit(factor, cut.size);
    }
  }

  static Values build(tensor::InsertSliceOp op, PieceBuilder &b) {
    Piece given = b.get(op.getSource()), dest = b.get(op.getDest());
    SmallVector<Cut> cuts = getCuts(op, op.getType());
    Window window(b, op);
    // The source at the destination's rank, and how much of its fetched box is
    // inserted.
    Piece source{
        {}, op.getType().clone(op.getStaticSizes()), Layout(cuts.size())};
    Sizes held = getSizes(b, given.local), sizes;
    Box box(cuts.size());
    for (auto [dim, cut] : llvm::enumerate(cuts)) {
      sizes.push_back(cut.dim ? held[*cut.dim] : b.getIndexAttr(1));
      if (cut.dim)
        source.layout.dims[dim] = given.layout.dims[*cut.dim];
      auto at = static_cast<int64_t>(dim);
      if (cut.takesAll)
        window.sizes[dim] = sizes.back();
      if (cut.takesAll || (!dest.isSplit(at) && !source.isSplit(at)))
        continue;
      if (!dest.isSplit(at)) {
        box[dim] = b.getSpan(Split(), cut.size);
        continue;
      }
      Span own = b.getSpan(dest, at);
      Index ahead = own.start - b.index(window.offsets[dim]);
      auto countBefore = [&, cut = cut](Index end) {
        return ((end + (cut.stride - 1)) / cut.stride).clamp(cut.size);
      };
      Index first = countBefore(ahead);
      box[dim] = {first, std::min(cut.size, llvm::divideCeilSigned(
                                                own.size, cut.stride))};
      window.offsets[dim] = (first * cut.stride - ahead).max(b.index(0));
      window.sizes[dim] = countBefore(ahead + own.size) - first;
    }

    Value part = given.local;
    if (hasSpan(box)) {
      source.local =
          sizes.size() == held.size() ? part : reshape(b, part, sizes);
      part = b.fetch(source, box, b.createBox(source, box));
    }
    if (isEmpty(part.getType()) || isEmpty(dest.local.getType()))
      return {dest.local};
    if (hasSpan(box))
      part = b.createOrFold<tensor::ExtractSliceOp>(
          part, Sizes(box.size(), b.getIndexAttr(0)), window.sizes,
          Sizes(box.size(), b.getIndexAttr(1)));
    return {tensor::InsertSliceOp::create(b, part, dest.local, window.offsets,
                                          window.sizes, window.strides)};
  }
};

struct ExtractRule {
  static void declare(tensor::ExtractOp op, FactorRule &rule) {
    llvm::fill(rule[op.getTensorMutable()].dims, DimRule().shifted());
  }

  static Values build(tensor::ExtractOp op, PieceBuilder &b) {
    Box box;
    for (Value index : op.getIndices())
      box.push_back(Span{b.index(b.pieces.lookup(index)), 1});
    return {tensor::ExtractOp::create(b, b.fetch(b.get(op.getTensor()), box),
                                      Values(box.size(), b.index(0)))};
  }
};

/// Every device writes, and all but one write back what was there.
struct InsertRule {
  static void declare(tensor::InsertOp, FactorRule &rule) { rule.tieAll(); }

  static Values build(tensor::InsertOp op, PieceBuilder &b) {
    Piece dest = b.get(op.getDest());
    if (isEmpty(dest.local.getType()))
      return {dest.local};
    Value isOwn = arith::ConstantIntOp::create(b, 1, /*width=*/1);
    Values at;
    for (int64_t dim : llvm::seq(op.getType().getRank())) {
      at.push_back(b.pieces.lookup(op.getIndices()[dim]));
      if (!dest.isSplit(dim))
        continue;
      Span own = b.getSpan(dest, dim);
      Index local = b.index(at.back()) - own.start;
      at.back() = local.clamp(own.size - 1);
      isOwn = b.createOrFold<arith::AndIOp>(
          isOwn,
          arith::CmpIOp::create(b, arith::CmpIPredicate::eq, local, at.back()));
    }
    Value value =
        arith::SelectOp::create(b, isOwn, b.pieces.lookup(op.getScalar()),
                                tensor::ExtractOp::create(b, dest.local, at));
    return {tensor::InsertOp::create(b, value, dest.local, at)};
  }
};

struct PadRule {
  static bool pads(tensor::PadOp op, size_t dim) {
    return op.getStaticLow()[dim] != 0 || op.getStaticHigh()[dim] != 0;
  }

  static void declare(tensor::PadOp op, FactorRule &rule) {
    if (!op.getConstantPaddingValue())
      return;
    DimRules dims = rule[op.getResult()].dims =
        rule.addFactors(op.getType().getRank());
    for (auto [dim, source] : llvm::enumerate(rule[op.getSourceMutable()].dims))
      source =
          pads(op, dim)
              ? shiftedUnlessUnit(dims[dim], op.getSourceType().getDimSize(dim))
              : dims[dim];
  }

  static Values build(tensor::PadOp op, PieceBuilder &b) {
    Piece source = b.get(op.getSource()), result = b.get(op.getResult());
    auto crosses = [&](int64_t dim) {
      return pads(op, dim) && (source.isSplit(dim) || result.isSplit(dim));
    };
    if (llvm::none_of(llvm::seq(op.getType().getRank()), crosses) &&
        !isEmpty(source.local.getType()))
      return b.cloneOnPieces(op)->getResults();

    Sizes lows = getLocal(b, op.getMixedLowPad()),
          highs = getLocal(b, op.getMixedHighPad()),
          sizes = getSizes(b, source.local);
    Box box(sizes.size());
    for (int64_t dim : llvm::seq(op.getType().getRank())) {
      if (!pads(op, dim))
        continue;
      Span own = b.getSpan(result, dim);
      box[dim] = {own.start - b.index(lows[dim]), own.size};
      sizes[dim] =
          ShapedType::isStatic(own.size)
              ? b.index(own.size)
              : b.index(lows[dim]) + b.index(sizes[dim]) + b.index(highs[dim]);
    }
    Value filler = op.getConstantPaddingValue();
    filler = filler.getParentBlock() == op.getBody()
                 ? b.clone(*filler.getDefiningOp())->getResult(0)
                 : b.pieces.lookup(filler);
    Value empty = tensor::EmptyOp::create(b, sizes, filler.getType());
    return {b.fetch(source, box,
                    linalg::FillOp::create(b, filler, empty).getResult(0))};
  }
};

struct ConcatRule {
  static void declare(tensor::ConcatOp op, FactorRule &rule) {
    rule.tieAll();
    for (TensorRule &input : llvm::drop_end(rule.tensors)) {
      DimRule &dim = input.dims[op.getDim()];
      int64_t size = getShape(input.value.getType())[op.getDim()];
      if (ShapedType::isDynamic(size) || op.getType().isDynamicDim(op.getDim()))
        rule[dim].isWhole = true;
      else
        dim = shiftedUnlessUnit(dim, size);
    }
    if (rule.factors[op.getDim()].isWhole)
      for (TensorRule &tensor : rule.tensors)
        tensor.dims[op.getDim()] = {};
  }

  static Values build(tensor::ConcatOp op, PieceBuilder &b) {
    auto dim = static_cast<int64_t>(op.getDim());
    Piece result = b.get(op.getResult());
    auto inputs = llvm::map_to_vector(
        op.getInputs(), [&](Value input) { return b.get(input); });
    if (!result.isSplit(dim) && llvm::none_of(inputs, [&](const Piece &input) {
          return input.isSplit(dim);
        }))
      return b.cloneOnPieces(op)->getResults();
    Box box(op.getRank());
    Span &span = box[dim].emplace(b.getSpan(result, dim));
    Value joined = b.createBox(inputs.front(), box);
    for (const Piece &input : inputs) {
      joined = b.fetch(input, box, joined);
      span.start = span.start - getShape(input.type)[dim];
    }
    return {joined};
  }
};
} // namespace

void sharding::registerSliceRules(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, tensor::TensorDialect *) {
    attachRule<ConcatRule, tensor::ConcatOp>(context);
    attachRule<ExtractRule, tensor::ExtractOp>(context);
    attachRule<ExtractSliceRule, tensor::ExtractSliceOp>(context);
    attachRule<InsertRule, tensor::InsertOp>(context);
    attachRule<InsertSliceRule, tensor::InsertSliceOp>(context);
    attachRule<PadRule, tensor::PadOp>(context);
  });
}
