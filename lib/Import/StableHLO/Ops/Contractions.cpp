//===- Contractions.cpp - Products of tensors, and convolutions -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Ops/Shared.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::hlo;

/// Applies a product of real tensors to the first two operands, in a type that
/// holds them and the result. That is as precise as any precision asks.
static Tensor multiplyOperands(
    OpImporter &op,
    function_ref<Tensor(const Tensor &, const Tensor &)> multiply) {
  op.ignore({"allow_imprecise_accumulation", "lhs_component_count",
             "lhs_precision_type", "num_primitive_operations",
             "precision_config", "rhs_component_count", "rhs_precision_type"});
  Type result = op.getResultType(),
       common = result.isInteger(1) ? op.getI64Type() : getComputeType(result);
  auto sums =
      op.getAttribute<TypeAttr>("accumulation_type", /*isRequired=*/false);
  for (Type other : {op.getOperandType(0), op.getOperandType(1),
                     sums ? sums.getValue() : result})
    if (getPartType(other).isFloat() && !common.isF64())
      common = getComputeType(other);
  auto widen = [&](unsigned index) {
    Type type = op.getOperandType(index);
    Parts parts = isEncoded(type) ? decode(op, op.operands[index], type)
                                  : Parts{op.operands[index]};
    return parts.map(
        [&](const Tensor &part) { return op.convert(part, common); });
  };
  Parts product = multiplyParts(op, widen(0), widen(1), multiply);
  return product.im.value ? encode(op, product, result)
                          : op.convertElements(product.re, common, result);
}

/// Each dimension has a label, and those that the result lacks are summed over.
static Lowered contractLabels(OpImporter &op, const Shape &lhs,
                              const Shape &rhs, const Shape &result) {
  Shape loops = result, sizes(result.size(), -1);
  Access accesses[2];
  for (auto [access, labels, operand] :
       llvm::zip(accesses, std::array{lhs, rhs}, op.operands)) {
    for (auto [label, size] : llvm::zip_equal(labels, operand.getShape())) {
      int64_t loop =
          access.loops.emplace_back(llvm::find(loops, label) - loops.begin());
      if (loop == std::ssize(loops)) {
        loops.push_back(label);
        sizes.push_back(-1);
      }
      if (failed(op.require(
              sizes[loop] == -1 || sizes[loop] == size,
              "equal sizes in its batching and contracting dimensions")))
        return failure();
      sizes[loop] = size;
    }
  }
  sizes.truncate(result.size());
  if (failed(op.requireValid(sizes)))
    return failure();
  return multiplyOperands(op, [&](const Tensor &x, const Tensor &y) {
    return op.contract(op.toSizes(sizes), {x, accesses[0].loops},
                       {y, accesses[1].loops});
  });
}

namespace {
struct DotLabels {
  static FailureOr<DotLabels> get(OpImporter &op);
  Shape lhs, rhs, result;
};
} // namespace

FailureOr<DotLabels> DotLabels::get(OpImporter &op) {
  int64_t ranks[] = {op.operands[0].getRank(), op.operands[1].getRank()};
  Shape batch[2], paired[2];
  for (auto [side, name] :
       llvm::enumerate(std::array<std::string, 2>{"lhs", "rhs"})) {
    paired[side] = batch[side] = op.getInts(name + "_batching_dimensions");
    llvm::append_range(paired[side],
                       op.getInts(name + "_contracting_dimensions"));
    if (failed(op.requireDims(paired[side], ranks[side],
                              "its batching and contracting dimensions")))
      return failure();
  }
  if (failed(op.require(
          batch[0].size() == batch[1].size() &&
              paired[0].size() == paired[1].size(),
          "as many batching and contracting dimensions on both sides")))
    return failure();
  DotLabels labels{op.getLoops(0, ranks[0]),
                   op.getLoops(ranks[0], ranks[0] + ranks[1]), batch[0]};
  for (auto [left, right] : llvm::zip_equal(paired[0], paired[1]))
    labels.rhs[right] = left;
  llvm::append_range(labels.result, getOtherDims(ranks[0], paired[0]));
  llvm::append_range(labels.result,
                     pick(labels.rhs, getOtherDims(ranks[1], paired[1])));
  return labels;
}

/// Whether `value` has just lost a first dimension of size 1.
static bool isSqueezed(Value value) {
  Operation *reshape = value.getDefiningOp();
  if (!reshape || reshape->getName().stripDialect() != "reshape")
    return false;
  auto before = cast<ShapedType>(reshape->getOperand(0).getType()),
       after = cast<ShapedType>(value.getType());
  return before.hasStaticShape() && before.getRank() == after.getRank() + 1 &&
         before.getShape().drop_front() == after.getShape();
}

static Lowered lowerDotGeneral(OpImporter &op) {
  PDEV_TRY(labels, DotLabels::get(op));
  if (!llvm::all_of(op.getSource()->getOperands(), isSqueezed))
    return contractLabels(op, labels.lhs, labels.rhs, labels.result);

  // `jnp.matmul` drops a batch of 1 and puts it back. With it kept, those
  // reshapes cancel, and no longer stand in the way of fusion.
  for (Tensor &operand : op.operands) {
    Shape shape = {1};
    llvm::append_range(shape, operand.getShape());
    operand = op.reshapeTo(operand, shape);
  }
  for (Shape *own : {&labels.lhs, &labels.rhs, &labels.result})
    own->insert(own->begin(), -1);
  PDEV_TRY(product, contractLabels(op, labels.lhs, labels.rhs, labels.result));
  return op.reshapeTo(product.front(), product.front().getShape().drop_front());
}

static Lowered lowerDot(OpImporter &op) {
  int64_t left = op.operands[0].getRank(), right = op.operands[1].getRank();
  if (failed(op.require(left >= 1 && left <= 2 && right >= 1 && right <= 2,
                        "vectors or matrices")))
    return failure();
  return contractLabels(op, op.getLoops(0, left),
                        op.getLoops(left - 1, left + right - 1),
                        getOtherDims(left + right - 1, left - 1));
}

/// The left side gets a dimension for the groups, and is zero outside each
/// one's rows.
static Lowered lowerRaggedDot(OpImporter &op) {
  PDEV_TRY(labels, DotLabels::get(op));
  Tensor lhs = op.operands[0],
         lengths = op.convert(op.operands[2], op.getI64Type());
  PDEV_TRY(ragged, op.getDims("lhs_ragged_dimensions", lhs.getRank()));
  PDEV_TRY(groupDims,
           op.getDims("rhs_group_dimensions", op.operands[1].getRank()));
  if (failed(op.require(ragged.size() == 1 && groupDims.size() <= 1 &&
                            lengths.getRank() == 1,
                        "one ragged dimension, and a vector of group sizes")))
    return failure();
  int64_t rank = lhs.getRank(),
          group = groupDims.empty() ? -1 : labels.rhs[groupDims.front()];
  bool isContracted = !llvm::is_contained(labels.result, ragged.front());
  if (!isContracted && groupDims.empty())
    return contractLabels(op, labels.lhs, labels.rhs, labels.result);
  if (failed(op.require(isContracted ? groupDims.empty() : group >= rank,
                        "a group dimension only for ragged rows")))
    return failure();
  llvm::erase(labels.result, group);
  if (isContracted)
    labels.result.insert(labels.result.begin(), group);
  labels.lhs.insert(labels.lhs.begin(), group);
  Shape shape(lhs.getShape());
  shape.insert(shape.begin(), lengths.getShape().front());
  if (failed(op.requireValid(shape)))
    return failure();
  Tensor ends = op.scan(lengths, 0, Combiner::Sum, /*isExclusive=*/false,
                        /*isReverse=*/false);
  op.operands[0] = op.generate(
      op.toSizes(shape),
      {{lhs, op.getLoops(1, rank + 1)}, {ends, {0}}, {lengths, {0}}},
      [&](ArrayRef<Scalar> x) {
        Scalar row = convert(op.position(ragged.front() + 1), op.getI64Type());
        return select((row >= x[1] - x[2]) & (row < x[1]), x[0], 0);
      });
  return contractLabels(op, labels.lhs, labels.rhs, labels.result);
}

namespace {
/// The input, the kernel or the output of a convolution. Each dimension of
/// `pdev.convolution` has a letter or a digit.
struct Role {
  /// Its two dimensions that no window slides along, and then the others.
  static FailureOr<Shape> readDims(OpImporter &op, const std::string &name,
                                   StringRef first, StringRef second,
                                   int64_t rank);
  /// `parts` has the letters for the two, and `sizes` a size for each label.
  Role(ArrayRef<int64_t> dims, ArrayRef<std::string> parts,
       std::map<char, int64_t> sizes);

  std::string labels;
  /// As the op has it, and with the groups as a dimension of their own.
  Shape shape, grouped;
};
} // namespace

FailureOr<Shape> Role::readDims(OpImporter &op, const std::string &name,
                                StringRef first, StringRef second,
                                int64_t rank) {
  Shape dims = {op.getInt((name + "_" + first + "_dimension").str()),
                op.getInt((name + "_" + second + "_dimension").str())};
  llvm::append_range(dims, op.getInts(name + "_spatial_dimensions"));
  if (failed(op.requireDims(dims, rank, "its dimension numbers")) ||
      failed(op.require(std::ssize(dims) == rank,
                        "a dimension number for each dimension")))
    return failure();
  return dims;
}

Role::Role(ArrayRef<int64_t> dims, ArrayRef<std::string> parts,
           std::map<char, int64_t> sizes) {
  for (int64_t place : invertPermutationVector(dims)) {
    shape.push_back(1);
    for (char label : place < 2 ? parts[place] : std::to_string(place - 2)) {
      labels += label;
      shape.back() *= grouped.emplace_back(sizes[label]);
    }
  }
}

static Lowered lowerConvolution(OpImporter &op) {
  constexpr int64_t maxSpatial = 10;
  Tensor input = op.operands[0], kernel = op.operands[1];
  int64_t rank = input.getRank(), numSpatial = rank - 2;
  if (failed(op.require(numSpatial >= 0 && numSpatial <= maxSpatial &&
                            kernel.getRank() == rank,
                        "operands of one rank, from 2 to 12")))
    return failure();
  PDEV_TRY(inputDims, Role::readDims(op, "input", "batch", "feature", rank));
  PDEV_TRY(kernelDims, Role::readDims(op, "kernel", "input_feature",
                                      "output_feature", rank));
  PDEV_TRY(outputDims, Role::readDims(op, "output", "batch", "feature", rank));
  PDEV_TRY(strides, op.getList("window_strides", numSpatial, 1, 1));
  PDEV_TRY(spreads, op.getList("lhs_dilation", numSpatial, 1, 1));
  PDEV_TRY(dilations, op.getList("rhs_dilation", numSpatial, 1, 1));
  PDEV_TRY(reversals, op.getList("window_reversal", numSpatial, 0, 0));
  PDEV_TRY(pads, op.getList("padding", 2 * numSpatial, INT64_MIN, 0));
  if (op.operands.size() > 2) {
    PDEV_TRY(given, op.getConstantOperand(2, 2 * numSpatial, INT64_MIN));
    pads = given;
  }
  Shape have = pick(input.getShape(), inputDims),
        taps = pick(kernel.getShape(), kernelDims);
  int64_t ofFeatures = op.getInt("feature_group_count"),
          ofBatch = op.getInt("batch_group_count"),
          groups = std::max(ofFeatures, ofBatch);
  if (failed(op.require(
          std::min(ofFeatures, ofBatch) == 1 && have[0] % ofBatch == 0 &&
              have[1] % ofFeatures == 0 && have[1] / ofFeatures == taps[0] &&
              taps[1] % groups == 0,
          "a batch and features that its groups divide, and the kernel's input "
          "features in each group")))
    return failure();

  std::map<char, int64_t> inputSizes = {{'n', have[0] / ofBatch},
                                        {'g', groups},
                                        {'c', taps[0]},
                                        {'f', taps[1] / groups}},
                          kernelSizes = inputSizes, outputSizes = inputSizes;
  Shape lows, highs, reversed;
  for (int64_t dim : llvm::seq(numSpatial)) {
    auto digit = static_cast<char>('0' + dim);
    PDEV_TRY(padded, getPaddedSize(op, have[dim + 2], spreads[dim],
                                   lows.emplace_back(pads[2 * dim]),
                                   highs.emplace_back(pads[2 * dim + 1])));
    PDEV_TRY(count, countWindows(op, padded, taps[dim + 2], dilations[dim],
                                 strides[dim]));
    inputSizes[digit] = have[dim + 2];
    kernelSizes[digit] = taps[dim + 2];
    outputSizes[digit] = count;
    if (reversals[dim] != 0)
      reversed.push_back(kernelDims[dim + 2]);
  }
  // A depthwise convolution has no dimension within a group.
  std::string g = groups > 1 ? "g" : "",
              c = groups > 1 && taps[0] == 1 ? "" : "c",
              f = groups > 1 && taps[1] == groups ? "" : "f";
  Role left(inputDims, {ofBatch > 1 ? "gn" : "n", ofFeatures > 1 ? g + c : c},
            inputSizes),
      right(kernelDims, {c, g + f}, kernelSizes),
      output(outputDims, {"n", g + f}, outputSizes);
  if (failed(op.requireValid(output.shape)))
    return failure();
  op.ignore({"precision_config"});
  if (llvm::is_contained(output.shape, 0) || llvm::is_contained(have, 0) ||
      llvm::is_contained(taps, 0))
    return op.fill(op.toSizes(output.shape),
                   encode(op.size(0), op.getResultType()));
  op.operands[1] = reverseDims(op, kernel, reversed);
  return multiplyOperands(op, [&](const Tensor &x, const Tensor &weights) {
    Value result = ConvolutionOp::create(
        op, x.getType().clone(output.grouped), op.reshapeTo(x, left.grouped),
        op.reshapeTo(weights, right.grouped),
        left.labels + "," + right.labels + "->" + output.labels, strides, lows,
        highs, dilations, spreads);
    return op.reshapeTo(x.like(result), output.shape);
  });
}

OpFamily hlo::getContractionOps() {
  return {"Contractions",
          {
              {"dot", "aa->a", AllTypes, lowerDot},
              {"dot_general", "aa->a", AllTypes, lowerDotGeneral},
              {"chlo.ragged_dot", "aai->a", AllTypes, lowerRaggedDot},
              {"convolution", "aa->a", AllTypes, lowerConvolution},
              {"dynamic_conv", "aai->a", AllTypes, lowerConvolution},
          }};
}
