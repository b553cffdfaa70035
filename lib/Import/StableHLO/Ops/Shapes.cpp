//===- Shapes.cpp - Ops that make or move elements ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Ops/Shared.h"
#include "ParallelDevice/Dialect/Utils/Padding.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::hlo;

static Lowered lowerConstant(OpImporter &op) {
  auto given = op.getAttribute<ElementsAttr>("value");
  auto value = dyn_cast_or_null<DenseIntOrFPElementsAttr>(given);
  if (auto resource = dyn_cast_or_null<DenseResourceElementsAttr>(given))
    if (bool isSplat = false;
        isSupportedElement(resource.getElementType()) &&
        DenseElementsAttr::isValidRawBuffer(resource.getType(),
                                            resource.getData(), isSplat))
      value =
          cast<DenseIntOrFPElementsAttr>(DenseElementsAttr::getFromRawBuffer(
              resource.getType(), resource.getData()));
  if (failed(op.require(value && value.getElementType() == op.getResultType() &&
                            isa<RankedTensorType>(value.getType()),
                        "a dense value of its result's type")))
    return failure();
  return createConstant(op, value);
}

static Lowered lowerConstantLike(OpImporter &op) {
  auto value = op.getAttribute<TypedAttr>("value");
  if (failed(op.require(isa_and_nonnull<FloatAttr, IntegerAttr>(value) &&
                            value.getType() == op.getResultType(),
                        "a number of its result's type")))
    return failure();
  auto type = op.operands[0].getType().clone(value.getType());
  return createConstant(
      op, cast<DenseIntOrFPElementsAttr>(
              DenseElementsAttr::get(type, ArrayRef<Attribute>(value))));
}

/// The dynamic forms of ops have the result's shape as their last operand.
static FailureOr<Shape> getTargetShape(OpImporter &op) {
  if (!op.getSource()->getName().stripDialect().starts_with("dynamic_"))
    return op.getResultShape();
  int64_t rank =
      cast<RankedTensorType>(op.getSource()->getResult(0).getType()).getRank();
  PDEV_TRY(shape, op.getConstantOperand(op.operands.size() - 1, rank, 0));
  if (failed(op.requireValid(shape)))
    return failure();
  return shape;
}

static Lowered lowerIota(OpImporter &op) {
  PDEV_TRY(shape, getTargetShape(op));
  PDEV_TRY(dim, op.getDim("iota_dimension", std::ssize(shape)));
  Type counter =
      llvm::isInt<32>(shape[dim]) ? op.getI32Type() : op.getI64Type();
  return op.generate(op.toSizes(shape), {}, [&](ArrayRef<Scalar>) {
    return encode(convert(op.position(dim), counter), op.getResultType());
  });
}

static Lowered lowerReshape(OpImporter &op) {
  PDEV_TRY(shape, getTargetShape(op));
  if (failed(op.require(ShapedType::getNumElements(shape) ==
                            op.operands[0].getType().getNumElements(),
                        "a result with as many elements as its operand")))
    return failure();
  return op.reshapeTo(op.operands[0], shape);
}

static Lowered broadcastAlong(OpImporter &op, ArrayRef<int64_t> shape,
                              Shape loops) {
  Tensor input = op.operands[0];
  if (failed(op.require(std::ssize(loops) == input.getRank(),
                        "a dimension for each of its operand's")))
    return failure();
  if (input.getRank() == 0 && !shape.empty())
    if (TypedAttr known = op.state.evaluator.getElement(input, {}))
      return op.fill(op.toSizes(shape),
                     {&op, arith::ConstantOp::create(op, known)});
  // A broadcast may only add dimensions of size 1.
  bool onlyReshapes =
      llvm::is_sorted(loops) &&
      ShapedType::getNumElements(shape) == input.getType().getNumElements();
  for (auto [loop, size] : llvm::zip_equal(loops, input.getShape())) {
    if (failed(op.require(size == 1 || size == shape[loop],
                          "dimensions of size 1, or of the result's size")))
      return failure();
    if (size != shape[loop])
      loop = noLoop;
  }
  if (onlyReshapes && input.getRank() > 0)
    return op.reshapeTo(input, shape);
  return op.generate(op.toSizes(shape), {{input, loops}},
                     [](ArrayRef<Scalar> x) { return x[0]; });
}

static Lowered lowerBroadcastInDim(OpImporter &op) {
  op.ignore({"known_expanding_dimensions", "known_nonexpanding_dimensions"});
  PDEV_TRY(shape, getTargetShape(op));
  PDEV_TRY(dims, op.getDims("broadcast_dimensions", std::ssize(shape)));
  return broadcastAlong(op, shape, dims);
}

static Lowered lowerBroadcast(OpImporter &op) {
  Shape shape = op.getInts("broadcast_sizes");
  int64_t added = std::ssize(shape);
  llvm::append_range(shape, op.operands[0].getShape());
  if (failed(op.requireValid(shape)))
    return failure();
  return broadcastAlong(op, shape, op.getLoops(added, std::ssize(shape)));
}

/// Writes a product in another order. JAX transposes each weight's gradient.
static std::optional<Tensor> reorderProduct(OpImporter &op,
                                            ArrayRef<int64_t> order) {
  Value source = op.getSource()->getOperand(0);
  auto product = op.operands[0].value.getDefiningOp<linalg::ContractOp>();
  if (!product || isa<BlockArgument>(source) || !source.hasOneUse() ||
      !product->use_empty())
    return std::nullopt;
  // The kernels need a batch to stay outermost.
  auto dims = linalg::inferContractionDims(product);
  if (failed(dims) || !dims->batch.empty())
    return std::nullopt;
  SmallVector<int64_t> places = invertPermutationVector(order);
  auto getAccess = [&](unsigned index) {
    Access access{op.operands[0].like(product.getInputs()[index]), {}};
    for (AffineExpr expr : product.getIndexingMapsArray()[index].getResults()) {
      unsigned loop = cast<AffineDimExpr>(expr).getPosition();
      access.loops.push_back(loop < places.size() ? places[loop] : loop);
    }
    return access;
  };
  return op.contract(applyPermutation(op.getSizes(op.operands[0]), order),
                     getAccess(0), getAccess(1));
}

static Lowered lowerTranspose(OpImporter &op) {
  int64_t rank = op.operands[0].getRank();
  PDEV_TRY(order, op.getDims("permutation", rank));
  if (failed(op.require(std::ssize(order) == rank,
                        "a permutation of all dimensions")))
    return failure();
  if (std::optional<Tensor> product = reorderProduct(op, order))
    return *product;
  return op.transpose(op.operands[0], order);
}

static Lowered lowerReverse(OpImporter &op) {
  PDEV_TRY(dims, op.getDims("dimensions", op.operands[0].getRank()));
  return reverseDims(op, op.operands[0], dims);
}

static Lowered lowerConcatenate(OpImporter &op) {
  Shape shape(op.operands[0].getShape());
  PDEV_TRY(dim, op.getDim("dimension", std::ssize(shape)));
  SmallVector<Value> parts;
  int64_t total = 0;
  for (const Tensor &part : op.operands) {
    total += shape[dim] = part.getRank() > dim ? part.getShape()[dim] : 0;
    if (failed(op.requireShape(part, shape)) || failed(op.requireValid(total)))
      return failure();
    if (shape[dim] > 0)
      parts.push_back(part);
  }
  return parts.empty() ? op.operands[0]
                       : Tensor{op.createOrFold<tensor::ConcatOp>(dim, parts)};
}

/// A list that is an attribute, or in the op's dynamic form an operand.
static FailureOr<Shape> getPerDim(OpImporter &op, StringRef name,
                                  unsigned operand, int64_t least) {
  int64_t rank = op.operands[0].getRank();
  return operand < op.operands.size()
             ? op.getConstantOperand(operand, rank, least)
             : op.getList(name, rank, least);
}

static Lowered lowerSlice(OpImporter &op) {
  Tensor input = op.operands[0];
  PDEV_TRY(starts, getPerDim(op, "start_indices", 1, 0));
  PDEV_TRY(limits, getPerDim(op, "limit_indices", 2, 0));
  PDEV_TRY(strides, getPerDim(op, "strides", 3, 1));
  Shape sizes;
  for (auto [start, limit, stride, size] :
       llvm::zip_equal(starts, limits, strides, input.getShape())) {
    if (failed(op.require(start <= limit && limit <= size,
                          "ranges within its operand")))
      return failure();
    sizes.push_back(llvm::divideCeilSigned(limit - start, stride));
    stride = sizes.back() > 1 ? stride : 1;
  }
  return op.slice(input, {op.toSizes(starts), op.toSizes(sizes), strides});
}

/// With a run-time start, the sizes come from the result's type, or from a
/// limit that is the start plus a constant.
static Lowered lowerRealDynamicSlice(OpImporter &op) {
  Tensor input = op.operands[0];
  Operation *source = op.getSource(),
            *sum = source->getOperand(2).getDefiningOp();
  Shape sizes(
      cast<RankedTensorType>(source->getResult(0).getType()).getShape());
  PDEV_TRY(strides, getPerDim(op, "strides", 3, 1));
  if (op.operands[1].getShape() != ArrayRef(input.getRank()) ||
      !llvm::all_of(strides, [](int64_t stride) { return stride == 1; }))
    return lowerSlice(op);
  if (ShapedType::isDynamicShape(sizes)) {
    if (!isNamed(sum, "stablehlo.add") ||
        sum->getOperand(0) != source->getOperand(1))
      return lowerSlice(op);
    op.operands[2] = op.state.find(sum->getOperand(1))->front();
    PDEV_TRY(added, op.getConstantOperand(2, input.getRank(), 0));
    sizes = added;
  }
  if (failed(op.require(llvm::equal(sizes, input.getShape(), std::less_equal()),
                        "a slice that fits in its operand")))
    return failure();
  auto starts =
      llvm::map_to_vector(llvm::seq(input.getRank()), [&](int64_t dim) {
        return op.toIndex(op.getElement(op.operands[1], dim));
      });
  return op.slice(input, clampBox(op, input, starts, sizes));
}

static FailureOr<Box> getDynamicBox(OpImporter &op, unsigned first,
                                    ArrayRef<int64_t> sizes) {
  Tensor input = op.operands[0];
  SmallVector<Scalar> starts;
  for (const Tensor &start : ArrayRef(op.operands).drop_front(first)) {
    if (failed(op.requireShape(start, {})))
      return failure();
    starts.push_back(op.toIndex(op.getElement(start)));
  }
  if (failed(op.require(std::ssize(starts) == input.getRank(),
                        "a start for each dimension")) ||
      failed(op.require(llvm::equal(sizes, input.getShape(), std::less_equal()),
                        "a slice that fits in its operand")))
    return failure();
  return clampBox(op, input, starts, sizes);
}

static Lowered lowerDynamicSlice(OpImporter &op) {
  PDEV_TRY(sizes, op.getList("slice_sizes", op.operands[0].getRank(), 0));
  PDEV_TRY(box, getDynamicBox(op, 1, sizes));
  return op.slice(op.operands[0], box);
}

static Lowered lowerDynamicUpdate(OpImporter &op) {
  PDEV_TRY(box, getDynamicBox(op, 2, op.operands[1].getShape()));
  return op.insert(op.operands[1], op.operands[0], box);
}

static Lowered lowerPad(OpImporter &op) {
  Tensor input = op.operands[0];
  PDEV_TRY(lows, getPerDim(op, "edge_padding_low", 2, INT64_MIN));
  PDEV_TRY(highs, getPerDim(op, "edge_padding_high", 3, INT64_MIN));
  PDEV_TRY(gaps, getPerDim(op, "interior_padding", 4, 0));
  SmallVector<Padding> paddings;
  Shape shape;
  for (auto [size, low, high, gap] :
       llvm::zip_equal(input.getShape(), lows, highs, gaps)) {
    PDEV_TRY(padded, getPaddedSize(op, size, gap + 1, low, high));
    shape.push_back(padded);
    paddings.push_back({op.getIndexAttr(low), op.getIndexAttr(high), gap + 1});
  }
  if (failed(op.requireShape(op.operands[1], {})) ||
      failed(op.requireValid(shape)))
    return failure();
  return Tensor{
      applyPadding(op, input, paddings, op.getElement(op.operands[1]))};
}

static Lowered lowerGetSize(OpImporter &op) {
  PDEV_TRY(dim, op.getDim("dimension", op.operands[0].getRank()));
  return op.fill(
      {}, encode(op.size(op.operands[0].getShape()[dim]), op.getResultType()));
}

static Lowered lowerSetSize(OpImporter &op) {
  PDEV_TRY(dim, op.getDim("dimension", op.operands[0].getRank()));
  PDEV_TRY(size, op.getConstantOperand(1, 1, 0));
  if (failed(op.require(size[0] <= op.operands[0].getShape()[dim],
                        "a size within its operand's")))
    return failure();
  return op.slice(op.operands[0], dim, op.getIndexAttr(0),
                  op.getIndexAttr(size[0]));
}

OpFamily hlo::getShapeOps() {
  return {
      "Shapes and slices",
      {
          {"constant", "->T", AllTypes, lowerConstant},
          {"chlo.constant", "->T", AllTypes, lowerConstant},
          {"sdy.constant", "->T", AllTypes, lowerConstant},
          {"chlo.constant_like", "a->T", AllTypes, lowerConstantLike},
          {"iota", "->T", Numbers, lowerIota},
          {"dynamic_iota", "i->T", Numbers, lowerIota},
          {"reshape", "T->T", AllTypes, lowerReshape},
          {"dynamic_reshape", "Ti->T", AllTypes, lowerReshape},
          {"broadcast", "T->T", AllTypes, lowerBroadcast},
          {"broadcast_in_dim", "T->T", AllTypes, lowerBroadcastInDim},
          {"dynamic_broadcast_in_dim", "Ti->T", AllTypes, lowerBroadcastInDim},
          {"transpose", "T->T", AllTypes, lowerTranspose},
          {"reverse", "T->T", AllTypes, lowerReverse},
          {"concatenate", "TT*->T", AllTypes, lowerConcatenate},
          {"slice", "T->T", AllTypes, lowerSlice},
          {"real_dynamic_slice", "Tiii->T", AllTypes, lowerRealDynamicSlice},
          {"dynamic_slice", "Ti*->T", AllTypes, lowerDynamicSlice},
          {"dynamic_update_slice", "TTi*->T", AllTypes, lowerDynamicUpdate},
          {"pad", "TT->T", AllTypes, lowerPad},
          {"dynamic_pad", "TTiii->T", AllTypes, lowerPad},
          {"get_dimension_size", "T->i", AllTypes, lowerGetSize},
          {"set_dimension_size", "Ti->T", AllTypes, lowerSetSize},
      }};
}
