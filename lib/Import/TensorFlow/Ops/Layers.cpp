//===- Layers.cpp - Dense layers, softmax and losses ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpImporter.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pdev::tf;

static Lowered lowerMatMul(OpImporter &op) {
  op.ignore({"grad_a", "grad_b"});
  if (failed(op.requireRank(0, 2, 2)) || failed(op.requireRank(1, 2, 2)))
    return failure();
  enum : unsigned { M, N, K };
  SmallVector<unsigned> aLoops = {M, K}, bLoops = {K, N};
  Sizes a = op.getSizes(op.operands[0]), b = op.getSizes(op.operands[1]);
  for (auto [name, loops, sizes] : {std::tuple("transpose_a", &aLoops, &a),
                                    std::tuple("transpose_b", &bLoops, &b)}) {
    if (op.getBool(name)) {
      std::swap(loops->front(), loops->back());
      std::swap(sizes->front(), sizes->back());
    }
  }
  if (failed(op.requireEqual(a[1], b[0], "inner dimensions")))
    return failure();

  Tensor zeros = op.fill({a[0], b[1]},
                         convert(op.size(0), op.operands[0].getElementType()));
  auto getMap = [&](ArrayRef<unsigned> loops) {
    return AffineMap::getMultiDimMapWithTargets(3, loops, op.getContext());
  };
  return zeros.like(linalg::ContractOp::create(
                        op, zeros.getType(),
                        ValueRange{op.operands[0], op.operands[1]}, zeros.value,
                        op.getAffineMapArrayAttr(
                            {getMap(aLoops), getMap(bLoops), getMap({M, N})}))
                        .getResult(0));
}

static FailureOr<int64_t> getChannelAxis(OpImporter &op) {
  if (failed(op.requireRank(0, 2)))
    return failure();
  bool isLast = op.getChoice("data_format", {"NHWC", "NCHW"}) == 0;
  return isLast ? op.operands[0].getRank() - 1 : 1;
}

static Lowered lowerBiasAdd(OpImporter &op) {
  Tensor input = op.operands[0], bias = op.operands[1];
  PDEV_TRY(axis, getChannelAxis(op));
  Sizes sizes = op.getSizes(input);
  if (failed(op.requireRank(1, 1, 1)) ||
      failed(
          op.requireEqual(sizes[axis], op.getSizes(bias)[0], "channel counts")))
    return failure();
  return op.generate(sizes,
                     {{input, op.getLoops(0, input.getRank())}, {bias, {axis}}},
                     [](ArrayRef<Scalar> x) { return x[0] + x[1]; });
}

static Lowered lowerBiasAddGrad(OpImporter &op) {
  PDEV_TRY(axis, getChannelAxis(op));
  SmallVector<int64_t> others = op.getLoops(0, op.operands[0].getRank());
  llvm::erase(others, axis);
  return op.reduce(op.operands[0], others, Combiner::Sum);
}

namespace {
/// The parts of a softmax along the last axis.
class Softmax {
public:
  Softmax(OpImporter &op, const Tensor &logits)
      : op(op), logits(logits), axis(logits.getRank() - 1),
        maxima(op.reduce(logits, axis, Combiner::Max)),
        exponentials(mapRows({all(logits), rows(maxima)},
                             [](ArrayRef<Scalar> x) {
                               return (x[0] - x[1]).apply<math::ExpOp>();
                             })),
        sums(op.reduce(exponentials, axis, Combiner::Sum)) {}

  Access all(const Tensor &tensor) const {
    return {tensor, op.getLoops(0, axis + 1)};
  }
  Access rows(const Tensor &tensor) const {
    return {tensor, op.getLoops(0, axis)};
  }
  Tensor mapRows(ArrayRef<Access> inputs,
                 TensorBuilder::Formula formula) const {
    return op.generate(op.getSizes(logits), inputs, formula);
  }

  Tensor getProbabilities() const {
    return mapRows({all(exponentials), rows(sums)},
                   [](ArrayRef<Scalar> x) { return x[0] / x[1]; });
  }
  Tensor getLogProbabilities() const {
    Tensor logs = op.map(
        sums, [](ArrayRef<Scalar> x) { return x[0].apply<math::LogOp>(); });
    return mapRows({all(logits), rows(maxima), rows(logs)},
                   [](ArrayRef<Scalar> x) { return x[0] - x[1] - x[2]; });
  }

private:
  OpImporter &op;
  Tensor logits;
  int64_t axis;
  Tensor maxima, exponentials, sums;
};
} // namespace

static Lowering softmax(Tensor (Softmax::*get)() const) {
  return computeInF32([=](OpImporter &op) -> Lowered {
    if (failed(op.requireRank(0, 1)))
      return failure();
    return (Softmax(op, op.operands[0]).*get)();
  });
}

static Lowered lowerCrossEntropy(OpImporter &op) {
  PDEV_TRY(logits, op.mapBroadcast(op.operands,
                                   [](ArrayRef<Scalar> x) { return x[0]; }));
  PDEV_TRY(labels, op.mapBroadcast(op.operands,
                                   [](ArrayRef<Scalar> x) { return x[1]; }));
  if (logits.getRank() != 2)
    return op.error() << "needs operands that broadcast to rank 2";
  Softmax parts(op, logits);
  Tensor terms = op.map({parts.getLogProbabilities(), labels},
                        [](ArrayRef<Scalar> x) { return -x[0] * x[1]; });
  Tensor gradient = op.map({parts.getProbabilities(), labels},
                           [](ArrayRef<Scalar> x) { return x[0] - x[1]; });
  return SmallVector<Tensor>{op.reduce(terms, 1, Combiner::Sum), gradient};
}

static Lowered lowerSparseCrossEntropy(OpImporter &op) {
  if (failed(op.requireRank(0, 2, 2)) || failed(op.requireRank(1, 1, 1)))
    return failure();
  Tensor logits = op.operands[0];
  Sizes sizes = op.getSizes(logits);
  if (failed(op.requireEqual(sizes[0], op.getSizes(op.operands[1])[0],
                             "batch sizes")))
    return failure();
  Tensor labels = op.checkIndices(op.operands[1], sizes[1], "label");

  Softmax parts(op, logits);
  auto withLabels = [&](const Tensor &input,
                        Scalar (*formula)(Scalar, Scalar)) {
    return parts.mapRows(
        {parts.all(input), parts.rows(labels)}, [&](ArrayRef<Scalar> x) {
          return formula(x[0],
                         convert(x[1], op.getIndexType()) == op.position(1));
        });
  };
  Tensor terms =
      withLabels(parts.getLogProbabilities(), [](Scalar x, Scalar isLabel) {
        return select(isLabel, -x, 0);
      });
  Tensor gradient =
      withLabels(parts.getProbabilities(), [](Scalar x, Scalar isLabel) {
        return select(isLabel, x - 1, x);
      });
  return SmallVector<Tensor>{op.reduce(terms, 1, Combiner::Sum), gradient};
}

OpFamily mlir::pdev::tf::getLayerOps() {
  return {"Layers",
          {
              {"MatMul", "TT->T", Numbers, computeInF32(lowerMatMul)},
              {"BiasAdd", "TT->T", Numbers, lowerBiasAdd},
              {"BiasAddGrad", "T->T", Numbers, computeInF32(lowerBiasAddGrad)},
              {"Softmax", "T->T", Floats, softmax(&Softmax::getProbabilities)},
              {"LogSoftmax", "T->T", Floats,
               softmax(&Softmax::getLogProbabilities)},
              {"SoftmaxCrossEntropyWithLogits", "TT->TT", Floats,
               computeInF32(lowerCrossEntropy)},
              {"SparseSoftmaxCrossEntropyWithLogits", "Ti->TT", Floats,
               computeInF32(lowerSparseCrossEntropy)},
          }};
}
