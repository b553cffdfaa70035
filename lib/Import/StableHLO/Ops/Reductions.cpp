//===- Reductions.cpp - Reductions over dimensions ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Common/Windows.h"
#include "Ops/Shared.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::hlo;

/// For JAX's argmax and argmin: the extreme that its first result is.
static std::optional<Combiner>
findSoughtExtreme(const Computation &computation) {
  if (computation.getResults().size() != 2 ||
      isEncoded(computation.getType(0)) ||
      !computation.getType(1).isInteger() || isEncoded(computation.getType(1)))
    return std::nullopt;
  for (auto [direction, combiner] :
       {std::pair("GT", Combiner::Max), std::pair("LT", Combiner::Min)}) {
    std::string wins =
        llvm::formatv("or(compare{0}(0,2),compareNE(0,0))", direction);
    if (computation.describe(computation.getResults()[0]) ==
            "select(" + wins + ",0,2)" &&
        computation.describe(computation.getResults()[1]) ==
            "select(or(" + wins + ",and(compareEQ(0,2),compareLT(1,3))),1,3)")
      return combiner;
  }
  return std::nullopt;
}

/// As two plain reductions, which can be vectorised and split.
static Tensors findExtremes(OpImporter &op, const Reducer &reducer,
                            ArrayRef<int64_t> axes, Combiner combiner) {
  const Tensor &values = reducer.inputs[0], &places = reducer.inputs[1];
  Shape all = op.getLoops(0, values.getRank());
  Tensor best = op.reduce(values, axes, combiner);
  Tensor candidates = op.generate(
      op.getSizes(values),
      {{values, all},
       {best, getOtherDims(values.getRank(), axes)},
       {places, all}},
      [&](ArrayRef<Scalar> x) {
        Scalar wins = areEqual(x[0], x[1]),
               ones{&op, x[2].like(-1).value, /*isUnsigned=*/true};
        return select(x[0].isFloat() ? wins | isNan(x[0]) : wins, x[2],
                      Operand(x[2].isUnsigned ? ones : ones >> 1));
      });
  return reducer.addInitial(op,
                            {best, op.reduce(candidates, axes, Combiner::Min)});
}

/// Replaces each run of `length` terms along `axis` by its total. The terms
/// that are left over follow those.
static Tensors combineRuns(OpImporter &op, const Reducer &reducer, int64_t axis,
                           int64_t length) {
  Shape shape(reducer.inputs.front().getShape());
  int64_t rank = std::ssize(shape), size = shape[axis], spare = size % length;
  shape[axis] = size / length;
  SmallVector<AffineExpr> indices(op.getMultiDimIdentityMap(rank).getResults());
  indices[axis] = indices[axis] * length + op.getAffineDimExpr(rank);
  auto runs = llvm::map_to_vector(reducer.inputs, [&](const Tensor &input) {
    return AffineAccess{input, indices};
  });
  // The initial values need not be neutral, so a run starts from its first
  // term.
  Tensors totals = accumulateAll(
      op, op.toSizes(shape), length, runs, reducer.getInitial(op),
      [&](ArrayRef<Scalar> x) {
        SmallVector<Scalar> next = reducer(x);
        for (auto [total, term] : llvm::zip(next, x))
          total = select(op.position(rank) == 0, term, Operand(total));
        return next;
      });
  if (spare > 0)
    for (auto [total, input] : llvm::zip_equal(totals, reducer.inputs))
      total.value = tensor::ConcatOp::create(
          op, axis,
          {total, op.slice(input, axis, op.getIndexAttr(size - spare),
                           op.getIndexAttr(spare))});
  return totals;
}

/// Whether the kernels can reorder it themselves, since each of its few results
/// is one instruction on its own two arguments.
static bool isPlain(const Computation &computation) {
  size_t count = computation.getResults().size();
  return count <= 3 && llvm::all_of(llvm::seq(count), [&](size_t index) {
           Type type = computation.getType(index);
           std::string text = computation.describe(
                           computation.getResults()[index]),
                       arguments =
                           llvm::formatv("({0},{1})", index, index + count);
           StringRef name = text;
           return !isEncoded(type) && !type.isF16() && !type.isBF16() &&
                  name.consume_back(arguments) &&
                  llvm::is_contained({"add", "and", "maximum", "minimum",
                                      "multiply", "or", "xor"},
                                     name);
         });
}

/// The specification allows any tree that keeps the order of the terms. This
/// leaves few terms for each result, and gives each thread few.
static void combineByTree(OpImporter &op, Reducer &reducer,
                          ArrayRef<int64_t> axes) {
  constexpr int64_t runLength = 32, fewTerms = 2 * runLength;
  if (llvm::is_contained(reducer.inputs.front().getShape(), 0) ||
      isPlain(reducer.computation))
    return;
  auto getShape = [&] { return reducer.inputs.front().getShape(); };
  for (int64_t axis : llvm::reverse(axes))
    while (getShape()[axis] > 1 &&
           ShapedType::getNumElements(pick(getShape(), axes)) > fewTerms)
      reducer.inputs =
          combineRuns(op, reducer, axis, std::min(getShape()[axis], runLength));
}

Tensors hlo::reduceWith(OpImporter &op, const Reducer &reducer,
                        ArrayRef<int64_t> axes) {
  const Tensor &first = reducer.inputs.front();
  if (std::optional<Combiner> combiner = reducer.computation.findCombiner();
      combiner && !llvm::is_contained(first.getShape(), 0)) {
    Type type = reducer.computation.getType();
    Tensor total =
        encode(op, decode(op, first, type).map([&](const Tensor &part) {
          return op.reduce(part, axes, *combiner);
        }),
               type);
    return reducer.startsNeutral(op, *combiner) ? Tensors{total}
                                                : reducer.addInitial(op, total);
  }
  if (std::optional<Combiner> extreme = findSoughtExtreme(reducer.computation))
    return findExtremes(op, reducer, axes, *extreme);

  Reducer rest = reducer;
  combineByTree(op, rest, axes);
  Shape kept = getOtherDims(first.getRank(), axes);
  SmallVector<AffineExpr> indices(first.getRank());
  for (auto [loop, dim] :
       llvm::enumerate(llvm::concat<const int64_t>(kept, axes)))
    indices[dim] = op.getAffineDimExpr(loop);
  return accumulateAll(op, op.toSizes(pick(first.getShape(), kept)),
                       pick(rest.inputs.front().getShape(), axes),
                       llvm::map_to_vector(rest.inputs,
                                           [&](const Tensor &input) {
                                             return AffineAccess{input,
                                                                 indices};
                                           }),
                       reducer.getInitial(op), reducer);
}

static Lowered lowerReduce(OpImporter &op) {
  PDEV_TRY(reducer, Reducer::get(op));
  PDEV_TRY(axes, op.getDims("dimensions", reducer.inputs.front().getRank()));
  llvm::sort(axes);
  return reduceWith(op, reducer, axes);
}

OpFamily hlo::getReductionOps() {
  return {"Reductions", {{"reduce", "a*->a*", AllTypes, lowerReduce}}};
}
