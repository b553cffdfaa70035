//===- Shared.cpp - What several families of ops share --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Ops/Shared.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::hlo;

OpRule hlo::numeric(StringRef name, StringRef signature, TypeSet types,
                    std::function<Number(ArrayRef<Number>)> formula) {
  return {
      name.str(),
      signature,
      types,
      {},
      [formula = std::move(formula)](OpImporter &op, ArrayRef<Scalar> stored) {
        // Every kernel is precise to a few units in the last place.
        op.ignore({"result_accuracy"});
        SmallVector<Number> numbers;
        for (auto [index, element] : llvm::enumerate(stored))
          numbers.push_back(decode(element, op.getOperandType(index)));
        return encode(formula(numbers), op.getResultType());
      }};
}

OpFamily hlo::addBroadcastForms(OpFamily family, ArrayRef<StringRef> names) {
  for (StringRef name : names) {
    OpRule rule = *llvm::find_if(
        family.rules, [&](const OpRule &each) { return each.name == name; });
    name.consume_front("chlo.");
    rule.name = ("chlo.broadcast_" + name).str();
    family.rules.push_back(rule);
  }
  return family;
}

FailureOr<Reducer> Reducer::get(OpImporter &op) {
  size_t count = op.operands.size() / 2;
  if (failed(op.require(count > 0 && op.operands.size() % 2 == 0,
                        "an initial value for each input")))
    return failure();
  SmallVector<Type> types;
  for (size_t index : llvm::seq(count)) {
    types.push_back(op.getOperandType(index));
    if (failed(
            op.requireShape(op.operands[index], op.operands[0].getShape())) ||
        failed(op.requireShape(op.operands[count + index], {})) ||
        failed(op.require(op.getOperandType(count + index) == types.back(),
                          "initial values of its inputs' types")))
      return failure();
  }
  PDEV_TRY(region, op.getRegion(0));
  Tensors all = op.operands;
  PDEV_TRY(computation, Computation::getReducer(op, *region, types, all));
  return Reducer{computation, Tensors(ArrayRef(all).take_front(count)),
                 Tensors(ArrayRef(all).drop_front(count))};
}

bool Reducer::startsNeutral(OpImporter &op, Combiner combiner) const {
  TypedAttr first = op.state.evaluator.getElement(initial.front(), {});
  Type type = computation.getType();
  if (auto real = dyn_cast_or_null<FloatAttr>(first)) {
    double neutral[] = {0, 1, -INFINITY, INFINITY};
    return real.getValueAsDouble() == neutral[static_cast<int>(combiner)];
  }
  auto integer = dyn_cast_or_null<IntegerAttr>(first);
  if (!integer || (isEncoded(type) && combiner != Combiner::Sum))
    return false;
  APInt bits = integer.getValue();
  bool isUnsigned = isStoredUnsigned(type);
  switch (combiner) {
  case Combiner::Sum:
    return bits.isZero();
  case Combiner::Product:
    return bits.isOne();
  case Combiner::Max:
    return isUnsigned ? bits.isMinValue() : bits.isMinSignedValue();
  case Combiner::Min:
    return isUnsigned ? bits.isMaxValue() : bits.isMaxSignedValue();
  }
  llvm_unreachable("unknown combiner");
}

SmallVector<Scalar> Reducer::getInitial(OpImporter &op) const {
  return llvm::map_to_vector(
      initial, [&](const Tensor &first) { return op.getElement(first); });
}

Tensors Reducer::addInitial(OpImporter &op, ArrayRef<Tensor> totals) const {
  Tensors arguments;
  for (const Scalar &first : getInitial(op))
    arguments.push_back(op.fill(op.getSizes(totals.front()), first));
  llvm::append_range(arguments, totals);
  return computation.map(arguments);
}

SmallVector<Scalar> Reducer::operator()(ArrayRef<Scalar> x) const {
  SmallVector<Scalar> arguments(x);
  std::rotate(arguments.begin(), arguments.begin() + inputs.size(),
              arguments.end());
  return computation(arguments);
}

Box hlo::clampBox(OpImporter &op, const Tensor &tensor, ArrayRef<Scalar> starts,
                  ArrayRef<int64_t> sizes) {
  Box box = op.getBox(tensor);
  box.sizes = op.toSizes(sizes);
  for (auto [own, start, size, whole] :
       llvm::zip_equal(box.starts, starts, sizes, tensor.getShape()))
    if (size < whole)
      own = min(max(start, 0), op.size(whole - size)).asSize();
  return box;
}

Tensor hlo::reverseDims(OpImporter &op, const Tensor &tensor,
                        ArrayRef<int64_t> dims) {
  Box box = op.getBox(tensor);
  for (int64_t dim : dims) {
    if (tensor.getShape()[dim] < 2)
      continue;
    box.starts[dim] = op.getIndexAttr(tensor.getShape()[dim] - 1);
    box.strides[dim] = -1;
  }
  return op.slice(tensor, box);
}

FailureOr<SliceMap> SliceMap::get(OpImporter &op, const Tensor &operand,
                                  const Tensor &indices,
                                  ArrayRef<StringRef> names) {
  SliceMap map;
  int64_t rank = operand.getRank(),
          vectorDim = op.getInt("index_vector_dim", 0);
  map.windowDims = op.getInts(names[0]);
  map.droppedDims = op.getInts(names[1]);
  map.operandBatch = op.getInts(names[2]);
  map.indicesBatch = op.getInts(names[3]);
  map.indexedDims = op.getInts(names[4]);
  if (failed(op.require(
          vectorDim >= 0 && vectorDim <= indices.getRank(),
          "'index_vector_dim' to be at most the rank of the indices")))
    return failure();
  map.listShape = Shape(indices.getShape());
  int64_t count = 1;
  if (vectorDim < indices.getRank()) {
    count = map.listShape[vectorDim];
    map.listShape.erase(map.listShape.begin() + vectorDim);
  }
  auto requireWithBatch = [&](ArrayRef<int64_t> dims, StringRef name) {
    return op.requireDims(
        llvm::to_vector(llvm::concat<const int64_t>(dims, map.operandBatch)),
        rank, ("'" + name + "' and '" + names[2] + "'").str());
  };
  map.keptDims = getOtherDims(rank, map.droppedDims, map.operandBatch);
  int64_t fullRank = std::ssize(map.listShape) + std::ssize(map.windowDims);
  if (failed(requireWithBatch(map.droppedDims, names[1])) ||
      failed(requireWithBatch(map.indexedDims, names[4])) ||
      failed(op.requireDims(map.windowDims, fullRank, names[0])) ||
      failed(op.requireDims(map.indicesBatch, indices.getRank(), names[3])) ||
      failed(op.require(
          llvm::is_sorted(map.windowDims) &&
              map.windowDims.size() == map.keptDims.size(),
          "'" + names[0] +
              "' to be sorted, with an entry for each dimension of a slice")) ||
      failed(
          op.require(count == std::ssize(map.indexedDims),
                     "an entry in '" + names[4] + "' for each coordinate")) ||
      failed(op.require(!llvm::is_contained(map.indicesBatch, vectorDim) &&
                            pick(indices.getShape(), map.indicesBatch) ==
                                pick(operand.getShape(), map.operandBatch),
                        "batching dimensions of equal sizes")))
    return failure();
  for (int64_t &dim : map.indicesBatch)
    dim -= dim > vectorDim ? 1 : 0;
  map.listDims = getOtherDims(fullRank, map.windowDims);
  for (int64_t coordinate : llvm::seq(count))
    map.starts.push_back(op.reshapeTo(
        count == 1 ? indices
                   : op.slice(indices, vectorDim, op.getIndexAttr(coordinate),
                              op.getIndexAttr(1)),
        map.listShape));
  return map;
}

FailureOr<int64_t> hlo::getPaddedSize(OpImporter &op, int64_t size,
                                      int64_t dilation, int64_t low,
                                      int64_t high) {
  if (failed(op.requireValid({size, dilation})))
    return failure();
  return (size == 0 ? 0 : (size - 1) * dilation + 1) + low + high;
}

FailureOr<int64_t> hlo::countWindows(OpImporter &op, int64_t padded,
                                     int64_t size, int64_t dilation,
                                     int64_t stride) {
  PDEV_TRY(span, getPaddedSize(op, size, dilation, 0, 0));
  return padded <= 0 || span > padded ? 0 : (padded - span) / stride + 1;
}
