//===- Mutator.cpp - Changes a program so that it still parses ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Mutator.h"

#include "ParallelDevice/Import/TensorFlow/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Builders.h"
#include "llvm/ADT/StringExtras.h"

#include <random>

using namespace mlir;

static SmallVector<std::string> getOpNames() {
  std::string table;
  llvm::raw_string_ostream stream(table);
  pdev::printTensorFlowOps(stream);
  SmallVector<std::string> names;
  for (StringRef row : llvm::split(table, '\n'))
    for (StringRef name :
         llvm::split(row.rtrim("| ").rsplit("| ").second, ", "))
      names.push_back(((name.contains('.') ? "" : "tf.") + name).str());
  return names;
}

namespace {
class Mutator : OpBuilder {
public:
  Mutator(ModuleOp module, unsigned seed);
  void run();

private:
  size_t below(size_t count) { return random() % count; }
  template <typename Range>
  auto pick(const Range &range) {
    return *std::next(std::begin(range), below(std::size(range)));
  }
  int64_t change(int64_t number);
  Type change(Type type);
  Attribute change(Attribute attribute);
  Attribute changeElements(DenseIntElementsAttr elements);
  void changeAttributes(NamedAttrList &list);
  void changeOperands(Operation *op, SmallVectorImpl<Value> &operands);

  std::minstd_rand random;
  SmallVector<Operation *> ops;
  SmallVector<NamedAttribute> attributes;
  SmallVector<Type> types;
};
} // namespace

Mutator::Mutator(ModuleOp module, unsigned seed)
    : OpBuilder(module.getContext()), random(seed), types{getF32Type()} {
  module.getBodyRegion().walk([&](Operation *op) {
    ops.push_back(op);
    llvm::append_range(attributes, op->getAttrDictionary());
    llvm::append_range(types, op->getResultTypes());
  });
}

int64_t Mutator::change(int64_t number) {
  auto bits = static_cast<uint64_t>(number);
  return pick(SmallVector<uint64_t>{0, 1, 2, 3, -1ULL, -2ULL, 33, bits + 1,
                                    bits - 1, -bits, INT32_MAX, -(1ULL << 31),
                                    1ULL << 32, 1ULL << 40, 1ULL << 62,
                                    INT64_MAX, 1ULL << 63});
}

Type Mutator::change(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor || below(6) == 0)
    return pick(types);
  SmallVector<int64_t> shape(tensor.getShape());
  switch (below(shape.empty() ? 3 : 6)) {
  case 0:
    return tensor.clone(pick(SmallVector<Type>{
        getI1Type(), getI32Type(), getI64Type(), getIntegerType(8, false),
        getIntegerType(7), getIndexType(), getF16Type(), getF32Type(),
        getF64Type(), ComplexType::get(getF32Type())}));
  case 1:
    return UnrankedTensorType::get(tensor.getElementType());
  case 2:
    shape.insert(shape.begin() + below(shape.size() + 1), below(3));
    break;
  case 3:
    shape.erase(shape.begin() + below(shape.size()));
    break;
  default:
    int64_t &size = shape[below(shape.size())];
    size = change(size);
    size = size < 0 ? ShapedType::kDynamic : size;
  }
  return tensor.clone(shape);
}

Attribute Mutator::changeElements(DenseIntElementsAttr elements) {
  constexpr int64_t most = 64;
  ShapedType type = elements.getType();
  if (llvm::any_of(type.getShape(), [](int64_t size) { return size > most; }) ||
      type.getRank() > 4 || elements.empty())
    return elements;
  SmallVector<APInt> values(elements.getValues<APInt>());
  if (type.getRank() < 2 && below(4) == 0) {
    values.resize(below(values.size() + 2), values.back());
    return DenseElementsAttr::get(type.clone(std::ssize(values)), values);
  }
  APInt &value = values[below(values.size())];
  value = APInt(64, change(value.trySExtValue().value_or(0)))
              .sextOrTrunc(value.getBitWidth());
  return DenseElementsAttr::get(type, values);
}

Attribute Mutator::change(Attribute attribute) {
  if (below(5) == 0)
    return pick(attributes).getValue();
  if (auto flag = dyn_cast<BoolAttr>(attribute))
    return getBoolAttr(!flag.getValue());
  if (auto number = dyn_cast<IntegerAttr>(attribute))
    return getI64IntegerAttr(
        change(number.getValue().trySExtValue().value_or(0)));
  if (isa<FloatAttr>(attribute))
    return getF32FloatAttr(
        pick(SmallVector<float>{0, -1, 1e30, INFINITY, NAN}));
  if (auto elements = dyn_cast<DenseIntElementsAttr>(attribute))
    return changeElements(elements);
  if (auto list = dyn_cast<DenseI64ArrayAttr>(attribute);
      list && !list.empty()) {
    SmallVector<int64_t> items(list.asArrayRef());
    items[below(items.size())] = change(items.back());
    return getDenseI64ArrayAttr(ArrayRef(items).drop_back(below(4) == 0));
  }
  auto list = dyn_cast<ArrayAttr>(attribute);
  if (!list || list.empty())
    return pick(attributes).getValue();
  SmallVector<Attribute> items(list.getValue());
  if (Attribute &item = items[below(items.size())]; below(4) > 0)
    item = change(item);
  else
    items.resize(below(items.size() + 2), items.back());
  return getArrayAttr(items);
}

void Mutator::changeAttributes(NamedAttrList &list) {
  NamedAttribute chosen =
      list.empty() || below(8) == 0 ? pick(attributes) : pick(list.getAttrs());
  if (below(6) == 0)
    list.erase(chosen.getName());
  else
    list.set(chosen.getName(), change(chosen.getValue()));
}

void Mutator::changeOperands(Operation *op, SmallVectorImpl<Value> &operands) {
  SmallVector<Value> visible;
  for (Operation *at = op; !isa<func::FuncOp, ModuleOp>(at);
       at = at->getParentOp()) {
    llvm::append_range(visible, at->getBlock()->getArguments());
    for (Operation *before = at; (before = before->getPrevNode());)
      llvm::append_range(visible, before->getResults());
  }
  if (!visible.empty() && (operands.empty() || below(6) == 0))
    operands.push_back(pick(visible));
  else if (!visible.empty() && below(6) > 0)
    operands[below(operands.size())] = pick(visible);
  else if (!operands.empty())
    operands.pop_back();
}

void Mutator::run() {
  if (ops.empty() || attributes.empty())
    return;
  Operation *op = pick(ops);
  if (auto function = dyn_cast<func::FuncOp>(op)) {
    if (function.isExternal() || function.getNumArguments() == 0)
      return;
    BlockArgument argument = pick(function.getArguments());
    argument.setType(change(argument.getType()));
    return function.setType(getFunctionType(function.front().getArgumentTypes(),
                                            function.getResultTypes()));
  }
  bool isTensorFlow = op->getName().getDialectNamespace().starts_with("tf");
  if (!isTensorFlow && op->getName().getDialectNamespace() != "pdev")
    return;

  OperationState state(op->getLoc(), op->getName(), op->getOperands(),
                       op->getResultTypes(),
                       op->getAttrDictionary().getValue());
  if (auto properties = dyn_cast_or_null<DictionaryAttr>(
          isTensorFlow ? op->getPropertiesAsAttribute() : Attribute()))
    for (NamedAttribute property : properties)
      state.attributes.set(property.getName(), property.getValue());
  static const SmallVector<std::string> names = getOpNames();
  if (size_t kind = below(8); kind == 0 && isTensorFlow)
    state.name = OperationName(pick(names), getContext());
  else if (kind == 1 && !state.types.empty())
    state.types[below(state.types.size())] = change(state.types.front());
  else if (kind < 4)
    changeOperands(op, state.operands);
  else
    changeAttributes(state.attributes);
  // A constant's type follows its value.
  if (auto value =
          dyn_cast_or_null<ElementsAttr>(state.attributes.get("value"));
      value && state.types.size() == 1)
    state.types = {value.getType()};

  for (Region &region : op->getRegions())
    state.addRegion()->takeBody(region);
  setInsertionPoint(op);
  op->replaceAllUsesWith(create(state));
  op->erase();
}

void mutate(ModuleOp module, unsigned seed) { Mutator(module, seed).run(); }
