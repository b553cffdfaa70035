//===- Normalization.cpp - Batch and local response normalization ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Ops/Shared.h"
#include "WindowAttributes.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

static double readFloat(OpImporter &op, StringRef name, double otherwise) {
  auto attribute = op.getAttribute<FloatAttr>(name, /*isRequired=*/false);
  return attribute ? attribute.getValueAsDouble() : otherwise;
}

//===----------------------------------------------------------------------===//
// Batch normalization
//===----------------------------------------------------------------------===//

namespace {
/// Arithmetic in f32 on images, and on vectors with an entry per channel.
class BatchNorm {
public:
  static FailureOr<BatchNorm> read(OpImporter &op) {
    size_t format =
        op.getChoice("data_format", {"NHWC", "NCHW", "NDHWC", "NCDHW"});
    DataFormat layout{format < 2 ? 2 : 3, format % 2 == 0};
    if (failed(layout.require(op, 0)))
      return failure();
    return BatchNorm(op, layout.getChannelDim());
  }

  LogicalResult requireVectors(ArrayRef<unsigned> indices) const {
    for (unsigned index : indices) {
      if (!op.operands[index].getElementType().isF32())
        return op.error() << "operand " << index << " must be a tensor of f32";
      if (failed(requireSizes(op, op.operands[index], sizes[channelDim])))
        return failure();
    }
    return success();
  }

  Tensor map(ArrayRef<Tensor> inputs, TensorBuilder::Formula formula) const {
    auto accesses = llvm::map_to_vector(inputs, [&](const Tensor &input) {
      return input.getRank() == 1 ? Access{input, {channelDim}}
                                  : Access{input, op.getLoops(0, sizes.size())};
    });
    return op.generate(sizes, accesses, formula);
  }
  Tensor sum(const Tensor &image) const {
    SmallVector<int64_t> others = op.getLoops(0, sizes.size());
    llvm::erase(others, channelDim);
    return op.reduce(image, others, Combiner::Sum);
  }
  /// The number of elements per channel.
  Scalar getCount() const {
    Sizes others = sizes;
    others.erase(others.begin() + channelDim);
    return convert(op.product(others), op.getF32Type());
  }
  Tensor average(const Tensor &sums) const {
    Scalar count = getCount();
    return op.map(sums, [&](ArrayRef<Scalar> x) { return x[0] / count; });
  }
  Tensor getInverseDeviation(const Tensor &variance) const {
    return op.map(variance, [&](ArrayRef<Scalar> x) {
      return (x[0] + epsilon).apply<math::RsqrtOp>();
    });
  }

  bool isTraining;

private:
  BatchNorm(OpImporter &op, int64_t channelDim)
      : isTraining(op.getBool("is_training", true)), op(op),
        sizes(op.getSizes(op.operands[0])), channelDim(channelDim),
        epsilon(readFloat(op, "epsilon", 1e-4)) {}

  OpImporter &op;
  Sizes sizes;
  int64_t channelDim;
  double epsilon;
};
} // namespace

static Scalar multiply(ArrayRef<Scalar> x) { return x[0] * x[1]; }

/// What only cuDNN fills in.
static Tensor getReserve(OpImporter &op, unsigned result, Sizes sizes) {
  if (TensorType declared = op.getResultType(result); declared.hasStaticShape())
    sizes = getAsIndexOpFoldResult(op.getContext(), declared.getShape());
  return op.fill(sizes, convert(op.size(0), op.getF32Type()));
}

static Lowered lowerBatchNorm(OpImporter &op) {
  PDEV_TRY(norm, BatchNorm::read(op));
  double factor = readFloat(op, "exponential_avg_factor", 1);
  bool readsStatistics = !norm.isTraining || factor != 1;
  if (failed(norm.requireVectors({1, 2})) ||
      (readsStatistics && failed(norm.requireVectors({3, 4}))))
    return failure();
  Tensor input = op.convert(op.operands[0], op.getF32Type());
  Tensor mean = op.operands[3], variance = op.operands[4];
  Tensor runningMean = mean, runningVariance = variance;
  if (norm.isTraining) {
    mean = norm.average(norm.sum(input));
    variance =
        norm.average(norm.sum(norm.map({input, mean}, [](ArrayRef<Scalar> x) {
          return (x[0] - x[1]) * (x[0] - x[1]);
        })));
    Scalar count = norm.getCount(), correction = count / max(count - 1, 1);
    Tensor unbiased =
        op.map(variance, [&](ArrayRef<Scalar> x) { return x[0] * correction; });
    auto update = [&](const Tensor &old, const Tensor &current) {
      if (!readsStatistics)
        return current;
      return op.map({current, old}, [&](ArrayRef<Scalar> x) {
        return x[0] * factor + x[1] * (1 - factor);
      });
    };
    runningMean = update(runningMean, mean);
    runningVariance = update(runningVariance, unbiased);
  }
  Tensor scale =
      op.map({op.operands[1], norm.getInverseDeviation(variance)}, multiply);
  Tensor output =
      norm.map({input, mean, scale, op.operands[2]},
               [](ArrayRef<Scalar> x) { return (x[0] - x[1]) * x[2] + x[3]; });
  SmallVector<Tensor> results = {
      op.convert(output, op.operands[0].getElementType()), runningMean,
      runningVariance, mean, variance};
  if (op.getNumResults() > results.size())
    results.push_back(getReserve(op, results.size(), {}));
  return results;
}

static Lowered lowerBatchNormGradient(OpImporter &op) {
  PDEV_TRY(norm, BatchNorm::read(op));
  if (failed(op.requireSameShape(op.operands[0], op.operands[1])) ||
      failed(norm.requireVectors({2, 3, 4})))
    return failure();
  Tensor gradient = op.convert(op.operands[0], op.getF32Type());
  Tensor input = op.convert(op.operands[1], op.getF32Type());
  Tensor mean = op.operands[3];
  Tensor inverse = norm.getInverseDeviation(op.operands[4]);
  Tensor ofOffset = norm.sum(gradient);
  Tensor covariance =
      norm.sum(norm.map({gradient, input, mean}, [](ArrayRef<Scalar> x) {
        return x[0] * (x[1] - x[2]);
      }));
  Tensor ofScale = op.map({covariance, inverse}, multiply);
  if (norm.isTraining) {
    Tensor slope = op.map({norm.average(ofScale), inverse}, multiply);
    gradient = norm.map(
        {gradient, norm.average(ofOffset), input, mean, slope},
        [](ArrayRef<Scalar> x) { return x[0] - x[1] - (x[2] - x[3]) * x[4]; });
  }
  Tensor ofInput = norm.map(
      {gradient, op.map({op.operands[2], inverse}, multiply)}, multiply);
  Sizes empty = {op.getIndexAttr(0)};
  return SmallVector<Tensor>{
      op.convert(ofInput, op.operands[0].getElementType()), ofScale, ofOffset,
      getReserve(op, 3, empty), getReserve(op, 4, empty)};
}

//===----------------------------------------------------------------------===//
// Local response normalization
//===----------------------------------------------------------------------===//

namespace {
struct LocalResponse {
  static FailureOr<LocalResponse> read(OpImporter &op, unsigned operand);

  /// Over the neighbouring channels.
  Windows windows;
  double alpha, beta;
  /// The base of the power that divides the input.
  Tensor norms;
};
} // namespace

FailureOr<LocalResponse> LocalResponse::read(OpImporter &op, unsigned operand) {
  constexpr int64_t maxRadius = 1 << 20;
  int64_t radius = op.getInt("depth_radius", 5);
  if (radius < 0 || radius > maxRadius)
    return op.error() << "needs a 'depth_radius' in [0, " << maxRadius << "]";
  if (failed(op.requireRank(operand, 4, 4)))
    return failure();
  Tensor input = op.operands[operand];
  Windows windows;
  OpFoldResult none = op.getIndexAttr(0);
  for (OpFoldResult size : op.getSizes(input))
    windows.push_back({1, 1, 1, op.getIndexAttr(1), size, none, none, size});
  windows.back().size = 2 * radius + 1;
  windows.back().span = op.getIndexAttr(2 * radius + 1);
  windows.back().low = windows.back().high = op.getIndexAttr(radius);

  double alpha = readFloat(op, "alpha", 1), bias = readFloat(op, "bias", 1);
  Tensor sums = sumWindows(op, op.map({input, input}, multiply), windows);
  Tensor norms =
      op.map(sums, [&](ArrayRef<Scalar> x) { return x[0] * alpha + bias; });
  return LocalResponse{windows, alpha, readFloat(op, "beta", 0.5), norms};
}

static Scalar raise(const Scalar &base, double exponent) {
  return base.apply<math::PowFOp>(base.like(exponent));
}

static Lowered lowerLocalResponse(OpImporter &op) {
  PDEV_TRY(response, LocalResponse::read(op, 0));
  return op.map({op.operands[0], response.norms}, [&](ArrayRef<Scalar> x) {
    return x[0] * raise(x[1], -response.beta);
  });
}

static Lowered lowerLocalResponseGradient(OpImporter &op) {
  Tensor gradient = op.operands[0], input = op.operands[1];
  Tensor output = op.operands[2];
  PDEV_TRY(response, LocalResponse::read(op, 1));
  if (failed(op.requireSameShape(input, gradient)) ||
      failed(op.requireSameShape(input, output)))
    return failure();
  Tensor terms = op.map({gradient, output, response.norms},
                        [](ArrayRef<Scalar> x) { return x[0] * x[1] / x[2]; });
  Tensor sums = sumWindows(op, terms, response.windows);
  return op.map({gradient, response.norms, input, sums},
                [&](ArrayRef<Scalar> x) {
                  return x[0] * raise(x[1], -response.beta) -
                         x[2] * x[3] * (2 * response.alpha * response.beta);
                });
}

OpFamily tf::getNormalizationOps() {
  return {"Normalization",
          {
              {"FusedBatchNorm", "TTTTT->TTTTT", Floats, lowerBatchNorm},
              {"FusedBatchNormV2", "Taaaa->Taaaa", Floats, lowerBatchNorm},
              {"FusedBatchNormV3", "Taaaa->Taaaaa", Floats, lowerBatchNorm},
              {"FusedBatchNormGrad", "TTTTT->TTTTT", Floats,
               lowerBatchNormGradient},
              {"FusedBatchNormGradV2", "TTaaa->Taaaa", Floats,
               lowerBatchNormGradient},
              {"FusedBatchNormGradV3", "TTaaaa->Taaaa", Floats,
               lowerBatchNormGradient},
              {"LRN", "T->T", Floats, computeInF32(lowerLocalResponse)},
              {"LRNGrad", "TTT->T", Floats,
               computeInF32(lowerLocalResponseGradient)},
          }};
}
