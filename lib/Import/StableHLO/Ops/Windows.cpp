//===- Windows.cpp - Reductions over sliding windows ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Common/Windows.h"
#include "Ops/Shared.h"
#include "ParallelDevice/Dialect/Utils/Padding.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::hlo;

/// `paddings` gets what is to be done to the input first.
static FailureOr<Windows> readWindows(OpImporter &op, bool hasDilations,
                                      SmallVector<Padding> &paddings) {
  ArrayRef<int64_t> shape = op.operands[0].getShape();
  size_t rank = shape.size();
  auto getDilations = [&](StringRef name) {
    return hasDilations ? op.getList(name, rank, 1, 1) : Shape(rank, 1);
  };
  PDEV_TRY(sizes, op.getList("window_dimensions", rank, 1));
  PDEV_TRY(strides, op.getList("window_strides", rank, 1, 1));
  PDEV_TRY(spreads, getDilations("base_dilations"));
  PDEV_TRY(dilations, getDilations("window_dilations"));
  PDEV_TRY(pads, op.getList("padding", 2 * rank, INT64_MIN, 0));
  Windows windows;
  Shape padded;
  for (size_t dim : llvm::seq(rank)) {
    PDEV_TRY(extent, getPaddedSize(op, shape[dim], spreads[dim], pads[2 * dim],
                                   pads[2 * dim + 1]));
    PDEV_TRY(count, countWindows(op, extent, sizes[dim], dilations[dim],
                                 strides[dim]));
    padded.push_back(std::max<int64_t>(extent, 0));
    const Padding &own = paddings.emplace_back(
        Padding{op.getIndexAttr(pads[2 * dim]),
                op.getIndexAttr(pads[2 * dim + 1]), spreads[dim]});
    windows.push_back({sizes[dim], strides[dim], dilations[dim],
                       op.getIndexAttr((sizes[dim] - 1) * dilations[dim] + 1),
                       op.getIndexAttr(shape[dim]), own.low, own.high,
                       op.getIndexAttr(count)});
  }
  if (failed(op.requireValid(padded)) || failed(op.requireValid(sizes)))
    return failure();
  return windows;
}

namespace {
struct Cumulation {
  int64_t axis;
  bool isReverse;
};
} // namespace

/// JAX spells a running total as a window that is as long as its axis.
static std::optional<Cumulation> findCumulation(ArrayRef<Window> windows,
                                                ArrayRef<Padding> paddings) {
  std::optional<Cumulation> found;
  for (auto [axis, window, padding] : llvm::enumerate(windows, paddings)) {
    if (window.isTrivial() && padding.dilation == 1)
      continue;
    bool isReverse = isZeroInteger(window.low);
    if (found || padding.dilation != 1 || window.stride != 1 ||
        window.dilation != 1 ||
        !isConstantIntValue(window.extent, window.size) ||
        window.count != window.extent ||
        !(isReverse || isZeroInteger(window.high)))
      return std::nullopt;
    found = {static_cast<int64_t>(axis), isReverse};
  }
  return found;
}

/// Doubles the reach of each total in each step, for any computation.
static Tensors cumulateByDoubling(OpImporter &op, const Reducer &reducer,
                                  Cumulation form) {
  Tensors totals = reducer.inputs;
  int64_t length = totals.front().getShape()[form.axis];
  for (int64_t reach = 1; reach < length; reach *= 2) {
    SmallVector<Padding> shift(totals.front().getRank(),
                               {op.getIndexAttr(0), op.getIndexAttr(0)});
    int64_t low = form.isReverse ? -reach : reach;
    shift[form.axis] = {op.getIndexAttr(low), op.getIndexAttr(-low)};
    Tensors arguments = totals;
    for (const Tensor &total : totals)
      arguments.push_back(
          {applyPadding(op, total, shift, op.constant(total, 0))});
    if (!form.isReverse)
      std::rotate(arguments.begin(), arguments.begin() + totals.size(),
                  arguments.end());
    for (auto [total, combined] :
         llvm::zip_equal(totals, reducer.computation.map(arguments)))
      total = op.map({combined, total}, [&](ArrayRef<Scalar> x) {
        Scalar other = op.position(form.axis) - op.size(low);
        return select((other >= 0) & (other < op.size(length)), x[0],
                      Operand(x[1]));
      });
  }
  return reducer.addInitial(op, totals);
}

static Lowered lowerReduceWindow(OpImporter &op) {
  PDEV_TRY(reducer, Reducer::get(op));
  SmallVector<Padding> paddings;
  PDEV_TRY(windows, readWindows(op, /*hasDilations=*/true, paddings));
  std::optional<Combiner> combiner = reducer.computation.findCombiner();
  Type type = reducer.computation.getType();
  if (std::optional<Cumulation> form = findCumulation(windows, paddings)) {
    if (!combiner)
      return cumulateByDoubling(op, reducer, *form);
    Tensor totals = encode(
        op,
        decode(op, reducer.inputs.front(), type).map([&](const Tensor &part) {
          return op.scan(part, form->axis, *combiner, /*isExclusive=*/false,
                         form->isReverse);
        }),
        type);
    return reducer.startsNeutral(op, *combiner)
               ? Tensors{totals}
               : reducer.addInitial(op, totals);
  }

  SmallVector<Scalar> initial = reducer.getInitial(op);
  auto [indices, taps] = getWindowLoops(op, windows);
  if (combiner && !isEncoded(type)) {
    Tensor wide = decode(op, reducer.inputs.front(), type).re;
    Scalar first = decode(initial.front(), type).re;
    AffineAccess padded{wide.like(applyPadding(op, wide, paddings, first)),
                        indices};
    return op.convert(accumulate(op, getCounts(windows), taps, padded, first,
                                 [&](ArrayRef<Scalar> x) {
                                   return combine(*combiner, x[1], x[0]);
                                 }),
                      type);
  }
  SmallVector<AffineAccess> inputs;
  for (auto [input, first] : llvm::zip_equal(reducer.inputs, initial))
    inputs.push_back(
        {input.like(applyPadding(op, input, paddings, first)), indices});
  return accumulateAll(op, getCounts(windows), taps, inputs, initial, reducer);
}

static Lowered lowerDynamicReduceWindow(OpImporter &op) {
  if (failed(op.require(op.operands.size() >= 7,
                        "inputs, initial values, and five lists")))
    return failure();
  int64_t rank = op.operands[0].getRank();
  for (StringRef name : {"padding", "window_dilations", "base_dilations",
                         "window_strides", "window_dimensions"}) {
    PDEV_TRY(list, op.getConstantOperand(op.operands.size() - 1,
                                         name == "padding" ? 2 * rank : rank,
                                         INT64_MIN));
    op.setInts(name, list);
    op.operands.pop_back();
  }
  return lowerReduceWindow(op);
}

/// The row-major place in each window of the element that it selects, or -1 if
/// it has only padding.
static Tensor selectInWindows(OpImporter &op, const Computation &keepsFirst,
                              ArrayRef<Window> windows,
                              ArrayRef<Padding> paddings) {
  Tensor input = op.operands[0];
  Scalar zero = op.constant(input, 0),
         nowhere = convert(op.size(-1), op.getI32Type());
  auto [indices, taps] = getWindowLoops(op, windows);
  AffineAccess padded{input.like(applyPadding(op, input, paddings, zero)),
                      indices};
  return accumulateAll(op, getCounts(windows), taps, padded, {zero, nowhere},
                       [&](ArrayRef<Scalar> x) {
                         Scalar place = op.size(0),
                                wins = (x[2] < 0) |
                                       (keepsFirst({x[1], x[0]}).front() == 0);
                         int64_t tapLoop = std::ssize(windows);
                         for (auto [dim, window] : llvm::enumerate(windows)) {
                           Scalar tap = window.size == 1
                                            ? op.size(0)
                                            : op.position(tapLoop++);
                           place = place * op.size(window.size) + tap;
                           if (!window.isPadded())
                             continue;
                           Scalar at = op.position(static_cast<int64_t>(dim)) *
                                           op.size(window.stride) +
                                       tap - op.size(window.low);
                           wins =
                               wins & (at >= 0) & (at < op.size(window.extent));
                         }
                         return SmallVector<Scalar>{
                             select(wins, x[0], Operand(x[1])),
                             select(wins, convert(place, op.getI32Type()),
                                    Operand(x[2]))};
                       })
      .back();
}

/// The selected places as the indices of a scatter.
static SliceMap locateSelected(OpImporter &op, const Tensor &places,
                               ArrayRef<Window> windows) {
  SliceMap map;
  map.listShape = Shape(places.getShape());
  map.listDims = map.droppedDims = map.indexedDims =
      op.getLoops(0, places.getRank());
  for (int64_t dim : map.listDims)
    map.starts.push_back(op.map(places, [&](ArrayRef<Scalar> x) {
      Scalar tap = op.toIndex(x[0]);
      for (const Window &later : windows.drop_front(dim + 1))
        tap = tap / op.size(later.size);
      const Window &own = windows[dim];
      Scalar at = op.position(dim) * op.size(own.stride) +
                  tap % op.size(own.size) - op.size(own.low);
      return convert(select(x[0] >= 0, at, -1), op.getI64Type());
    }));
  return map;
}

static Lowered lowerSelectAndScatter(OpImporter &op) {
  SmallVector<Padding> paddings;
  PDEV_TRY(windows, readWindows(op, /*hasDilations=*/false, paddings));
  PDEV_TRY(selectRegion, op.getRegion(0, 2));
  PDEV_TRY(scatterRegion, op.getRegion(1, 2));
  Type given = op.getOperandType();
  Shape counts = *getConstantIntValues(getCounts(windows));
  Shape sizes = llvm::map_to_vector(
      windows, [](const Window &window) { return window.size; });
  if (failed(op.requireShape(op.operands[1], counts)) ||
      failed(op.requireShape(op.operands[2], {})) ||
      failed(op.require(llvm::isInt<32>(ShapedType::getNumElements(sizes)),
                        "a window of fewer than 2^31 elements")))
    return failure();
  PDEV_TRY(keepsFirst,
           Computation::get(op, *selectRegion, {given, given}, op.getI1Type()));
  Tensors sources(ArrayRef(op.operands).drop_front());
  PDEV_TRY(computation,
           Computation::getReducer(op, *scatterRegion, given, sources));
  Tensor places = selectInWindows(op, keepsFirst, windows, paddings);

  Reducer reducer{computation, {sources[0]}, {sources[1]}};
  Type type = computation.getType();
  bool crops = llvm::any_of(paddings, [](const Padding &padding) {
    return std::min(*getConstantIntValue(padding.low),
                    *getConstantIntValue(padding.high)) < 0;
  });
  if (computation.findCombiner() != Combiner::Sum || crops ||
      llvm::is_contained(counts, 0)) {
    Tensor first =
        op.fill(op.getSizes(op.operands[0]), op.getElement(sources[1]));
    return scatterWith(op, computation, locateSelected(op, places, windows),
                       first, sources[0], /*isUnique=*/false);
  }
  Tensor sums =
      encode(op, decode(op, sources[0], type).map([&](const Tensor &part) {
        return spreadWindows(op, windows, {part, places},
                             [](ArrayRef<Scalar> x) {
                               return select(areEqual(x[1], x[2]), x[0], 0);
                             });
      }),
             type);
  return reducer.startsNeutral(op, Combiner::Sum)
             ? Tensors{sums}
             : reducer.addInitial(op, sums);
}

OpFamily hlo::getWindowOps() {
  return {"Reductions",
          {
              {"reduce_window", "a*->a*", AllTypes, lowerReduceWindow},
              {"@stablehlo.dynamic_reduce_window", "a*->a*", AllTypes,
               lowerDynamicReduceWindow},
              {"select_and_scatter", "TTT->a", AllTypes, lowerSelectAndScatter},
          }};
}
