//===- Lists.cpp - How a TensorList is stored -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lists.h"

#include "Ops/Shared.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

Tensor tf::makeList(Value storage, Value length) {
  Tensor list{storage};
  list.length = length;
  return list;
}

bool tf::isEmpty(const Tensor &list) {
  return list.length && isZeroInteger(getAsOpFoldResult(list.length));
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

Sizes tf::getItemSizes(TensorBuilder &b, Value storage) {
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
    if (llvm::any_of(item, isZeroInteger))
      return larger;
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

LogicalResult tf::verifyItems(OpImporter &op, const Tensor &list, int64_t rank,
                              Type element) {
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
  if (llvm::is_contained(cast<ShapedType>(storage.getType()).getShape(), 0))
    return storage;
  Value padded = pad(item, sizes);
  Items slot(op, index.value, op.getIndexAttr(1), op.getSizes(padded));
  return tensor::InsertSliceOp::create(op, padded, storage, slot.offsets,
                                       slot.sizes, slot.strides);
}

Value tf::getItemShapes(TensorBuilder &b, const Tensor &list) {
  if (list.itemShapes)
    return list.itemShapes;
  size_t depth = list.innerLengths.size() + 1;
  Sizes all = b.getSizes(list), sizes(all.begin(), all.begin() + depth);
  sizes.push_back(b.getIndexAttr(std::ssize(all) - std::ssize(sizes)));
  return b.generate(sizes, {}, [&](ArrayRef<Scalar>) {
    Scalar entry = b.size(0);
    for (auto [dim, size] : llvm::enumerate(ArrayRef(all).drop_front(depth)))
      entry =
          select(b.position(std::ssize(sizes) - 1) == static_cast<double>(dim),
                 b.size(size) + 1, entry);
    return convert(entry, b.getI64Type());
  });
}

/// Stores the tensors of `item`, which is one, or a list that is `depth` deep.
static void storeTensors(OpImporter &op, Tensor &list, const Scalar &index,
                         const Scalar &length, const Tensor &item,
                         size_t depth) {
  SmallVector<size_t> uneven;
  if (list.value) {
    Sizes held = getItemSizes(op, list), given = op.getSizes(item);
    for (size_t dim : llvm::seq(depth, given.size()))
      if (!op.isSameSize(held[dim], given[dim]))
        uneven.push_back(dim + 1);
  }
  if (!uneven.empty() || list.itemShapes || item.itemShapes) {
    Tensor shapes =
        depth == 0 ? op.reshape({getItemShapes(op, op.insertUnitDim(item, 0))},
                                {op.getIndexAttr(item.getRank())})
                   : Tensor{getItemShapes(op, item)};
    list.itemShapes =
        storePadded(op, list.value ? getItemShapes(op, list) : nullptr, index,
                    length, shapes);
  }
  list.value = storePadded(op, list.value, index, length, item);
  // A static size would be taken for that of every item.
  SmallVector<int64_t> shape(list.getShape());
  for (size_t dim : uneven)
    shape[dim] = ShapedType::kDynamic;
  list.value = castValue(op, op.getLoc(), list.getType().clone(shape), list);
}

FailureOr<Tensor> tf::setItem(OpImporter &op, Tensor list, const Scalar &index,
                              const Tensor &item, const Scalar &length) {
  list.length = length;
  list.commonItem = nullptr;
  if (!item.length) {
    if (!item.value || !isa<RankedTensorType>(item.value.getType()))
      return op.error() << "can only store numeric tensors and lists";
    if (failed(verifyItems(op, list, item.getRank(), item.getElementType())))
      return failure();
    storeTensors(op, list, index, length, item, 0);
    return list;
  }

  size_t depth = item.innerLengths.size() + 1;
  // A loop that nests a list deeper in each turn would be imported forever.
  constexpr size_t maxDepth = 32;
  if (depth >= maxDepth)
    return op.error() << "nests lists more than " << maxDepth << " deep";
  if (list.value && item.value &&
      (list.innerLengths.size() != depth ||
       list.getRank() != item.getRank() + 1 ||
       list.getType().getElementType() != item.getType().getElementType()))
    return op.error() << "needs items of one rank and element type";
  SmallVector<Value> lengths = {
      op.fill({}, convert(op.size(item.length), op.getI64Type()))};
  llvm::append_range(lengths, item.innerLengths);
  list.innerLengths.resize(std::max(list.innerLengths.size(), depth));
  for (auto [storage, own] : llvm::zip(list.innerLengths, lengths))
    storage = storePadded(op, storage, index, length, {own});
  if (item.value)
    storeTensors(op, list, index, length, item, depth);

  std::vector<Tensor> alternatives;
  for (size_t branch : llvm::seq(
           std::max(list.alternatives.size(), item.alternatives.size()))) {
    PDEV_TRY(updated, setItem(op, getAlternative(list, branch), index,
                              getAlternative(item, branch), length));
    alternatives.push_back(updated);
  }
  list.alternatives = std::move(alternatives);
  if (!item.alternatives.empty())
    list.alternativeDepth = item.alternativeDepth + 1;
  return list;
}

/// A slice of the storage, or zeros beyond it.
static Value load(OpImporter &op, const Tensor &storage, const Scalar &index,
                  const Scalar &length) {
  Sizes sizes = getItemSizes(op, storage);
  auto zeros = [&] { return op.fill(sizes, op.constant(storage, 0)).value; };
  if (llvm::is_contained(storage.getShape(), 0))
    return zeros();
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

Tensor tf::getInnerList(OpImporter &op, const Tensor &list,
                        const Scalar &index) {
  Scalar length = op.size(list.length);
  if (list.innerLengths.empty())
    return makeList(nullptr, op.size(0));
  Tensor count{load(op, {list.innerLengths.front()}, index, length)};
  Tensor item = makeList(list.value ? load(op, list, index, length) : nullptr,
                         convert(op.getElement(count, {}), op.getIndexType()));
  if (list.itemShapes)
    item.itemShapes = load(op, {list.itemShapes}, index, length);
  for (Value lengths : llvm::drop_begin(list.innerLengths))
    item.innerLengths.push_back(load(op, {lengths}, index, length));
  for (const Tensor &alternative : list.alternatives)
    item.alternatives.push_back(getInnerList(op, alternative, index));
  item.alternativeDepth = list.alternativeDepth - 1;
  return item;
}

Tensor tf::getTensor(OpImporter &op, const Tensor &list, const Scalar &index) {
  Tensor padded{load(op, list, index, op.size(list.length))};
  if (!list.itemShapes)
    return padded;
  Tensor shape{load(op, {list.itemShapes}, index, op.size(list.length))};
  Box box = op.getBox(padded);
  for (auto [dim, size] : llvm::enumerate(box.sizes)) {
    if (!list.getType().isDynamicDim(dim + 1))
      continue;
    Scalar entry =
        convert(op.extract(shape, op.size(static_cast<int64_t>(dim)).value),
                op.getIndexType());
    size = select(entry == 0, op.size(size), entry - 1).value;
  }
  return op.slice(padded, box);
}

static Tensor takeFirst(OpImporter &op, const Tensor &storage,
                        OpFoldResult count, const Sizes &sizes, Type element) {
  Value enough = reserve(op, storage, op.size(count), sizes, element);
  if (llvm::any_of(getItemSizes(op, enough), isZeroInteger))
    return createZeros(op, count, getItemSizes(op, enough), element);
  Items all(op, op.getIndexAttr(0), count, getItemSizes(op, enough));
  return {op.createOrFold<tensor::ExtractSliceOp>(enough, all.offsets,
                                                  all.sizes, all.strides)};
}

Stack tf::stack(OpImporter &op, const Tensor &list, OpFoldResult count,
                const Sizes &sizes, Type element, size_t numUneven) {
  Stack result{takeFirst(op, list, count, sizes, getSignless(element)), {}};
  if (!list.itemShapes)
    return result;
  Tensor shapes =
      takeFirst(op, {list.itemShapes}, count,
                {op.getIndexAttr(std::ssize(sizes))}, op.getI64Type());
  result.shapes = op.map(shapes, [&](ArrayRef<Scalar> x) {
    Scalar dim = op.position(1), most = op.size(0),
           entry = convert(x[0], op.getIndexType());
    for (auto [index, size] : llvm::enumerate(sizes))
      most = select(dim == static_cast<double>(index), op.size(size), most);
    Scalar own = select(entry == 0, most, entry - 1);
    op.check((own == most) | (dim < static_cast<double>(numUneven)),
             "needs equal sizes for all items, but has {} and {}",
             ValueRange{own, most});
    return convert(own, op.getI64Type());
  });
  return result;
}

Tensor tf::resize(OpImporter &op, Tensor list, const Scalar &length) {
  // A list that has shrunk still has its old items in its storage.
  Scalar first = op.size(list.length);
  auto clear = [&](Value &storage) {
    if (!storage)
      return;
    Tensor old{storage};
    Scalar count = min(length, op.size(op.getSizes(old).front())) - first;
    auto withZeros = [&] {
      Box box = op.getBox(old);
      box.starts.front() = first.value;
      box.sizes.front() = count.value;
      return op.insert(op.fill(box.sizes, op.constant(old, 0)), old, box).value;
    };
    storage = choose(op, count > 0, withZeros, [&] { return old.value; });
  };
  list.commonItem = nullptr;
  clear(list.value);
  clear(list.itemShapes);
  llvm::for_each(list.innerLengths, clear);
  for (Tensor &alternative : list.alternatives)
    alternative = resize(op, alternative, length);
  list.length = length;
  return list;
}

std::optional<std::pair<Scalar, Tensor>> tf::findOnlyItem(OpImporter &op,
                                                          const Tensor &list) {
  auto store = list.value && !list.itemShapes && list.innerLengths.empty()
                   ? list.value.getDefiningOp<tensor::InsertSliceOp>()
                   : nullptr;
  auto zeros =
      store ? store.getDest().getDefiningOp<linalg::FillOp>() : nullptr;
  if (!zeros || store.getSourceType().getRank() != list.getRank() - 1 ||
      !isOneInteger(store.getMixedSizes().front()) ||
      !llvm::equal(op.getSizes(store.getSource()), getItemSizes(op, list),
                   op.isSameSize) ||
      op.state.evaluator.getScalar(zeros.value()) !=
          op.getZeroAttr(zeros.value().getType()))
    return std::nullopt;
  return std::pair(op.size(store.getMixedOffsets().front()),
                   Tensor{store.getSource()});
}

Scalar tf::addElements(OpImporter &op, const Scalar &x, const Scalar &y) {
  TensorType items = getSubtype(op.getResultType());
  for (Type part : {op.getF32Type(), op.getF64Type()}) {
    // A list's type may lack that of its items. No gradient is an integer.
    Type complex = ComplexType::get(part);
    if (getStorageType(complex) == x.getType() &&
        (!items || items.getElementType() == complex))
      return encode(decode(x, complex) + decode(y, complex), complex);
  }
  return x + y;
}

Tensor tf::addPadded(OpImporter &op, const Tensor &x, const Tensor &y) {
  Sizes sizes = op.getSizes(x), own = op.getSizes(y);
  for (auto [size, other] : llvm::zip_equal(sizes, own))
    size = op.isSameSize(size, other)
               ? size
               : max(op.size(size), op.size(other)).value;
  auto combine = [&](const Tensor &left, const Tensor &right, const Sizes &all,
                     TensorBuilder::Formula formula) {
    auto pad = [&](const Tensor &part) {
      return op.insert(part, op.fill(all, op.constant(part, 0)),
                       op.getBox(part));
    };
    return op.map({pad(left), pad(right)}, formula).value;
  };
  Tensor sum = makeList(combine(x, y, sizes,
                                [&](ArrayRef<Scalar> item) {
                                  return addElements(op, item[0], item[1]);
                                }),
                        x.length);
  SmallVector<int64_t> shape(sum.getShape());
  for (auto [dim, size] : llvm::enumerate(shape))
    if (x.getShape()[dim] != y.getShape()[dim] || x.getType().isDynamicDim(dim))
      size = ShapedType::kDynamic;
  sum.value = castValue(op, op.getLoc(), sum.getType().clone(shape), sum);
  // A list of zeros may not know the shapes of its items.
  Tensor left{getItemShapes(op, x.itemShapes ? x : y)},
      right{getItemShapes(op, y.itemShapes ? y : x)};
  sum.itemShapes =
      combine(left, right, {sizes.front(), op.getIndexAttr(x.getRank() - 1)},
              [](ArrayRef<Scalar> size) { return max(size[0], size[1]); });
  return sum;
}
