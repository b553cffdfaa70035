//===- TensorBuilder.cpp - Building linalg on tensors ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Common/TensorBuilder.h"

#include "Common/DynamicSizes.h"
#include "ParallelDevice/Dialect/Ops.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::frontend;

Type Tensor::getElementType() const {
  Type type = getType().getElementType();
  if (!isUnsigned || type.isInteger(1))
    return type;
  return IntegerType::get(type.getContext(), type.getIntOrFloatBitWidth(),
                          IntegerType::Unsigned);
}

void TensorBuilder::check(const Scalar &condition, StringRef message,
                          ValueRange values) {
  if (!matchPattern(condition.value, m_One()))
    CheckOp::create(*this, condition,
                    (sourceName.getStringRef() + ": " + message).str(), values);
}

Scalar TensorBuilder::size(OpFoldResult value) {
  return {this, getValueOrCreateConstantIndexOp(*this, getLoc(), value)};
}

Scalar TensorBuilder::product(ArrayRef<OpFoldResult> sizes) {
  Scalar result = size(1);
  for (OpFoldResult factor : sizes)
    result = result * size(factor);
  return result;
}

Scalar TensorBuilder::position(int64_t loop) {
  return {this, linalg::IndexOp::create(*this, loop)};
}

SmallVector<Value> TensorBuilder::getPositions(int64_t count) {
  return llvm::map_to_vector(
      llvm::seq(count), [&](int64_t loop) { return position(loop).value; });
}

Scalar TensorBuilder::constant(const Tensor &tensor, double value) {
  Value zero = arith::ConstantOp::create(
      *this, getZeroAttr(tensor.getType().getElementType()));
  return Scalar{this, zero, tensor.isUnsigned}.like(value);
}

Scalar TensorBuilder::extract(const Tensor &tensor, ValueRange indices) {
  return {this, tensor::ExtractOp::create(*this, tensor, indices),
          tensor.isUnsigned};
}

Sizes TensorBuilder::getSizes(Value tensor) {
  return llvm::map_to_vector(
      llvm::seq(cast<RankedTensorType>(tensor.getType()).getRank()),
      [&](int64_t dim) { return getSize(*this, tensor, dim); });
}

bool TensorBuilder::isSameSize(OpFoldResult lhs, OpFoldResult rhs) {
  return SizeProduct(lhs) == SizeProduct(rhs);
}

/// Whether `size` is `full` cut off at a constant, as the slice `[:full]` is.
/// Broadcasting the two then gives `full`, or fails.
static bool isClipped(OpFoldResult size, OpFoldResult full) {
  auto value = dyn_cast<Value>(size);
  auto least = value ? value.getDefiningOp<arith::MinSIOp>() : nullptr;
  return least && TensorBuilder::isSameSize(least.getLhs(), full) &&
         getConstantIntValue(least.getRhs()).value_or(0) > 0;
}

/// Constant sizes become attributes, and so static.
static Sizes simplify(ArrayRef<OpFoldResult> sizes) {
  Sizes simplified(sizes);
  (void)foldDynamicIndexList(simplified, /*onlyNonNegative=*/true);
  return simplified;
}

Tensor TensorBuilder::generate(ArrayRef<OpFoldResult> sizes,
                               ArrayRef<Access> inputs, Formula formula) {
  // The formula decides the element type, so the body comes before the op.
  Region body;
  SmallVector<Value> operands;
  SmallVector<AffineMap> maps;
  SmallVector<Scalar> elements;
  InsertPoint outside = saveInsertionPoint();
  Block *block = createBlock(&body);
  for (const Access &input : inputs) {
    operands.push_back(input.tensor);
    auto exprs = llvm::map_to_vector(input.loops, [&](int64_t loop) {
      return loop == noLoop ? getAffineConstantExpr(0) : getAffineDimExpr(loop);
    });
    maps.push_back(AffineMap::get(sizes.size(), 0, exprs, getContext()));
    elements.push_back(
        {this,
         block->addArgument(input.tensor.getType().getElementType(), getLoc()),
         input.tensor.isUnsigned});
  }
  Scalar result = formula(elements);
  block->addArgument(result.getType(), getLoc());
  linalg::YieldOp::create(*this, result.value);
  restoreInsertionPoint(outside);

  maps.push_back(getMultiDimIdentityMap(sizes.size()));
  Value empty =
      tensor::EmptyOp::create(*this, simplify(sizes), result.getType());
  SmallVector<utils::IteratorType> iterators(sizes.size(),
                                             utils::IteratorType::parallel);
  auto op = linalg::GenericOp::create(*this, empty.getType(), operands, empty,
                                      maps, iterators);
  op.getRegion().takeBody(body);
  return {op.getResult(0), result.isUnsigned};
}

Tensor TensorBuilder::map(ArrayRef<Tensor> inputs, Formula formula) {
  auto accesses = llvm::map_to_vector(inputs, [](const Tensor &input) {
    return Access{input, getLoops(0, input.getRank())};
  });
  return generate(getSizes(inputs.front()), accesses, formula);
}

Tensor TensorBuilder::fill(ArrayRef<OpFoldResult> sizes, const Scalar &value) {
  Value empty =
      tensor::EmptyOp::create(*this, simplify(sizes), value.getType());
  return {linalg::FillOp::create(*this, value.value, empty).getResult(0),
          value.isUnsigned};
}

Tensor TensorBuilder::convert(const Tensor &input, Type elementType) {
  if (input.getType().getElementType() == getSignless(elementType))
    return {input, elementType.isUnsignedInteger() || elementType.isInteger(1)};
  return map(input, [&](ArrayRef<Scalar> x) {
    return frontend::convert(x[0], elementType);
  });
}

std::optional<Sizes> TensorBuilder::getBroadcastSizes(ArrayRef<Tensor> inputs) {
  Sizes result;
  for (const Tensor &input : inputs) {
    Sizes sizes = getSizes(input);
    if (sizes.size() > result.size())
      result.insert(result.begin(), sizes.size() - result.size(),
                    getIndexAttr(1));
    for (auto [joined, next] :
         llvm::zip(llvm::reverse(result), llvm::reverse(sizes))) {
      if (isOneInteger(next) || isSameSize(joined, next) ||
          isClipped(next, joined))
        continue;
      if (isOneInteger(joined) || isClipped(joined, next) ||
          (isa<Value>(joined) && isa<Attribute>(next)))
        joined = next;
      else if (isa<Value>(joined))
        joined = select(size(joined) == 1, size(next), size(joined)).value;
      else if (isa<Attribute>(next))
        return std::nullopt;
    }
  }
  return result;
}

Access TensorBuilder::broadcast(const Tensor &input,
                                ArrayRef<OpFoldResult> sizes) {
  int64_t firstLoop = sizes.size() - input.getRank();
  SmallVector<int64_t> loops = getLoops(firstLoop, sizes.size());
  Sizes own = getSizes(input), stretched = own;
  // A dynamic dimension may turn out to be 1, or the full size.
  SmallVector<Value> steps(own.size());
  for (auto [dim, full] : llvm::enumerate(sizes.drop_front(firstLoop))) {
    if (isSameSize(own[dim], full))
      continue;
    if (isOneInteger(own[dim])) {
      loops[dim] = noLoop;
      continue;
    }
    Scalar actual = size(own[dim]), wanted = size(full);
    check((actual == wanted) | (actual == 1),
          "cannot broadcast a dimension of size {} to {}",
          ValueRange{actual, wanted});
    if (isa<Value>(own[dim])) {
      steps[dim] = select(actual == 1, size(0), 1);
      stretched[dim] = full;
    }
  }
  if (stretched == own)
    return {input, loops};
  Tensor expanded = remap(input, stretched, [&](int64_t dim, const Scalar &at) {
    return steps[dim] ? at * size(steps[dim]) : at;
  });
  return {expanded, loops};
}

Scalar frontend::combine(Combiner combiner, const Scalar &x, const Scalar &y) {
  switch (combiner) {
  case Combiner::Sum:
    return x + y;
  case Combiner::Product:
    return x * y;
  case Combiner::Max:
    return max(x, y);
  case Combiner::Min:
    return min(x, y);
  }
  llvm_unreachable("unknown combiner");
}

Tensor TensorBuilder::reduce(const Tensor &input, ArrayRef<int64_t> axes,
                             Combiner combiner) {
  if (axes.empty())
    return input;
  Sizes sizes = getSizes(input);
  for (int64_t axis : llvm::reverse(axes))
    sizes.erase(sizes.begin() + axis);
  Value empty =
      tensor::EmptyOp::create(*this, sizes, input.getType().getElementType());
  auto op = linalg::ReduceOp::create(
      *this, input.value, empty, axes,
      [&](OpBuilder &, Location, ValueRange x) {
        Scalar next{this, x[0], input.isUnsigned};
        linalg::YieldOp::create(*this,
                                combine(combiner, next, next.like(x[1])).value);
      });

  InsertionGuard guard(*this);
  setInsertionPoint(op);
  Value neutral = arith::ConstantOp::create(
      *this, *arith::getNeutralElement(&op.getBlock()->front()));
  op.getDpsInitOperand(0)->set(
      linalg::FillOp::create(*this, neutral, empty).getResult(0));
  return input.like(op.getResult(0));
}

Tensor TensorBuilder::reshape(const Tensor &input,
                              ArrayRef<OpFoldResult> wanted) {
  Sizes sizes = simplify(wanted);
  RankedTensorType type =
      input.getType().clone(decomposeMixedValues(sizes).first);
  Sizes own = simplify(getSizes(input));
  if (type == input.getType() && llvm::equal(sizes, own, isSameSize))
    return input;
  if (!type.hasStaticShape() && !llvm::is_contained(type.getShape(), 0))
    if (Value reshaped = reshapeBySizes(*this, input, own, sizes))
      return input.like(reshaped);
  return input.like(reshapeTensor(*this, getLoc(), type, input, sizes));
}

Tensor TensorBuilder::transpose(const Tensor &input, ArrayRef<int64_t> order) {
  if (isIdentityPermutation(order))
    return input;
  return generate(applyPermutation(getSizes(input), order),
                  {{input, invertPermutationVector(order)}},
                  [](ArrayRef<Scalar> x) { return x[0]; });
}

Tensor TensorBuilder::moveDim(const Tensor &input, int64_t from, int64_t to) {
  return transpose(input, computePermutationVector(input.getRank(), from, to));
}

Tensor TensorBuilder::contract(ArrayRef<OpFoldResult> sizes, const Access &lhs,
                               const Access &rhs) {
  int64_t count = std::ssize(sizes);
  for (int64_t loop : llvm::concat<const int64_t>(lhs.loops, rhs.loops))
    count = std::max(count, loop + 1);
  if (count == std::ssize(sizes))
    return generate(sizes, {lhs, rhs},
                    [](ArrayRef<Scalar> x) { return x[0] * x[1]; });
  auto getMap = [&](ArrayRef<int64_t> loops) {
    return AffineMap::getMultiDimMapWithTargets(
        count, llvm::to_vector_of<unsigned>(loops), getContext());
  };
  Tensor zeros = fill(sizes, constant(lhs.tensor, 0));
  return zeros.like(
      linalg::ContractOp::create(
          *this, zeros.getType(), ValueRange{lhs.tensor, rhs.tensor},
          zeros.value,
          getAffineMapArrayAttr({getMap(lhs.loops), getMap(rhs.loops),
                                 getMap(getLoops(0, std::ssize(sizes)))}))
          .getResult(0));
}

Tensor TensorBuilder::regroupBits(const Tensor &input, int64_t fromWidth,
                                  int64_t toWidth, Type type) {
  auto getBitsType = [&](Type element) {
    return getIntegerType(element.getIntOrFloatBitWidth(), false);
  };
  Type from = getBitsType(input.getElementType()), to = getBitsType(type);
  Sizes sizes = getSizes(input);
  int64_t rank = input.getRank();
  if (fromWidth == toWidth)
    return map(input, [&](ArrayRef<Scalar> x) { return bitcast(x[0], type); });
  if (fromWidth > toWidth) {
    sizes.push_back(getIndexAttr(fromWidth / toWidth));
    return generate(
        sizes, {{input, getLoops(0, rank)}}, [&](ArrayRef<Scalar> x) {
          Scalar shift =
              frontend::convert(position(rank) * size(toWidth), from);
          return bitcast(frontend::convert(bitcast(x[0], from) >> shift, to),
                         type);
        });
  }
  return generate(ArrayRef(sizes).drop_back(), {}, [&](ArrayRef<Scalar>) {
    SmallVector<Value> at = getPositions(rank - 1);
    at.emplace_back();
    Scalar bits = frontend::convert(size(0), to);
    for (int64_t part : llvm::seq(toWidth / fromWidth)) {
      at.back() = size(part);
      bits = bits | (frontend::convert(bitcast(extract(input, at), from), to)
                     << static_cast<double>(part * fromWidth));
    }
    return bitcast(bits, type);
  });
}

Tensor TensorBuilder::insertUnitDim(const Tensor &input, int64_t axis) {
  Sizes sizes = getSizes(input);
  sizes.insert(sizes.begin() + axis, getIndexAttr(1));
  return reshape(input, sizes);
}

Box TensorBuilder::getBox(const Tensor &tensor) {
  return {Sizes(tensor.getRank(), getIndexAttr(0)), getSizes(tensor),
          SmallVector<int64_t>(tensor.getRank(), 1)};
}

/// Such a box is empty, or is never reached. Upstream's slices reject it.
static bool startsPastEnd(const Box &box, const Tensor &tensor) {
  for (auto [start, size] : llvm::zip_equal(box.starts, tensor.getShape()))
    if (ShapedType::isStatic(size) &&
        getConstantIntValue(start).value_or(0) >= size)
      return true;
  return false;
}

Tensor TensorBuilder::slice(const Tensor &input, const Box &box) {
  Sizes sizes = simplify(box.sizes);
  // tensor.extract_slice rejects these.
  if (llvm::any_of(sizes, isZeroInteger) ||
      llvm::any_of(box.strides, [](int64_t stride) { return stride < 0; }) ||
      startsPastEnd(box, input))
    return remap(input, sizes, [&](int64_t dim, const Scalar &at) {
      return size(box.starts[dim]) + at * size(box.strides[dim]);
    });
  return input.like(createOrFold<tensor::ExtractSliceOp>(
      input.value, simplify(box.starts), sizes,
      getAsIndexOpFoldResult(getContext(), box.strides)));
}

Tensor TensorBuilder::slice(const Tensor &input, int64_t axis,
                            OpFoldResult start, OpFoldResult size) {
  Box box = getBox(input);
  box.starts[axis] = start;
  box.sizes[axis] = size;
  return slice(input, box);
}

Tensor TensorBuilder::insert(const Tensor &source, const Tensor &dest,
                             const Box &box) {
  if (llvm::is_contained(source.getShape(), 0) || startsPastEnd(box, dest))
    return dest;
  // Strides must be positive, so a backward axis is written from its far end.
  Box forward = box, reversal = getBox(source);
  for (auto [dim, stride] : llvm::enumerate(forward.strides)) {
    if (stride > 0)
      continue;
    Scalar last = max(size(box.sizes[dim]) - 1, 0);
    forward.starts[dim] =
        (size(box.starts[dim]) + last * size(stride)).asSize();
    stride = -stride;
    reversal.starts[dim] = last.asSize();
    reversal.strides[dim] = -1;
  }
  Tensor ordered = slice(source, reversal);
  return dest.like(createOrFold<tensor::InsertSliceOp>(
      ordered.value, dest.value, simplify(forward.starts),
      tensor::getMixedSizes(*this, getLoc(), ordered),
      getAsIndexOpFoldResult(getContext(), forward.strides)));
}

std::optional<Tensor> TensorBuilder::addToSlice(const Tensor &x,
                                                const Tensor &y) {
  for (const auto &[dense, sparse] : {std::pair(x, y), std::pair(y, x)}) {
    auto part = sparse.value.getDefiningOp<tensor::InsertSliceOp>();
    auto zeros =
        part ? part.getDest().getDefiningOp<linalg::FillOp>() : nullptr;
    if (!zeros || !matchPattern(zeros.value(), m_PosZeroFloat()) ||
        part.getOffsets().empty() || !part.getStrides().empty() ||
        part.getSourceType().getRank() != dense.getRank() ||
        !llvm::equal(getSizes(x), getSizes(y), isSameSize))
      continue;
    Box box{part.getMixedOffsets(), part.getMixedSizes(),
            llvm::to_vector(part.getStaticStrides())};
    Tensor sum =
        map({slice(dense, box), Tensor{part.getSource()}},
            [](ArrayRef<Scalar> terms) { return terms[0] + terms[1]; });
    return insert(sum, dense, box);
  }
  return std::nullopt;
}

Tensor
TensorBuilder::remap(const Tensor &input, ArrayRef<OpFoldResult> sizes,
                     function_ref<Scalar(int64_t, const Scalar &)> locate) {
  return generate(sizes, {}, [&](ArrayRef<Scalar>) {
    SmallVector<Value> at;
    for (int64_t dim : llvm::seq(input.getRank()))
      at.push_back(locate(dim, position(dim)));
    return extract(input, at);
  });
}

Reduction frontend::getReduction(Combiner combiner, const Tensor &tensor) {
  switch (combiner) {
  case Combiner::Sum:
    // Booleans saturate.
    return tensor.getElementType().isInteger(1) ? Reduction::UMax
                                                : Reduction::Sum;
  case Combiner::Product:
    return Reduction::Prod;
  case Combiner::Max:
    return tensor.isUnsigned ? Reduction::UMax : Reduction::Max;
  case Combiner::Min:
    return tensor.isUnsigned ? Reduction::UMin : Reduction::Min;
  }
  llvm_unreachable("unknown combiner");
}

std::pair<Tensor, Tensor> TensorBuilder::sort(const Tensor &input, int64_t axis,
                                              bool isDescending) {
  int64_t length = input.getShape()[axis];
  Type position = ShapedType::isStatic(length) && llvm::isInt<32>(length)
                      ? getI32Type()
                      : getI64Type();
  auto op =
      SortOp::create(*this, input.getType(), input.getType().clone(position),
                     input, axis, isDescending, input.isUnsigned);
  return {input.like(op.getValues()), {op.getPositions()}};
}

Tensor TensorBuilder::gather(const Tensor &source, const Tensor &indices,
                             int64_t axis, int64_t batch) {
  Type type = source.getType().clone(GatherOp::arrangeDims(
      source.getShape(), indices.getShape(), axis, batch));
  return source.like(
      GatherOp::create(*this, type, source, indices, axis, batch));
}

Tensor TensorBuilder::scatter(const Tensor &dest, const Tensor &indices,
                              const Tensor &updates,
                              std::optional<Combiner> combiner,
                              bool isBatched) {
  ReductionAttr reduction;
  if (combiner)
    reduction = ReductionAttr::get(getContext(), getReduction(*combiner, dest));
  return dest.like(ScatterOp::create(*this, dest.getType(), dest, indices,
                                     updates, reduction, isBatched));
}

Tensor TensorBuilder::scan(const Tensor &input, int64_t axis, Combiner combiner,
                           bool isExclusive, bool isReverse) {
  return input.like(ScanOp::create(*this, input.getType(), input,
                                   getReduction(combiner, input), axis,
                                   isExclusive, isReverse));
}
