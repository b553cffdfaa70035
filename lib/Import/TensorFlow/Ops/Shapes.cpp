//===- Shapes.cpp - Constants, shapes and reshaping -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialects.h"
#include "FunctionImporter.h"
#include "OpImporter.h"
#include "Ops/Shared.h"
#include "ParallelDevice/Dialect/Ops.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/StringExtras.h"

#include "Common/DynamicSizes.h"
#include <array>

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

static Lowered lowerConst(OpImporter &op) {
  auto value = op.getAttribute<DenseIntOrFPElementsAttr>("value");
  if (!value)
    return failure();
  if (!getTensorSpec(value.getType()) ||
      value.getElementType() != op.getResultType().getElementType())
    return op.error() << "has a value of the unsupported type "
                      << value.getType();
  return createConstant(op, value);
}

static Lowered forwardOperands(OpImporter &op) { return op.operands; }

/// Sizes as a tensor of the op's result type.
static Tensor createSizeTensor(OpImporter &op, ArrayRef<OpFoldResult> sizes,
                               ArrayRef<int64_t> shape) {
  Type element = op.getResultType().getElementType();
  auto entries = llvm::map_to_vector(sizes, [&](OpFoldResult size) {
    return convert(op.size(size), element).value;
  });
  return {op.createOrFold<tensor::FromElementsOp>(
      RankedTensorType::get(shape, element), entries)};
}

static Tensor createShapeTensor(OpImporter &op, ArrayRef<OpFoldResult> sizes) {
  return createSizeTensor(op, sizes, std::ssize(sizes));
}

static Lowered lowerShape(OpImporter &op) {
  return SmallVector<Tensor>(
      llvm::map_range(op.operands, [&](const Tensor &input) {
        return createShapeTensor(op, op.getSizes(input));
      }));
}

static Lowered lowerVariableShape(OpImporter &op) {
  auto variable = dyn_cast<VariableType>(op.operands[0].value.getType());
  if (!variable)
    return op.error() << "needs a variable whose type is known";
  return createShapeTensor(
      op, getAsIndexOpFoldResult(
              op.getContext(),
              cast<ShapedType>(variable.getValueType()).getShape()));
}

/// The sizes in `#tf_type.shape<4x?>`, with -1 for a `?`.
static FailureOr<SmallVector<int64_t>> parseSizes(StringRef text) {
  SmallVector<int64_t> sizes;
  if (text.empty())
    return sizes;
  for (StringRef size : llvm::split(text, 'x'))
    if (sizes.push_back(-1);
        size != "?" &&
        (size.getAsInteger(10, sizes.back()) || sizes.back() < 0))
      return failure();
  return sizes;
}

static Lowered lowerEnsureShape(OpImporter &op) {
  auto attribute = op.getAttribute<Attribute>("shape");
  if (!attribute)
    return failure();
  std::string printed;
  llvm::raw_string_ostream(printed) << attribute;
  StringRef text = printed;
  Tensor input = op.operands[0];
  bool isShape =
      text.consume_front("#tf_type.shape<") && text.consume_back(">");
  if (isShape && text == "*")
    return input;
  FailureOr<SmallVector<int64_t>> shape = parseSizes(text);
  if (!isShape || failed(shape))
    return op.error() << "has the unsupported value " << attribute
                      << " for 'shape'";
  int64_t rank = std::ssize(*shape);
  if (failed(op.requireRank(0, rank, rank)))
    return failure();
  Sizes sizes = op.getSizes(input);
  SmallVector<int64_t> refined(input.getShape());
  for (auto [dim, size] : llvm::enumerate(*shape))
    if (size >= 0)
      sizes[dim] = op.getIndexAttr(refined[dim] = size);
  if (failed(requireSizes(op, input, sizes)))
    return failure();
  return input.like(
      castValue(op, op.getLoc(), input.getType().clone(refined), input));
}

/// The op's two shapes, padded with ones to the same rank.
static FailureOr<std::array<Sizes, 2>> getAlignedShapes(OpImporter &op) {
  PDEV_TRY(x, getShapeOperand(op, 0));
  PDEV_TRY(y, getShapeOperand(op, 1));
  size_t rank = std::max(x.size(), y.size());
  for (Sizes *sizes : {&x, &y})
    sizes->insert(sizes->begin(), rank - sizes->size(), op.getIndexAttr(1));
  return std::array{x, y};
}

static Lowered lowerBroadcastArgs(OpImporter &op) {
  PDEV_TRY(shapes, getAlignedShapes(op));
  Sizes sizes;
  for (auto [left, right] : llvm::zip_equal(shapes[0], shapes[1])) {
    Scalar x = op.size(left), y = op.size(right);
    if (failed(require(op, (x == y) | (x == 1) | (y == 1),
                       "cannot broadcast the sizes {} and {}", {x, y})))
      return failure();
    sizes.push_back(select(x == 1, y, x).value);
  }
  return createShapeTensor(op, sizes);
}

/// The results are the axes of a Sum, which must be known at compile time.
/// Where a size may turn out to be stretched, the Sum decides at run time.
static Lowered lowerBroadcastGradientArgs(OpImporter &op) {
  PDEV_TRY(shapes, getAlignedShapes(op));
  std::array<Sizes, 2> axes;
  bool areEqual = true,
       feedsSums =
           llvm::all_of(op.getSource()->getUsers(), [](Operation *user) {
             return hasName(user, "tf.Sum");
           });
  for (auto [axis, x, y] : llvm::enumerate(shapes[0], shapes[1])) {
    if (isOneInteger(x))
      axes[0].push_back(op.getIndexAttr(axis));
    if (isOneInteger(y))
      axes[1].push_back(op.getIndexAttr(axis));
    areEqual &= isOneInteger(x) == isOneInteger(y);
    if (!isOneInteger(x) && !isOneInteger(y) &&
        (!feedsSums || (isa<Attribute>(x) && isa<Attribute>(y))) &&
        failed(op.requireEqual(x, y, "sizes")))
      return failure();
  }
  if (areEqual)
    axes = {};
  for (unsigned side : llvm::seq(2)) {
    Sizes &limits = op.state.summedSizes[op.getSource()->getResult(side)] =
        shapes[side];
    for (auto [limit, other] : llvm::zip_equal(limits, shapes[1 - side]))
      if (isa<Attribute>(limit) || isOneInteger(other) ||
          op.isSameSize(limit, other))
        limit = nullptr;
  }
  return SmallVector<Tensor>{createShapeTensor(op, axes[0]),
                             createShapeTensor(op, axes[1])};
}

static Lowered lowerConcatOffset(OpImporter &op) {
  PDEV_TRY(first, op.getSizesOperand(1));
  PDEV_TRY(axis, op.getAxisOperand(0, std::ssize(first)));
  Sizes offsets(first.size(), op.getIndexAttr(0));
  SmallVector<Tensor> results;
  for (unsigned index : llvm::seq<unsigned>(1, op.operands.size())) {
    PDEV_TRY(sizes, getPerAxisOperand(op, index, std::ssize(first)));
    for (int64_t dim : llvm::seq(std::ssize(first)))
      if (dim != axis &&
          failed(op.requireEqual(first[dim], sizes[dim], "sizes off the axis")))
        return failure();
    results.push_back(createShapeTensor(op, offsets));
    offsets[axis] = (op.size(offsets[axis]) + op.size(sizes[axis])).asSize();
  }
  return results;
}

static Lowered lowerSize(OpImporter &op) {
  return createSizeTensor(op, {op.product(op.getSizes(op.operands[0])).value},
                          {});
}

static Lowered lowerRank(OpImporter &op) {
  return createSizeTensor(op, {op.getIndexAttr(op.operands[0].getRank())}, {});
}

static Lowered lowerReshape(OpImporter &op) {
  PDEV_TRY(sizes, op.getSizesOperand(1));
  Scalar count = op.product(op.getSizes(op.operands[0]));
  // Any one entry may be -1, if only at run time.
  Scalar known = op.size(1), numUnknown = op.size(0);
  for (OpFoldResult size : sizes) {
    if (getConstantIntValue(size).value_or(0) < -1)
      return op.error() << "has the negative size "
                        << *getConstantIntValue(size);
    Scalar isUnknown = op.size(size) == -1;
    known = known * select(isUnknown, op.size(1), op.size(size));
    numUnknown = numUnknown + select(isUnknown, op.size(1), 0);
  }
  op.check(numUnknown <= 1, "only one size may be -1");
  std::optional<SizeProduct> exact =
      SizeProduct(count.value).divide(SizeProduct(known.value));
  Scalar rest = exact ? op.size(exact->build(op)) : count / max(known, 1);
  for (OpFoldResult &size : sizes)
    size = select(op.size(size) == -1, rest, op.size(size)).value;
  if (failed(op.requireEqual(count.value, op.product(sizes).value,
                             "element counts")))
    return failure();
  return op.reshape(op.operands[0], sizes);
}

static Lowered lowerExpandDims(OpImporter &op) {
  PDEV_TRY(axis, op.getAxisOperand(1, op.operands[0].getRank() + 1));
  return op.insertUnitDim(op.operands[0], axis);
}

static Lowered lowerSqueeze(OpImporter &op) {
  Tensor input = op.operands[0];
  SmallVector<int64_t> axes = op.getInts("squeeze_dims");
  for (int64_t &axis : axes) {
    PDEV_TRY(normalized, op.normalizeAxis(axis, input.getRank()));
    axis = normalized;
  }

  Sizes kept;
  for (auto [axis, size] : llvm::enumerate(op.getSizes(input))) {
    if (axes.empty() && isa<Value>(size))
      op.check(op.size(size) != 1,
               "a size that depends on the data is 1, which would change the "
               "rank; name the axes");
    if (axes.empty() ? !isOneInteger(size) : !llvm::is_contained(axes, axis))
      kept.push_back(size);
    else if (failed(op.requireEqual(size, op.getIndexAttr(1), "sizes")))
      return failure();
  }
  return op.reshape(input, kept);
}

OpFamily mlir::pdev::tf::getShapeOps() {
  return {"Shapes",
          {
              {"Const", "->T", AllTypes, lowerConst},
              {"Identity", "T->T", AllTypes, forwardOperands},
              {"IdentityN", "a*->a*", AllTypes, forwardOperands},
              {"NoOp", "->", AllTypes, forwardOperands},
              {"Snapshot", "T->T", AllTypes, forwardOperands},
              {"StopGradient", "T->T", AllTypes, forwardOperands},
              {"PreventGradient", "T->T", AllTypes,
               [](OpImporter &op) {
                 op.ignore({"message"});
                 return op.operands;
               }},
              {"Shape", "T->i", AllTypes, lowerShape},
              {"ShapeN", "TT*->ii*", AllTypes, lowerShape},
              {"VariableShape", "v->i", AllTypes, lowerVariableShape},
              {"EnsureShape", "T->T", AllTypes, lowerEnsureShape},
              {"BroadcastArgs", "ii->i", Integers, lowerBroadcastArgs},
              {"BroadcastGradientArgs", "ii->ii", Integers,
               lowerBroadcastGradientArgs},
              {"ConcatOffset", "iii*->ii*", Integers, lowerConcatOffset},
              {"Size", "T->i", AllTypes, lowerSize},
              {"Rank", "T->i", AllTypes, lowerRank},
              {"Reshape", "Ti->T", AllTypes, lowerReshape},
              {"ExpandDims", "Ti->T", AllTypes, lowerExpandDims},
              {"Squeeze", "T->T", AllTypes, lowerSqueeze},
          }};
}
