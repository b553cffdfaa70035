//===- Lists.cpp - TensorLists --------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lists.h"

#include "Dialects.h"
#include "OpImporter.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

static Tensor makeList(Value storage, Value length) {
  Tensor list{storage};
  list.length = length;
  return list;
}

static Tensor createZeros(TensorBuilder &b, OpFoldResult count, Sizes item,
                          Type element) {
  item.insert(item.begin(), count);
  return b.fill(item, convert(b.size(0), element));
}

static Sizes getItemSizes(TensorBuilder &b, Value storage) {
  return llvm::to_vector(llvm::drop_begin(b.getSizes(storage)));
}

Tensor tf::addStorage(TensorBuilder &b, const Tensor &list,
                      RankedTensorType type) {
  Sizes sizes;
  for (int64_t size : type.getShape())
    sizes.push_back(b.getIndexAttr(ShapedType::isDynamic(size) ? 0 : size));
  Value zeros = b.fill(sizes, convert(b.size(0), type.getElementType()));
  return makeList(castValue(b, b.getLoc(), type, zeros), list.length);
}

namespace {
/// The slice of `count` items from `first` on.
struct Items {
  Items(TensorBuilder &b, OpFoldResult first, OpFoldResult count,
        const Sizes &item)
      : offsets(item.size() + 1, b.getIndexAttr(0)), sizes(item),
        strides(item.size() + 1, b.getIndexAttr(1)) {
    offsets.front() = first;
    sizes.insert(sizes.begin(), count);
  }
  Sizes offsets, sizes, strides;
};
} // namespace

/// `condition ? then() : otherwise()`, without a branch if that is known.
static Value choose(OpImporter &op, const Scalar &condition,
                    function_ref<Value()> then,
                    function_ref<Value()> otherwise) {
  if (std::optional<int64_t> known = getConstantIntValue(condition.value))
    return *known ? then() : otherwise();
  Region branches[2];
  Value results[2];
  OpBuilder::InsertPoint outside = op.saveInsertionPoint();
  for (auto [branch, result, build] :
       llvm::zip_equal(branches, results, ArrayRef({then, otherwise}))) {
    op.createBlock(&branch);
    result = build();
  }
  Type type = joinShapes({cast<TensorType>(results[0].getType()),
                          cast<TensorType>(results[1].getType())});
  for (auto [branch, result] : llvm::zip_equal(branches, results)) {
    op.setInsertionPointToEnd(&branch.front());
    scf::YieldOp::create(op, castValue(op, op.getLoc(), type, result));
  }
  op.restoreInsertionPoint(outside);
  auto choice =
      scf::IfOp::create(op, type, condition.value, /*addThenBlock=*/false,
                        /*addElseBlock=*/false);
  for (auto [region, branch] : llvm::zip_equal(choice->getRegions(), branches))
    region.takeBody(branch);
  return choice.getResult(0);
}

/// Storage for at least `needed` items of these sizes, with the list's
/// contents.
static Value reserve(OpImporter &op, const Tensor &list, const Scalar &needed,
                     const Sizes &item, Type element) {
  if (!list.value)
    return createZeros(op, needed.value, item, element);
  Scalar capacity = op.size(op.getSizes(list).front());
  auto grow = [&] {
    // Doubling keeps a run of pushes linear.
    Value larger =
        createZeros(op, max(needed, capacity * 2).value, item, element);
    auto copy = [&]() -> Value {
      Items old(op, op.getIndexAttr(0), op.getSizes(list).front(),
                getItemSizes(op, list));
      return tensor::InsertSliceOp::create(op, list, larger, old.offsets,
                                           old.sizes, old.strides);
    };
    return choose(op, capacity == 0, [&] { return larger; }, copy);
  };
  return choose(op, needed <= capacity, [&] { return list.value; }, grow);
}

static LogicalResult verifyItems(OpImporter &op, const Tensor &list,
                                 int64_t rank, Type element) {
  if (!list.value || (list.getRank() == rank + 1 &&
                      list.getType().getElementType() == getSignless(element)))
    return success();
  return op.error()
         << "needs items of one rank and element type, but the list holds "
         << list.getType();
}

static Lowered setItem(OpImporter &op, const Tensor &list, const Scalar &index,
                       const Tensor &item, const Scalar &length) {
  if (failed(verifyItems(op, list, item.getRank(), item.getElementType())))
    return failure();
  Sizes sizes = op.getSizes(item);
  Value storage =
      reserve(op, list, length, sizes, item.getType().getElementType());
  for (auto [held, given] : llvm::zip_equal(getItemSizes(op, storage), sizes))
    if (failed(op.requireEqual(held, given, "sizes for all items")))
      return failure();
  Items slot(op, index.value, op.getIndexAttr(1), sizes);
  return makeList(tensor::InsertSliceOp::create(op, item, storage, slot.offsets,
                                                slot.sizes, slot.strides),
                  length);
}

/// The sizes of the items: from the storage, or else from the operand that
/// gives them for a list that was never written.
static FailureOr<Sizes> findItemSizes(OpImporter &op, const Tensor &list,
                                      unsigned operand) {
  if (list.value)
    return getItemSizes(op, list);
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
                                 Type element) {
  PDEV_TRY(sizes, findItemSizes(op, list, shapeOperand));
  if (failed(verifyItems(op, list, sizes.size(), element)))
    return failure();
  auto zeros = [&] {
    return op.fill(sizes, convert(op.size(0), element)).value;
  };
  if (!list.value)
    return Tensor{zeros()};
  auto read = [&]() -> Value {
    Items slot(op, index.value, op.getIndexAttr(1), sizes);
    return tensor::ExtractSliceOp::create(
        op, list.getType().clone(list.getShape().drop_front()), list,
        slot.offsets, slot.sizes, slot.strides);
  };
  return Tensor{
      choose(op, op.size(list.length) <= op.size(op.getSizes(list).front()),
             read, [&] {
               return choose(op, index < op.size(op.getSizes(list).front()),
                             read, zeros);
             })};
}

static FailureOr<Scalar> getIndex(OpImporter &op, unsigned operand) {
  PDEV_TRY(index, op.getScalarOperand(operand));
  return convert(index, op.getIndexType());
}

static void checkIndex(OpImporter &op, const Scalar &index,
                       const Scalar &length) {
  op.check((index >= 0) & (index < length),
           "index {} is not in a list of {} items", ValueRange{index, length});
}

static Lowered lowerReserve(OpImporter &op) {
  PDEV_TRY(length, getIndex(op, 1));
  op.check(length >= 0, "cannot make a list of {} items", length.value);
  return makeList(nullptr, length);
}

static Lowered lowerFromTensor(OpImporter &op) {
  if (failed(op.requireRank(0, 1)))
    return failure();
  return makeList(op.operands[0], op.size(op.getSizes(op.operands[0]).front()));
}

static Lowered lowerSetItem(OpImporter &op) {
  PDEV_TRY(index, getIndex(op, 1));
  Scalar length = op.size(op.operands[0].length);
  if (op.getBool("resize_if_index_out_of_bounds"))
    length = max(length, index + 1);
  checkIndex(op, index, length);
  return setItem(op, op.operands[0], index, op.operands[2], length);
}

static Lowered lowerGetItem(OpImporter &op) {
  PDEV_TRY(index, getIndex(op, 1));
  checkIndex(op, index, op.size(op.operands[0].length));
  return getItem(op, op.operands[0], index, 2,
                 op.getResultType().getElementType());
}

static Lowered lowerPushBack(OpImporter &op) {
  Scalar length = op.size(op.operands[0].length);
  return setItem(op, op.operands[0], length, op.operands[1], length + 1);
}

static Lowered lowerPopBack(OpImporter &op) {
  Tensor list = op.operands[0];
  Scalar last = op.size(list.length) - 1;
  op.check(last >= 0, "the list is empty");
  PDEV_TRY(item,
           getItem(op, list, last, 1, op.getResultType(1).getElementType()));
  return SmallVector<Tensor>{makeList(list.value, last), item};
}

/// The items as one tensor, of `count` of them.
static Tensor stack(OpImporter &op, const Tensor &list, OpFoldResult count,
                    const Sizes &sizes, Type element) {
  Value storage =
      reserve(op, list, op.size(count), sizes, getSignless(element));
  Items all(op, op.getIndexAttr(0), count, getItemSizes(op, storage));
  return {op.createOrFold<tensor::ExtractSliceOp>(storage, all.offsets,
                                                  all.sizes, all.strides)};
}

static Lowered lowerStack(OpImporter &op) {
  Tensor list = op.operands[0];
  Type element = op.getResultType().getElementType();
  OpFoldResult count = getAsOpFoldResult(list.length);
  if (int64_t expected = op.getInt("num_elements", -1); expected >= 0) {
    if (failed(
            op.requireEqual(count, op.getIndexAttr(expected), "item counts")))
      return failure();
    count = op.getIndexAttr(expected);
  }
  PDEV_TRY(sizes, findItemSizes(op, list, 1));
  if (failed(verifyItems(op, list, sizes.size(), element)))
    return failure();
  return stack(op, list, count, sizes, element);
}

static Lowered lowerLength(OpImporter &op) {
  return op.fill({}, convert(op.size(op.operands[0].length), op.getI32Type()));
}

static Lowered lowerElementShape(OpImporter &op) {
  Tensor list = op.operands[0];
  Type type = op.getResultType().getElementType();
  if (!list.value)
    return op.fill({}, convert(op.size(-1), type));
  auto sizes =
      llvm::map_to_vector(getItemSizes(op, list), [&](OpFoldResult size) {
        return convert(op.size(size), type).value;
      });
  return Tensor{op.createOrFold<tensor::FromElementsOp>(
      RankedTensorType::get(sizes.size(), type), sizes)};
}

/// The gradients of a list are added item by item.
static Lowered lowerAddLists(OpImporter &op) {
  Tensor sum = op.operands.front();
  OpFoldResult count = getAsOpFoldResult(sum.length);
  for (const Tensor &term : llvm::drop_begin(op.operands)) {
    if (failed(op.requireEqual(count, term.length, "item counts")))
      return failure();
    if (!sum.value || !term.value) {
      sum.value = sum.value ? sum.value : term.value;
      continue;
    }
    Type element = sum.getElementType();
    if (failed(verifyItems(op, term, sum.getRank() - 1, element)))
      return failure();
    Tensor x = stack(op, sum, count, getItemSizes(op, sum), element);
    Tensor y = stack(op, term, count, getItemSizes(op, term), element);
    if (failed(op.requireSameShape(x, y)))
      return failure();
    sum.value =
        op.map({x, y}, [](ArrayRef<Scalar> item) { return item[0] + item[1]; });
  }
  return sum;
}

static Lowered lowerZerosLike(OpImporter &op) {
  Tensor list = op.operands[0];
  if (list.value)
    list.value =
        op.fill(op.getSizes(list), convert(op.size(0), list.getElementType()));
  return list;
}

OpFamily mlir::pdev::tf::getListOps() {
  return {"Lists",
          {
              {"EmptyTensorList", "ii->l", AllTypes,
               [](OpImporter &op) { return makeList(nullptr, op.size(0)); }},
              {"TensorListReserve", "ii->l", AllTypes, lowerReserve},
              {"TensorListFromTensor", "Ti->l", AllTypes, lowerFromTensor},
              {"TensorListSetItem", "liT->l", AllTypes, lowerSetItem},
              {"TensorListGetItem", "lii->T", AllTypes, lowerGetItem},
              {"TensorListPushBack", "lT->l", AllTypes, lowerPushBack},
              {"TensorListPopBack", "li->lT", AllTypes, lowerPopBack},
              {"TensorListStack", "li->T", AllTypes, lowerStack},
              {"TensorListLength", "l->i", AllTypes, lowerLength},
              {"TensorListElementShape", "l->i", AllTypes, lowerElementShape},
              {"AddN", "ll*->l", AllTypes, lowerAddLists},
              {"ZerosLike", "l->l", AllTypes, lowerZerosLike},
          }};
}
