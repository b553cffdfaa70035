//===- Lists.cpp - TensorLists --------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lists.h"
#include "Ops/Shared.h"

#include "Dialects.h"
#include "FunctionImporter.h"
#include "OpImporter.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

/// The sizes of the items: from the storage, or else from the operand that
/// gives them for a list that was never written.
static FailureOr<Sizes> findItemSizes(OpImporter &op, const Tensor &list,
                                      unsigned operand) {
  if (list.value)
    return getItemSizes(op, list);
  if (operand >= op.operands.size())
    return op.error() << "reads an optional that never has a value";
  PDEV_TRY(sizes, op.getSizesOperand(operand));
  if (op.operands[operand].getRank() == 0 ||
      llvm::any_of(sizes, [](OpFoldResult size) {
        return isConstantIntValue(size, -1);
      }))
    return op.error() << "reads a list whose items have no known shape";
  return sizes;
}

static FailureOr<Tensor> getItem(OpImporter &op, const Tensor &list,
                                 const Scalar &index, unsigned shapeOperand,
                                 TensorType declared) {
  if (isList(declared))
    return getInnerList(op, list, index);
  Type element = getStorageType(declared.getElementType());
  if (isHandle(declared))
    return op.error() << "can only give numeric tensors and lists";
  PDEV_TRY(sizes, findItemSizes(op, list, shapeOperand));
  if (failed(verifyItems(op, list, sizes.size(), element)))
    return failure();
  if (!list.value)
    return op.fill(sizes, convert(op.size(0), element));
  if (list.commonItem)
    return Tensor{arith::ConstantOp::create(op, list.commonItem)};
  return getTensor(op, list, index);
}

static void checkIndex(OpImporter &op, const Scalar &index,
                       const Scalar &length) {
  op.check((index >= 0) & (index < length),
           "index {} is not in a list of {} items", ValueRange{index, length});
}

static Lowered lowerReserve(OpImporter &op) {
  PDEV_TRY(length, getIndexOperand(op, 1));
  op.check(length >= 0, "cannot make a list of {} items", length.value);
  return makeList(nullptr, length);
}

static Lowered lowerFromTensor(OpImporter &op) {
  if (failed(op.requireRank(0, 1)))
    return failure();
  return makeList(op.operands[0], op.size(op.getSizes(op.operands[0]).front()));
}

static Lowered lowerSetItem(OpImporter &op) {
  PDEV_TRY(index, getIndexOperand(op, 1));
  Tensor list = op.operands[0];
  Scalar length = op.size(list.length);
  if (op.getBool("resize_if_index_out_of_bounds")) {
    list = resize(op, list, max(length, index));
    length = max(length, index + 1);
  }
  checkIndex(op, index, length);
  return setItem(op, list, index, op.operands[2], length);
}

static Lowered lowerListResize(OpImporter &op) {
  PDEV_TRY(length, getIndexOperand(op, 1));
  op.check(length >= 0, "cannot make a list of {} items", length.value);
  return resize(op, op.operands[0], length);
}

static Lowered lowerGetItem(OpImporter &op) {
  PDEV_TRY(index, getIndexOperand(op, 1));
  checkIndex(op, index, op.size(op.operands[0].length));
  return getItem(op, op.operands[0], index, 2, op.getResultType());
}

/// Null unless it may be a shape, and is known at compile time.
static DenseElementsAttr evaluateShape(OpImporter &op, const Tensor &item) {
  constexpr int64_t maxRank = 32;
  if (item.length || item.getRank() != 1 ||
      !item.getElementType().isSignlessInteger() ||
      !item.getType().hasStaticShape() || item.getShape().front() > maxRank)
    return nullptr;
  auto sizes = llvm::map_to_vector(
      llvm::seq(item.getShape().front()), [&](int64_t dim) -> Attribute {
        return op.state.evaluator.getElement(item, dim);
      });
  return llvm::is_contained(sizes, nullptr)
             ? nullptr
             : DenseElementsAttr::get(item.getType(), sizes);
}

/// A loop saves the shapes that its gradient needs, if they were unknown when
/// it was traced. The gradient's sizes are static only if those stay known.
static Lowered lowerPushBack(OpImporter &op) {
  const Tensor &list = op.operands[0], &item = op.operands[1];
  Scalar length = op.size(list.length);
  PDEV_TRY(longer, setItem(op, list, length, item, length + 1));
  if (DenseElementsAttr shape = evaluateShape(op, item);
      isEmpty(list) || shape == list.commonItem)
    longer.commonItem = shape;
  return longer;
}

static void setLength(Tensor &list, Value length) {
  list.length = length;
  for (Tensor &alternative : list.alternatives)
    setLength(alternative, length);
}

static Lowered lowerPopBack(OpImporter &op) {
  Tensor list = op.operands[0];
  Scalar last = op.size(list.length) - 1;
  op.check(last >= 0, "the list is empty");
  PDEV_TRY(item, getItem(op, list, last, 1, op.getResultType(1)));
  setLength(list, last);
  return SmallVector<Tensor>{list, item};
}

static FailureOr<Stack> stackAll(OpImporter &op, unsigned shapeOperand,
                                 OpFoldResult count = nullptr,
                                 size_t numUneven = 0) {
  Tensor list = op.operands[0];
  Type element = getStorageType(op.getResultType().getElementType());
  PDEV_TRY(sizes, findItemSizes(op, list, shapeOperand));
  if (failed(verifyItems(op, list, sizes.size(), element)))
    return failure();
  return stack(op, list, count ? count : getAsOpFoldResult(list.length), sizes,
               element, numUneven);
}

static Lowered lowerStack(OpImporter &op) {
  OpFoldResult count = getAsOpFoldResult(op.operands[0].length);
  if (int64_t expected = op.getInt("num_elements", -1); expected >= 0) {
    if (failed(
            op.requireEqual(count, op.getIndexAttr(expected), "item counts")))
      return failure();
    count = op.getIndexAttr(expected);
  }
  PDEV_TRY(all, stackAll(op, 1, count));
  return all.items;
}

static Lowered lowerListGather(OpImporter &op) {
  PDEV_TRY(all, stackAll(op, 2));
  return gather(op, all.items, op.operands[1], 0, 0);
}

static Lowered lowerListConcat(OpImporter &op) {
  PDEV_TRY(all, stackAll(op, 1, nullptr, /*numUneven=*/1));
  if (all.items.getRank() < 2)
    return op.error() << "cannot join scalars";
  Sizes sizes = op.getSizes(all.items), joined(llvm::drop_begin(sizes));
  joined.front() = op.product(ArrayRef(sizes).take_front(2)).asSize();
  Tensor rows = op.reshape(all.items, joined);
  if (!all.shapes.value)
    return SmallVector<Tensor>{
        rows, op.fill(sizes[0], convert(op.size(sizes[1]), op.getI64Type()))};
  Tensor lengths = op.reshape(
      op.slice(all.shapes, 1, op.getIndexAttr(0), op.getIndexAttr(1)),
      sizes[0]);
  Tensor isKept = op.generate(
      {sizes[0], sizes[1]}, {{lengths, {0}}}, [&](ArrayRef<Scalar> x) {
        return op.position(1) < convert(x[0], op.getIndexType());
      });
  PDEV_TRY(
      kept,
      gather(op, rows, findTrue(op, op.reshape(isKept, joined.front())), 0, 0));
  return SmallVector<Tensor>{kept, lengths};
}

static Lowered lowerListSplit(OpImporter &op) {
  Tensor rows = op.operands[0];
  if (failed(op.requireRank(0, 1)) || failed(op.requireRank(2, 1, 1)))
    return failure();
  Sizes sizes = op.getSizes(rows);
  Scalar total = op.size(sizes[0]);
  Tensor lengths = op.checkIndices(op.convert(op.operands[2], op.getI64Type()),
                                   (total + 1).asSize(), "length");
  auto reduce = [&](Combiner combiner) {
    return convert(op.getElement(op.reduce(lengths, 0, combiner), {}),
                   op.getIndexType());
  };
  if (failed(op.requireEqual(reduce(Combiner::Sum).asSize(), sizes[0],
                             "row counts")))
    return failure();
  OpFoldResult count = op.getSizes(lengths)[0];
  Tensor starts = op.scan(lengths, 0, Combiner::Sum, /*isExclusive=*/true,
                          /*isReverse=*/false);
  Tensor indices =
      op.generate({count, max(reduce(Combiner::Max), 0).asSize()},
                  {{starts, {0}}}, [&](ArrayRef<Scalar> x) {
                    return min(x[0] + convert(op.position(1), x[0].getType()),
                               convert(total - 1, x[0].getType()));
                  });
  PDEV_TRY(storage, gather(op, rows, indices, 0, 0));
  SmallVector<int64_t> shape(storage.getShape());
  shape[1] = ShapedType::kDynamic;
  Tensor list = makeList(
      castValue(op, op.getLoc(), storage.getType().clone(shape), storage),
      op.size(count));
  Tensor full{getItemShapes(op, list)};
  list.itemShapes =
      op.generate(op.getSizes(full), {{lengths, {0}}, {full, {0, 1}}},
                  [&](ArrayRef<Scalar> x) {
                    return select(op.position(1) == 0, x[0] + 1, x[1]);
                  });
  return list;
}

static Lowered lowerScatter(OpImporter &op) {
  Tensor list = op.operands[0], items = op.operands[1], rows = op.operands[2];
  if (failed(op.requireRank(1, 1)) || failed(op.requireRank(2, 1, 1)) ||
      failed(
          verifyItems(op, list, items.getRank() - 1, items.getElementType())))
    return failure();
  Scalar last = convert(op.getElement(op.reduce(rows, 0, Combiner::Max), {}),
                        op.getIndexType());
  OpFoldResult length = max(op.size(list.length), last + 1).asSize();
  Tensor old =
      stack(op, resize(op, list, op.size(length)), length,
            getItemSizes(op, list.value ? list : items), items.getElementType())
          .items;
  PDEV_TRY(updated,
           scatter(op, old,
                   op.insertUnitDim(op.checkIndices(rows, length, "index"), 1),
                   items, {}));
  return makeList(updated, op.size(length));
}

static Lowered lowerOptionalValue(OpImporter &op) {
  op.ignore({"output_shapes"});
  // The gradient of a branch reads what that branch has stored.
  Tensor optional = op.operands[0];
  if (!optional.alternatives.empty() && optional.alternativeDepth == 0)
    optional = getAlternative(op.operands[0], op.state.branch);
  op.check(op.size(optional.length) > 0, "has no value");
  return getItem(op, optional, op.size(0), 1, op.getResultType());
}

static Lowered lowerLength(OpImporter &op) {
  return op.fill({}, convert(op.size(op.operands[0].length), op.getI32Type()));
}

static Lowered lowerElementShape(OpImporter &op) {
  Tensor list = op.operands[0];
  Type type = op.getResultType().getElementType();
  if (!list.value || !list.innerLengths.empty())
    return op.fill({}, convert(op.size(-1), type));
  auto sizes =
      llvm::map_to_vector(getItemSizes(op, list), [&](OpFoldResult size) {
        return convert(op.size(size), type).value;
      });
  return Tensor{op.createOrFold<tensor::FromElementsOp>(
      RankedTensorType::get(sizes.size(), type), sizes)};
}

static FailureOr<Tensor> addItem(OpImporter &op, const Tensor &list,
                                 const Scalar &index, const Tensor &item) {
  // An item that was never written may have any shape.
  Tensor old = getTensor(op, list, index);
  Box shared = op.getBox(item);
  Sizes sizes = shared.sizes;
  if (!llvm::equal(sizes, op.getSizes(old), op.isSameSize)) {
    for (auto [size, own] : llvm::zip_equal(shared.sizes, op.getSizes(old)))
      size = min(op.size(size), op.size(own)).asSize();
    old = op.insert(op.slice(old, shared), op.fill(sizes, op.constant(item, 0)),
                    shared);
  }
  return setItem(
      op, list, index,
      op.map({item, old},
             [&](ArrayRef<Scalar> x) { return addElements(op, x[0], x[1]); }),
      op.size(list.length));
}

/// The gradients of a list are added item by item. That of reading an item is a
/// list with only that one, which a loop must not pay for in full.
static Lowered lowerAddLists(OpImporter &op) {
  auto *full = llvm::find_if(op.operands, [&](const Tensor &term) {
    return term.value && !findOnlyItem(op, term);
  });
  if (full != op.operands.end())
    std::swap(*full, op.operands.front());
  for (Tensor &term : op.operands)
    term.commonItem = nullptr;
  Tensor sum = op.operands.front();
  OpFoldResult count = getAsOpFoldResult(sum.length);
  for (const Tensor &term : llvm::drop_begin(op.operands)) {
    if (failed(op.requireEqual(count, term.length, "item counts")))
      return failure();
    if (!sum.value || !term.value) {
      sum = sum.value ? sum : term;
      continue;
    }
    Type element = sum.getElementType();
    if (failed(verifyItems(op, term, sum.getRank() - 1, element)))
      return failure();
    if (auto only = findOnlyItem(op, term)) {
      PDEV_TRY(updated, addItem(op, sum, only->first, only->second));
      sum = updated;
      continue;
    }
    if (sum.itemShapes || term.itemShapes) {
      sum = addPadded(op, sum, term);
      continue;
    }
    Tensor x = stack(op, sum, count, getItemSizes(op, sum), element).items;
    Tensor y = stack(op, term, count, getItemSizes(op, term), element).items;
    if (failed(op.requireSameShape(x, y)))
      return failure();
    sum.value = op.map({x, y}, [&](ArrayRef<Scalar> item) {
      return addElements(op, item[0], item[1]);
    });
  }
  return sum;
}

static Lowered lowerZerosLike(OpImporter &op) {
  Tensor list = op.operands[0];
  list.commonItem = nullptr;
  if (list.value)
    list.value =
        op.fill(op.getSizes(list), convert(op.size(0), list.getElementType()));
  return list;
}

OpFamily mlir::pdev::tf::getListOps() {
  return {
      "Lists",
      {
          {"EmptyTensorList", "ii->l", PlainOrComplex,
           [](OpImporter &op) { return makeList(nullptr, op.size(0)); }},
          {"TensorListReserve", "ii->l", PlainOrComplex, lowerReserve},
          {"TensorListFromTensor", "Ti->l", PlainOrComplex, lowerFromTensor},
          {"TensorListSetItem", "li?->l", PlainOrComplex, lowerSetItem},
          {"TensorListGetItem", "lii->?", PlainOrComplex, lowerGetItem},
          {"TensorListPushBack", "l?->l", PlainOrComplex, lowerPushBack},
          {"TensorListPopBack", "li->l?", PlainOrComplex, lowerPopBack},
          {"TensorListResize", "li->l", PlainOrComplex, lowerListResize},
          {"TensorListStack", "li->T", PlainOrComplex, lowerStack},
          {"TensorListLength", "l->i", PlainOrComplex, lowerLength},
          {"TensorListElementShape", "l->i", PlainOrComplex, lowerElementShape},
          {"TensorListSplit", "Tii->l", PlainOrComplex, lowerListSplit},
          {"TensorListGather", "lii->T", PlainOrComplex, lowerListGather},
          {"TensorListConcatV2", "lii->Ti", PlainOrComplex, lowerListConcat},
          {"TensorListScatterIntoExistingList", "lTi->l", PlainOrComplex,
           lowerScatter},
          {"OptionalNone", "->l", PlainOrComplex,
           [](OpImporter &op) { return makeList(nullptr, op.size(0)); }},
          {"OptionalFromValue", "?->l", PlainOrComplex,
           [](OpImporter &op) {
             return setItem(op, makeList(nullptr, op.size(0)), op.size(0),
                            op.operands[0], op.size(1));
           }},
          {"OptionalGetValue", "l->?", PlainOrComplex, lowerOptionalValue},
          {"OptionalHasValue", "l->b", PlainOrComplex,
           [](OpImporter &op) {
             return op.fill({}, op.size(op.operands[0].length) > 0);
           }},
          {"AddN", "ll*->l", PlainOrComplex, lowerAddLists},
          {"ZerosLike", "l->l", PlainOrComplex, lowerZerosLike},
      }};
}
