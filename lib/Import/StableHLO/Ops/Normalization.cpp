//===- Normalization.cpp - Batch normalisation ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Ops/Shared.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::hlo;

namespace {
/// Decoded operands, which are data of the first one's shape, or have an
/// element for each feature.
class BatchNorm {
public:
  static FailureOr<BatchNorm> get(OpImporter &op, size_t numPerFeature);

  Tensor map(ArrayRef<Tensor> data, ArrayRef<Tensor> perFeature,
             TensorBuilder::Formula formula) const;
  Tensor sum(const Tensor &data) const {
    return op.reduce(data, getOtherDims(data.getRank(), axis), Combiner::Sum);
  }
  Tensor average(const Tensor &data) const {
    return op.map(sum(data), [&](ArrayRef<Scalar> x) { return x[0] / count; });
  }
  /// The first operand, with a mean of 0 and a variance of 1.
  Tensor standardize(const Tensor &mean, const Tensor &variance) const {
    return map(operands[0], {mean, variance}, [&](ArrayRef<Scalar> x) {
      return (x[0] - x[1]) * getFactor(x[2]);
    });
  }
  Scalar getFactor(const Scalar &variance) const {
    return (variance + epsilon).apply<math::RsqrtOp>();
  }
  Tensor normalize(const Tensor &mean, const Tensor &variance) const {
    return map(standardize(mean, variance), {operands[1], operands[2]},
               [](ArrayRef<Scalar> x) { return x[0] * x[1] + x[2]; });
  }
  Tensors finish(ArrayRef<Tensor> results) const {
    return llvm::map_to_vector(results, [&](const Tensor &result) {
      return encode(op, {result}, op.getOperandType());
    });
  }

  OpImporter &op;
  Tensors operands;
  int64_t axis;
  double epsilon, count;
};
} // namespace

FailureOr<BatchNorm> BatchNorm::get(OpImporter &op, size_t numPerFeature) {
  ArrayRef<int64_t> shape = op.operands[0].getShape();
  auto epsilon = op.getAttribute<FloatAttr>("epsilon");
  PDEV_TRY(axis, op.getDim("feature_index", std::ssize(shape)));
  Tensors operands;
  for (auto [index, operand] : llvm::enumerate(op.operands)) {
    if (failed(op.requireShape(operand, index >= 1 && index <= numPerFeature
                                            ? shape.slice(axis, 1)
                                            : shape)))
      return failure();
    operands.push_back(decode(op, operand, op.getOperandType()).re);
  }
  return BatchNorm{
      op, operands, axis, epsilon.getValueAsDouble(),
      llvm::product_of(pick(shape, getOtherDims(std::ssize(shape), axis)),
                       1.0)};
}

Tensor BatchNorm::map(ArrayRef<Tensor> data, ArrayRef<Tensor> perFeature,
                      TensorBuilder::Formula formula) const {
  SmallVector<Access> accesses;
  for (const Tensor &tensor : data)
    accesses.push_back({tensor, op.getLoops(0, tensor.getRank())});
  for (const Tensor &tensor : perFeature)
    accesses.push_back({tensor, {axis}});
  return op.generate(op.getSizes(data.front()), accesses, formula);
}

static Lowered lowerInference(OpImporter &op) {
  PDEV_TRY(norm, BatchNorm::get(op, 4));
  return norm.finish(norm.normalize(norm.operands[3], norm.operands[4]));
}

static Lowered lowerTraining(OpImporter &op) {
  PDEV_TRY(norm, BatchNorm::get(op, 2));
  Tensor mean = norm.average(norm.operands[0]);
  Tensor variance =
      norm.average(norm.map(norm.operands[0], mean, [](ArrayRef<Scalar> x) {
        return (x[0] - x[1]) * (x[0] - x[1]);
      }));
  return norm.finish({norm.normalize(mean, variance), mean, variance});
}

static Lowered lowerGradient(OpImporter &op) {
  PDEV_TRY(norm, BatchNorm::get(op, 3));
  Tensor standard = norm.standardize(norm.operands[2], norm.operands[3]),
         gradient = norm.operands[4];
  Tensor ofScale =
             norm.sum(op.map({gradient, standard},
                             [](ArrayRef<Scalar> x) { return x[0] * x[1]; })),
         ofOffset = norm.sum(gradient);
  Tensor ofData =
      norm.map({gradient, standard},
               {ofScale, ofOffset, norm.operands[1], norm.operands[3]},
               [&](ArrayRef<Scalar> x) {
                 return (x[0] - (x[1] * x[2] + x[3]) / norm.count) * x[4] *
                        norm.getFactor(x[5]);
               });
  return norm.finish({ofData, ofScale, ofOffset});
}

OpFamily hlo::getNormalizationOps() {
  return {"Normalisation",
          {
              {"batch_norm_inference", "TTTTT->T", Floats, lowerInference},
              {"batch_norm_training", "TTT->TTT", Floats, lowerTraining},
              {"batch_norm_grad", "TTTTT->TTT", Floats, lowerGradient},
          }};
}
