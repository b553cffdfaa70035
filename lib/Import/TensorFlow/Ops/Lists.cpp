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
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

Tensor tf::makeList(Value storage, Value length) {
  Tensor list{storage};
  list.length = length;
  return list;
}

Tensor tf::getAlternative(const Tensor &list, size_t branch) {
  return branch < list.alternatives.size() ? list.alternatives[branch]
                                           : makeList(nullptr, list.length);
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
  if (!list.innerLengths.empty())
    return op.error() << "needs a list of tensors, but has one of lists";
  if (!list.value || (list.getRank() == rank + 1 &&
                      list.getType().getElementType() == getSignless(element)))
    return success();
  return op.error()
         << "needs items of one rank and element type, but the list holds "
         << list.getType();
}

/// Stores an item that may be larger or smaller than the others, by padding.
static Value storePadded(OpImporter &op, Value storage, const Scalar &index,
                         const Scalar &length, const Tensor &item) {
  Sizes sizes = op.getSizes(item);
  auto pad = [&](const Tensor &tensor, const Sizes &larger) {
    Box box = op.getBox(tensor);
    if (llvm::equal(box.sizes, larger, op.isSameSize))
      return tensor.value;
    Scalar fits = op.size(0) == 0;
    for (auto [size, wanted] : llvm::zip_equal(box.sizes, larger))
      fits = fits & (op.size(size) == op.size(wanted));
    return choose(
        op, fits, [&] { return tensor.value; },
        [&] {
          return op.insert(tensor, op.fill(larger, op.constant(tensor, 0)), box)
              .value;
        });
  };
  if (storage) {
    Sizes all = op.getSizes(storage);
    for (auto [size, held] : llvm::zip_equal(sizes, llvm::drop_begin(all)))
      size = held = max(op.size(size), op.size(held)).asSize();
    storage = pad({storage}, all);
  }
  storage =
      reserve(op, {storage}, length, sizes, item.getType().getElementType());
  Value padded = pad(item, sizes);
  Items slot(op, index.value, op.getIndexAttr(1), op.getSizes(padded));
  return tensor::InsertSliceOp::create(op, padded, storage, slot.offsets,
                                       slot.sizes, slot.strides);
}

/// Whether a list holds any tensor, however deep.
static Scalar holdsTensors(OpImporter &op, const Tensor &list) {
  if (list.innerLengths.empty())
    return op.size(list.length) > 0;
  Tensor deepest{list.innerLengths.back()};
  return op.getElement(op.reduce(deepest, op.getLoops(0, deepest.getRank()),
                                 Combiner::Max),
                       {}) > 0;
}

static FailureOr<Tensor> setInnerList(OpImporter &op, Tensor list,
                                      const Scalar &index, const Tensor &item,
                                      const Scalar &length) {
  size_t depth = item.innerLengths.size() + 1;
  if (list.value && item.value) {
    if (list.innerLengths.size() != depth ||
        list.getRank() != item.getRank() + 1 ||
        list.getType().getElementType() != item.getType().getElementType())
      return op.error() << "needs items of one rank and element type";
    // Only the capacities may be padded.
    Sizes held = getItemSizes(op, list), given = op.getSizes(item);
    for (size_t dim : llvm::seq(depth, given.size()))
      if (!op.isSameSize(held[dim], given[dim]))
        op.check((op.size(held[dim]) == op.size(given[dim])) |
                     ((holdsTensors(op, list) & holdsTensors(op, item)) == 0),
                 "needs equal sizes for all items");
  }
  SmallVector<Value> lengths = {
      op.fill({}, convert(op.size(item.length), op.getI64Type()))};
  llvm::append_range(lengths, item.innerLengths);
  list.innerLengths.resize(std::max(list.innerLengths.size(), depth));
  for (auto [storage, own] : llvm::zip(list.innerLengths, lengths))
    storage = storePadded(op, storage, index, length, {own});
  if (item.value)
    list.value = storePadded(op, list.value, index, length, item);
  std::vector<Tensor> alternatives;
  for (size_t branch : llvm::seq(
           std::max(list.alternatives.size(), item.alternatives.size()))) {
    PDEV_TRY(updated, setInnerList(op, getAlternative(list, branch), index,
                                   getAlternative(item, branch), length));
    alternatives.push_back(updated);
  }
  list.alternatives = std::move(alternatives);
  if (!item.alternatives.empty())
    list.alternativeDepth = item.alternativeDepth + 1;
  list.length = length;
  return list;
}

static Lowered setItem(OpImporter &op, const Tensor &list, const Scalar &index,
                       const Tensor &item, const Scalar &length) {
  if (item.length)
    return setInnerList(op, list, index, item, length);
  if (!item.value || !isa<RankedTensorType>(item.value.getType()))
    return op.error() << "can only store numeric tensors and lists";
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

/// A slice of the storage, or zeros beyond it.
static Value load(OpImporter &op, const Tensor &storage, const Scalar &index,
                  const Scalar &length) {
  Sizes sizes = getItemSizes(op, storage);
  auto zeros = [&] { return op.fill(sizes, op.constant(storage, 0)).value; };
  auto read = [&]() -> Value {
    Items slot(op, index.value, op.getIndexAttr(1), sizes);
    return tensor::ExtractSliceOp::create(
        op, storage.getType().clone(storage.getShape().drop_front()), storage,
        slot.offsets, slot.sizes, slot.strides);
  };
  Scalar capacity = op.size(op.getSizes(storage).front());
  return choose(op, length <= capacity, read,
                [&] { return choose(op, index < capacity, read, zeros); });
}

static Tensor getInnerList(OpImporter &op, const Tensor &list,
                           const Scalar &index) {
  Scalar length = op.size(list.length);
  if (list.innerLengths.empty())
    return makeList(nullptr, op.size(0));
  Tensor count{load(op, {list.innerLengths.front()}, index, length)};
  Tensor item = makeList(list.value ? load(op, list, index, length) : nullptr,
                         convert(op.getElement(count, {}), op.getIndexType()));
  for (Value lengths : llvm::drop_begin(list.innerLengths))
    item.innerLengths.push_back(load(op, {lengths}, index, length));
  for (const Tensor &alternative : list.alternatives)
    item.alternatives.push_back(getInnerList(op, alternative, index));
  item.alternativeDepth = list.alternativeDepth - 1;
  return item;
}

static FailureOr<Tensor> getItem(OpImporter &op, const Tensor &list,
                                 const Scalar &index, unsigned shapeOperand,
                                 TensorType declared) {
  if (isList(declared))
    return getInnerList(op, list, index);
  Type element = declared.getElementType();
  if (isHandle(declared))
    return op.error() << "can only give numeric tensors and lists";
  PDEV_TRY(sizes, findItemSizes(op, list, shapeOperand));
  if (failed(verifyItems(op, list, sizes.size(), element)))
    return failure();
  if (!list.value)
    return op.fill(sizes, convert(op.size(0), element));
  return Tensor{load(op, list, index, op.size(list.length))};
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
  Scalar length = op.size(op.operands[0].length);
  if (op.getBool("resize_if_index_out_of_bounds"))
    length = max(length, index + 1);
  checkIndex(op, index, length);
  return setItem(op, op.operands[0], index, op.operands[2], length);
}

static Lowered lowerGetItem(OpImporter &op) {
  PDEV_TRY(index, getIndexOperand(op, 1));
  checkIndex(op, index, op.size(op.operands[0].length));
  return getItem(op, op.operands[0], index, 2, op.getResultType());
}

static Lowered lowerPushBack(OpImporter &op) {
  Scalar length = op.size(op.operands[0].length);
  return setItem(op, op.operands[0], length, op.operands[1], length + 1);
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

/// The items as one tensor, of `count` of them.
static Tensor stack(OpImporter &op, const Tensor &list, OpFoldResult count,
                    const Sizes &sizes, Type element) {
  Value storage =
      reserve(op, list, op.size(count), sizes, getSignless(element));
  Items all(op, op.getIndexAttr(0), count, getItemSizes(op, storage));
  return {op.createOrFold<tensor::ExtractSliceOp>(storage, all.offsets,
                                                  all.sizes, all.strides)};
}

static FailureOr<Tensor> stackAll(OpImporter &op, unsigned shapeOperand,
                                  OpFoldResult count = nullptr) {
  Tensor list = op.operands[0];
  Type element = op.getResultType().getElementType();
  PDEV_TRY(sizes, findItemSizes(op, list, shapeOperand));
  if (failed(verifyItems(op, list, sizes.size(), element)))
    return failure();
  return stack(op, list, count ? count : getAsOpFoldResult(list.length), sizes,
               element);
}

static Lowered lowerStack(OpImporter &op) {
  OpFoldResult count = getAsOpFoldResult(op.operands[0].length);
  if (int64_t expected = op.getInt("num_elements", -1); expected >= 0) {
    if (failed(
            op.requireEqual(count, op.getIndexAttr(expected), "item counts")))
      return failure();
    count = op.getIndexAttr(expected);
  }
  return stackAll(op, 1, count);
}

static Lowered lowerGather(OpImporter &op) {
  PDEV_TRY(items, stackAll(op, 2));
  return gather(op, items, op.operands[1], 0, 0);
}

static Lowered lowerConcat(OpImporter &op) {
  PDEV_TRY(items, stackAll(op, 1));
  if (items.getRank() < 2)
    return op.error() << "cannot join scalars";
  Sizes sizes = op.getSizes(items), joined(llvm::drop_begin(sizes));
  joined.front() = op.product(ArrayRef(sizes).take_front(2)).asSize();
  return SmallVector<Tensor>{
      op.reshape(items, joined),
      op.fill(sizes[0], convert(op.size(sizes[1]), op.getI64Type()))};
}

static Lowered lowerScatter(OpImporter &op) {
  Tensor list = op.operands[0], items = op.operands[1], rows = op.operands[2];
  if (failed(op.requireRank(1, 1)) || failed(op.requireRank(2, 1, 1)) ||
      failed(
          verifyItems(op, list, items.getRank() - 1, items.getElementType())))
    return failure();
  Scalar last = convert(op.getElement(op.reduce(rows, 0, Combiner::Max), {}),
                        op.getIndexType());
  Scalar length = max(op.size(list.length), last + 1);
  Value storage = reserve(op, list, length, getItemSizes(op, items),
                          items.getType().getElementType());
  PDEV_TRY(updated,
           scatter(op, {storage},
                   op.insertUnitDim(
                       op.checkIndices(rows, length.asSize(), "index"), 1),
                   items, {}));
  return makeList(updated, length);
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

/// The gradients of a list are added item by item.
static Lowered lowerAddLists(OpImporter &op) {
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
              {"TensorListSetItem", "li?->l", AllTypes, lowerSetItem},
              {"TensorListGetItem", "lii->?", AllTypes, lowerGetItem},
              {"TensorListPushBack", "l?->l", AllTypes, lowerPushBack},
              {"TensorListPopBack", "li->l?", AllTypes, lowerPopBack},
              {"TensorListStack", "li->T", AllTypes, lowerStack},
              {"TensorListLength", "l->i", AllTypes, lowerLength},
              {"TensorListElementShape", "l->i", AllTypes, lowerElementShape},
              {"TensorListGather", "lii->T", AllTypes, lowerGather},
              {"TensorListConcatV2", "lii->Ti", AllTypes, lowerConcat},
              {"TensorListScatterIntoExistingList", "lTi->l", AllTypes,
               lowerScatter},
              {"OptionalNone", "->l", AllTypes,
               [](OpImporter &op) { return makeList(nullptr, op.size(0)); }},
              {"OptionalFromValue", "?->l", AllTypes,
               [](OpImporter &op) {
                 return setItem(op, makeList(nullptr, op.size(0)), op.size(0),
                                op.operands[0], op.size(1));
               }},
              {"OptionalGetValue", "l->?", AllTypes, lowerOptionalValue},
              {"OptionalHasValue", "l->b", AllTypes,
               [](OpImporter &op) {
                 return op.fill({}, op.size(op.operands[0].length) > 0);
               }},
              {"AddN", "ll*->l", AllTypes, lowerAddLists},
              {"ZerosLike", "l->l", AllTypes, lowerZerosLike},
          }};
}
