//===- Suppression.cpp - Non-maximum suppression --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Ops/Shared.h"
#include "ParallelDevice/Dialect/Ops.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <array>
#include <cmath>

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

namespace {
/// Picks boxes in many groups at once. The last dimension of the scores has the
/// boxes of a group, and the corners have a further one of size 4.
struct Suppression {
  /// The scores after the greatest in each group, at `best`, has been picked.
  Tensor suppress(const Tensor &live, const Tensor &best) const;
  /// The indices and the scores of the picks. Past a group's last pick, the
  /// score is minus infinity.
  std::array<Tensor, 2> run(const Tensor &scores, const Scalar &most) const;

  OpImporter &op;
  Tensor corners;
  Scalar mostOverlap, leastScore, sigma;
};
} // namespace

/// Their intersection over their union.
static Scalar getOverlap(ArrayRef<Scalar> x, ArrayRef<Scalar> y) {
  Scalar shared = x[0].like(1), xArea = shared, yArea = shared;
  for (int dim : {0, 1}) {
    Scalar xLow = min(x[dim], x[dim + 2]), xHigh = max(x[dim], x[dim + 2]),
           yLow = min(y[dim], y[dim + 2]), yHigh = max(y[dim], y[dim + 2]);
    xArea = xArea * (xHigh - xLow);
    yArea = yArea * (yHigh - yLow);
    shared = shared * max(min(xHigh, yHigh) - max(xLow, yLow), 0);
  }
  return select((xArea <= 0) | (yArea <= 0), shared.like(0),
                shared / (xArea + yArea - shared));
}

Tensor Suppression::suppress(const Tensor &live, const Tensor &best) const {
  int64_t axis = live.getRank() - 1;
  SmallVector<int64_t> shape(corners.getShape());
  shape.erase(shape.begin() + axis);
  Tensor picked{GatherOp::create(op, corners.getType().clone(shape), corners,
                                 best, axis, axis)};
  return op.generate(
      op.getSizes(live),
      {{live, op.getLoops(0, axis + 1)}, {best, op.getLoops(0, axis)}},
      [&](ArrayRef<Scalar> x) {
        auto getCorners = [&](const Tensor &boxes) {
          return llvm::map_to_vector(
              llvm::seq<int64_t>(4), [&](int64_t corner) {
                SmallVector<Value> at = op.getPositions(boxes.getRank() - 1);
                at.push_back(op.size(corner));
                return op.extract(boxes, at);
              });
        };
        Scalar overlap = getOverlap(getCorners(corners), getCorners(picked));
        Scalar next = select(
            sigma > 0, x[0] * exp(sigma.like(-0.5) / sigma * overlap * overlap),
            select(overlap > mostOverlap, x[0].like(-INFINITY), x[0]));
        return select((next > leastScore) & (convert(x[1], op.getIndexType()) !=
                                             op.position(axis)),
                      next, -INFINITY);
      });
}

std::array<Tensor, 2> Suppression::run(const Tensor &scores,
                                       const Scalar &most) const {
  int64_t axis = scores.getRank() - 1;
  Sizes sizes = op.getSizes(scores);
  Scalar count = min(most, op.size(sizes.back()));
  sizes.back() = count.asSize();
  Tensor first = op.map(scores, [&](ArrayRef<Scalar> x) {
    return select(x[0] > leastScore, x[0], -INFINITY);
  });
  SmallVector<Value> start = {
      op.size(0), first, op.fill(sizes, convert(op.size(0), op.getI32Type())),
      op.fill(sizes, op.constant(scores, -INFINITY))};

  // Each pick depends on the one before, so this is a loop of whole tensors.
  auto goesOn = [&](OpBuilder &, Location, ValueRange state) {
    Scalar greatest = op.extract(
        op.reduce({state[1]}, op.getLoops(0, axis + 1), Combiner::Max), {});
    scf::ConditionOp::create(
        op, (op.size(state[0]) < count) & (greatest > -INFINITY), state);
  };
  auto pick = [&](OpBuilder &, Location, ValueRange state) {
    Tensor live{state[1]}, greatest = op.reduce(live, axis, Combiner::Max);
    Tensor candidates = op.generate(
        op.getSizes(live),
        {{live, op.getLoops(0, axis + 1)}, {greatest, op.getLoops(0, axis)}},
        [&](ArrayRef<Scalar> x) {
          return select(x[0] == x[1],
                        convert(op.position(axis), op.getI32Type()), INT32_MAX);
        });
    Tensor best = op.reduce(candidates, axis, Combiner::Min);
    auto record = [&](const Tensor &own, Value all) {
      Box box = op.getBox({all});
      box.starts.back() = state[0];
      box.sizes.back() = op.getIndexAttr(1);
      return op.insert(op.insertUnitDim(own, axis), {all}, box).value;
    };
    scf::YieldOp::create(
        op, ValueRange{op.size(state[0]) + 1,
                       castValue(op, op.getLoc(), live.getType(),
                                 suppress(live, best)),
                       record(best, state[2]), record(greatest, state[3])});
  };
  auto loop = scf::WhileOp::create(op, ValueRange(start).getTypes(), start,
                                   goesOn, pick);
  return {Tensor{loop.getResult(2)}, Tensor{loop.getResult(3)}};
}

/// The thresholds are the operands from `first` on, as far as there are any.
static FailureOr<Suppression> readThresholds(OpImporter &op, unsigned first,
                                             const Tensor &corners) {
  SmallVector<Scalar> values;
  for (double otherwise : {0.5, -double{INFINITY}, 0.0}) {
    unsigned index = first + values.size();
    PDEV_TRY(value, index < op.operands.size()
                        ? op.getScalarOperand(index)
                        : FailureOr<Scalar>(op.constant(corners, otherwise)));
    values.push_back(convert(value, corners.getElementType()));
  }
  op.check((values[0] >= 0) & (values[0] <= 1),
           "needs an iou_threshold in [0, 1]");
  op.check(values[2] >= 0, "needs a soft_nms_sigma that is not negative");
  return Suppression{op, corners, values[0], values[1], values[2]};
}

/// How many picks each group has.
static Tensor countPicks(OpImporter &op, const Tensor &scores) {
  Tensor isPick = op.map(scores, [&](ArrayRef<Scalar> x) {
    return convert(x[0] > -INFINITY, op.getI32Type());
  });
  return op.reduce(isPick, scores.getRank() - 1, Combiner::Sum);
}

/// Gives dimension `axis` this size, with zeros at its end.
static Tensor padTo(OpImporter &op, const Tensor &tensor, int64_t axis,
                    const Scalar &size) {
  Box box = op.getBox(tensor);
  Sizes sizes = box.sizes;
  sizes[axis] = size.asSize();
  return op.insert(tensor, op.fill(sizes, op.constant(tensor, 0)), box);
}

static Lowered lowerSuppression(OpImporter &op) {
  if (failed(op.requireRank(1, 1, 1)))
    return failure();
  Tensor scores = op.convert(op.operands[1], op.getF32Type());
  PDEV_TRY(most, getIndexOperand(op, 2));
  if (failed(requireSizes(op, op.operands[0],
                          {op.getSizes(scores)[0], op.getIndexAttr(4)})) ||
      failed(require(op, most >= 0, "cannot pick {} boxes", most)))
    return failure();
  PDEV_TRY(suppression,
           readThresholds(op, 3, op.convert(op.operands[0], op.getF32Type())));
  auto [indices, picked] = suppression.run(scores, most);
  Tensor count = countPicks(op, picked);
  bool pads = op.getBool("pad_to_max_output_size");
  SmallVector<Tensor> results = {
      indices, op.convert(picked, op.operands[1].getElementType())};
  results.resize(op.getNumResults() == 3 ? 2 : 1);
  for (Tensor &result : results) {
    result = op.slice(result, 0, op.getIndexAttr(0),
                      convert(op.extract(count, {}), op.getIndexType()).value);
    if (pads)
      result = padTo(op, result, 0, most);
  }
  if (op.getNumResults() > 1)
    results.push_back(count);
  return results;
}

/// Picks within each image and class, and then the best of each image.
static Lowered lowerCombinedSuppression(OpImporter &op) {
  if (failed(op.requireRank(0, 4, 4)) || failed(op.requireRank(1, 3, 3)))
    return failure();
  Tensor scores = op.operands[1];
  Sizes sizes = op.getSizes(scores);
  OpFoldResult images = sizes[0], boxes = sizes[1], classes = sizes[2],
               four = op.getIndexAttr(4);
  PDEV_TRY(perClass, getIndexOperand(op, 2));
  PDEV_TRY(total, getIndexOperand(op, 3));
  PDEV_TRY(given,
           broadcastTo(op, op.operands[0], {images, boxes, classes, four}));
  if (failed(
          require(op, (perClass > 0) & (total > 0), "needs positive limits")))
    return failure();
  auto keep = [](ArrayRef<Scalar> x) { return x[0]; };
  Tensor corners = op.generate({images, classes, boxes, four},
                               {{given, {0, 2, 1, 3}}}, keep);
  PDEV_TRY(suppression, readThresholds(op, 4, corners));
  auto [indices, picked] = suppression.run(
      op.generate({images, classes, boxes}, {{scores, {0, 2, 1}}}, keep),
      perClass);

  Scalar kept = op.size(op.getSizes(picked)[2]), all = op.size(classes) * kept;
  if (op.getBool("pad_per_class"))
    total = min(total, perClass * op.size(classes));
  Tensor flat = op.reshape(picked, {images, all.asSize()});
  auto sort = SortOp::create(op, flat.getType(),
                             flat.getType().clone(op.getI32Type()), flat, 1,
                             /*descending=*/true, /*is_unsigned=*/false);
  auto takeBest = [&](Value sorted) {
    return op.slice({sorted}, 1, op.getIndexAttr(0), min(total, all).asSize());
  };
  Tensor best = takeBest(sort.getValues()),
         order = takeBest(sort.getPositions());
  PDEV_TRY(byClass, gather(op, corners, indices, 2, 2));
  PDEV_TRY(chosen, gather(op, op.reshape(byClass, {images, all.asSize(), four}),
                          order, 1, 1));

  bool clips = op.getBool("clip_boxes", true);
  auto finish = [&](const Tensor &values,
                    function_ref<Scalar(Scalar)> formula) {
    return padTo(op,
                 op.generate(op.getSizes(values),
                             {{values, op.getLoops(0, values.getRank())},
                              {best, {0, 1}}},
                             [&](ArrayRef<Scalar> x) {
                               return select(x[1] > -INFINITY, formula(x[0]),
                                             0);
                             }),
                 1, total);
  };
  return SmallVector<Tensor>{
      finish(chosen, [&](Scalar x) { return clips ? min(max(x, 0), 1) : x; }),
      finish(best, [](Scalar x) { return x; }),
      finish(order,
             [&](Scalar x) {
               return convert(convert(x, op.getIndexType()) / max(kept, 1),
                              scores.getElementType());
             }),
      countPicks(op, best)};
}

OpFamily tf::getSuppressionOps() {
  return {"Non-maximum suppression",
          {
              {"NonMaxSuppressionV2", "TTia->i", Floats, lowerSuppression},
              {"NonMaxSuppressionV3", "TTiaa->i", Floats, lowerSuppression},
              {"NonMaxSuppressionV4", "TTiaa->ii", Floats, lowerSuppression},
              {"NonMaxSuppressionV5", "TTiTTT->iTi", Floats, lowerSuppression},
              {"CombinedNonMaxSuppression", "TTiiTT->TTTi", Floats,
               lowerCombinedSuppression},
          }};
}
