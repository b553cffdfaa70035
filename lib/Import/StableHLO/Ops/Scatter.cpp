//===- Scatter.cpp - Updates at many places -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Ops/Shared.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::hlo;

namespace {
/// `pdev.scatter` has coordinates for the first dimensions. So each dimension
/// up to the last that a slice does not fill gets one, and nothing is
/// transposed that could be updated in place.
class Scatter {
public:
  Scatter(OpImporter &op, const Computation &computation, const SliceMap &map,
          ArrayRef<Tensor> inputs, ArrayRef<Tensor> updates);
  Tensors run(bool isUnique);

private:
  bool fills(int64_t dim) const { return sizes[dim] == shape[dim]; }
  /// Inside a formula: the start along each dimension, and whether the slice
  /// fits.
  std::pair<SmallVector<Scalar>, Scalar> locate(ArrayRef<Scalar> given);
  Tensors updateOneSlice();
  void arrange();
  Tensor buildCoordinates(bool isFlat);
  Tensors combineRuns(Tensor &rows);
  Tensors updateInTurn(const Tensor &rows);
  Tensors updateAtOnce(Tensor rows, bool isUnique);
  Tensors updateRows(bool isUnique);

  OpImporter &op;
  const Computation &computation;
  const SliceMap &map;
  Tensors inputs, updates;
  /// Of the inputs, and of a slice.
  Shape shape, sizes;
  int64_t numCoordinates = 0;
  /// The updates' dimensions that list the slices, once they are arranged.
  Shape listed;
  /// The loop over those that walks each dimension of the indices, and each
  /// coordinate.
  Shape indexLoops, coordinateLoops;
};
} // namespace

Scatter::Scatter(OpImporter &op, const Computation &computation,
                 const SliceMap &map, ArrayRef<Tensor> inputs,
                 ArrayRef<Tensor> updates)
    : op(op), computation(computation), map(map), inputs(inputs),
      updates(updates), shape(inputs.front().getShape()),
      sizes(shape.size(), 1) {
  for (auto [dim, window] : llvm::zip_equal(map.keptDims, map.windowDims))
    sizes[dim] = updates.front().getShape()[window];
}

std::pair<SmallVector<Scalar>, Scalar> Scatter::locate(ArrayRef<Scalar> given) {
  SmallVector<Scalar> starts(shape.size(), op.size(0));
  Scalar fits = op.size(0) == 0;
  for (auto [dim, start] : llvm::zip_equal(map.indexedDims, given)) {
    starts[dim] = op.toIndex(start);
    fits = fits & (starts[dim] >= 0) &
           (starts[dim] <= op.size(shape[dim] - sizes[dim]));
  }
  return {starts, fits};
}

Tensors Scatter::updateOneSlice() {
  auto [starts, fits] =
      locate(llvm::map_to_vector(map.starts, [&](const Tensor &start) {
        return op.getElement(start, Shape(start.getRank()));
      }));
  Box box = clampBox(op, inputs.front(), starts, sizes);
  Tensors arguments, results;
  for (const Tensor &input : inputs)
    arguments.push_back(op.slice(input, box));
  for (const Tensor &update : updates)
    arguments.push_back(op.reshapeTo(update, sizes));
  for (auto [input, old, combined] :
       llvm::zip(inputs, arguments, computation.map(arguments)))
    results.push_back(op.insert(op.map({combined, old},
                                       [&, fits = fits](ArrayRef<Scalar> x) {
                                         return select(fits, x[0],
                                                       Operand(x[1]));
                                       }),
                                input, box));
  return results;
}

/// Dimensions along which slices cannot meet go first, so that a split of the
/// batch passes through. Slices that may meet keep the order of their indices.
void Scatter::arrange() {
  for (int64_t dim : llvm::seq(std::ssize(shape)))
    if (!fills(dim))
      numCoordinates = dim + 1;
  numCoordinates = std::max<int64_t>(numCoordinates, 1);
  // By dimension of the inputs: the one of the updates that walks it.
  Shape walkers(shape.size(), noLoop), order;
  for (auto [dim, window] : llvm::zip_equal(map.keptDims, map.windowDims))
    walkers[dim] = window;
  for (auto [dim, own] : llvm::zip_equal(map.operandBatch, map.indicesBatch))
    walkers[dim] = map.listDims[own];
  auto add = [&](int64_t dim) {
    if (dim != noLoop && !llvm::is_contained(order, dim))
      order.push_back(dim);
  };
  for (int64_t dim : llvm::seq(numCoordinates))
    if (fills(dim) || !llvm::is_contained(map.indexedDims, dim))
      add(walkers[dim]);
  llvm::for_each(map.listDims, add);
  llvm::for_each(ArrayRef(walkers).take_front(numCoordinates), add);
  listed = pick(updates.front().getShape(), order);
  llvm::for_each(walkers, add);

  Shape loops = invertPermutationVector(order), arranged = listed;
  indexLoops = pick(loops, map.listDims);
  for (int64_t walker : ArrayRef(walkers).take_front(numCoordinates))
    coordinateLoops.push_back(walker == noLoop ? noLoop : loops[walker]);
  llvm::append_range(arranged, ArrayRef(shape).drop_front(numCoordinates));
  for (Tensor &update : updates)
    update = op.reshapeTo(op.transpose(update, order), arranged);
}

/// A dropped slice has -1 as its last coordinate. With `isFlat`, there is just
/// the row-major position.
Tensor Scatter::buildCoordinates(bool isFlat) {
  Shape all = listed;
  if (!isFlat)
    all.push_back(numCoordinates);
  auto accesses = llvm::map_to_vector(map.starts, [&](const Tensor &start) {
    return Access{start, indexLoops};
  });
  bool isSmall = llvm::isInt<32>(
      ShapedType::getNumElements(ArrayRef(shape).take_front(numCoordinates)));
  return op.generate(op.toSizes(all), accesses, [&](ArrayRef<Scalar> x) {
    auto [starts, fits] = locate(x);
    Scalar result = op.size(0);
    for (auto [dim, loop] : llvm::enumerate(coordinateLoops)) {
      Scalar at =
          loop == noLoop ? starts[dim] : starts[dim] + op.position(loop);
      if (isFlat)
        at = result * op.size(shape[dim]) + at;
      if (dim + 1 == coordinateLoops.size())
        at = select(fits, at, -1);
      result = isFlat || dim == 0 ? at
                                  : select(op.position(std::ssize(listed)) ==
                                               static_cast<double>(dim),
                                           at, result);
    }
    return convert(result, isSmall ? op.getI32Type() : op.getI64Type());
  });
}

/// Sorts the updates by their `rows`. The first of each row's run then applies
/// them all in turn, since the computation need not be associative, and the
/// others are dropped from `rows`.
Tensors Scatter::combineRuns(Tensor &rows) {
  auto [sorted, order] = op.sort(rows, 0, /*isDescending=*/false);
  int64_t count = rows.getShape().front();
  rows = op.map(sorted, [&](ArrayRef<Scalar> x) {
    Scalar at = op.position(0),
           before = op.extract(sorted, max(at - 1, 0).value);
    return select((at == 0) | (before != x[0]), x[0], -1);
  });
  auto applyRun = [&](const Scalar &row) {
    Scalar column = op.position(1);
    SmallVector<Value> first;
    for (const Tensor &input : inputs)
      first.push_back(op.extract(input, {max(op.toIndex(row), 0), column}));
    first.push_back(op.position(0));
    auto goesOn = [&](OpBuilder &, Location, ValueRange state) {
      Scalar at = op.size(state.back()), last = op.size(count - 1),
             own = op.extract(sorted, min(at, last).value);
      scf::ConditionOp::create(
          op, (row >= 0) & (at <= last) & areEqual(own, row), state);
    };
    auto step = [&](OpBuilder &, Location, ValueRange state) {
      Scalar source = op.toIndex(op.extract(order, state.back()));
      SmallVector<Scalar> arguments;
      for (auto [input, value] : llvm::zip(inputs, state))
        arguments.push_back({&op, value, input.isUnsigned});
      for (const Tensor &update : updates)
        arguments.push_back(op.extract(update, {source, column}));
      auto next = llvm::to_vector_of<Value>(computation(arguments));
      next.push_back(op.size(state.back()) + 1);
      scf::YieldOp::create(op, next);
    };
    return scf::WhileOp::create(op, ValueRange(first).getTypes(), first, goesOn,
                                step);
  };
  return llvm::map_to_vector(llvm::seq(inputs.size()), [&](size_t index) {
    return op.generate(op.getSizes(updates[index]), Access{rows, {0}},
                       [&](ArrayRef<Scalar> x) {
                         return Scalar{&op, applyRun(x[0]).getResult(index)};
                       });
  });
}

Tensors Scatter::updateInTurn(const Tensor &rows) {
  int64_t count = rows.getShape().front(),
          width = inputs.front().getShape().back();
  auto loop = scf::ForOp::create(
      op, op.size(0), op.size(count), op.size(1),
      llvm::to_vector_of<Value>(inputs),
      [&](OpBuilder &, Location, Value counter, ValueRange state) {
        Scalar row = op.toIndex(op.extract(rows, counter)), fits = row >= 0;
        Box box{{max(row, 0).value, op.getIndexAttr(0)},
                op.toSizes({1, width}),
                {1, 1}};
        Tensors arguments = llvm::map_to_vector(
            state, [&](Value all) { return op.slice({all}, box); });
        for (const Tensor &update : updates)
          arguments.push_back(op.slice(update, 0, counter, op.getIndexAttr(1)));
        SmallVector<Value> next;
        for (auto [all, old, combined] :
             llvm::zip(state, arguments, computation.map(arguments)))
          next.push_back(op.insert(op.map({combined, old},
                                          [&](ArrayRef<Scalar> x) {
                                            return select(fits, x[0],
                                                          Operand(x[1]));
                                          }),
                                   {all}, box));
        scf::YieldOp::create(op, next);
      });
  return llvm::map_to_vector(loop.getResults(),
                             [](Value result) { return Tensor{result}; });
}

Tensors Scatter::updateAtOnce(Tensor rows, bool isUnique) {
  Tensors arguments, results;
  if (isUnique) {
    for (const Tensor &input : inputs)
      arguments.push_back(op.gather(input, rows, 0, 0));
    llvm::append_range(arguments, updates);
  }
  Tensors combined = isUnique ? computation.map(arguments) : combineRuns(rows);
  for (auto [input, update] : llvm::zip_equal(inputs, combined))
    results.push_back(
        op.scatter(input, op.insertUnitDim(rows, 1), update, std::nullopt));
  return results;
}

/// For any computation, with the tensors as matrices of rows.
Tensors Scatter::updateRows(bool isUnique) {
  int64_t width =
      ShapedType::getNumElements(ArrayRef(shape).drop_front(numCoordinates));
  Tensor rows = op.reshapeTo(buildCoordinates(/*isFlat=*/true),
                             ShapedType::getNumElements(listed));
  for (Tensor &tensor : llvm::concat<Tensor>(inputs, updates))
    tensor = op.reshapeTo(tensor,
                          {tensor.getType().getNumElements() / width, width});
  // Both give the same bits, and on a CPU the loop is several times as fast.
  Tensors results = isUnique || op.state.isForGpus
                        ? updateAtOnce(rows, isUnique)
                        : updateInTurn(rows);
  return llvm::map_to_vector(results, [&](const Tensor &result) {
    return op.reshapeTo(result, shape);
  });
}

Tensors Scatter::run(bool isUnique) {
  if (llvm::is_contained(shape, 0) ||
      llvm::is_contained(updates.front().getShape(), 0))
    return inputs;
  if (ShapedType::getNumElements(map.listShape) == 1)
    return updateOneSlice();
  arrange();

  Type type = computation.getType();
  std::string text =
      inputs.size() == 1
          ? computation.describe(computation.getResults().front())
          : "";
  bool subtracts = text == "subtract(0,1)";
  std::optional<Combiner> combiner =
      subtracts ? Combiner::Sum : computation.findCombiner();
  // Each update of a small float rounds, and decoding takes a pass over all.
  bool areFew = updates.front().getType().getNumElements() <
                inputs.front().getType().getNumElements() / 64;
  if (text != "1" &&
      (!combiner || (isEncoded(type) && (type.isFloat() || areFew))))
    return updateRows(isUnique);
  Tensor coordinates = buildCoordinates(/*isFlat=*/false);
  bool isBatched = numCoordinates > 1 && coordinateLoops.front() == 0 &&
                   listed.front() == shape.front() &&
                   !llvm::is_contained(map.indexedDims, 0);
  auto update = [&](const Tensor &dest, Tensor rows) {
    if (subtracts)
      rows = op.map(rows, [](ArrayRef<Scalar> x) { return -x[0]; });
    return op.scatter(dest, coordinates, rows, combiner, isBatched);
  };
  if (!combiner || !isEncoded(type))
    return {update(inputs.front(), updates.front())};
  Parts dest = decode(op, inputs.front(), type),
        rows = decode(op, updates.front(), type);
  return {encode(op,
                 {update(dest.re, rows.re),
                  dest.im.value ? update(dest.im, rows.im) : Tensor()},
                 type)};
}

Tensors hlo::scatterWith(OpImporter &op, const Computation &computation,
                         const SliceMap &map, ArrayRef<Tensor> inputs,
                         ArrayRef<Tensor> updates, bool isUnique) {
  if (inputs.front().getRank() > 0)
    return Scatter(op, computation, map, inputs, updates).run(isUnique);
  // A scalar is a vector of one element.
  Tensors vectors = llvm::map_to_vector(
      inputs, [&](const Tensor &input) { return op.reshapeTo(input, 1); });
  return llvm::map_to_vector(
      scatterWith(op, computation, map, vectors, updates, isUnique),
      [&](const Tensor &result) { return op.reshapeTo(result, {}); });
}

static Lowered lowerScatter(OpImporter &op) {
  op.ignore({"indices_are_sorted"});
  size_t count = op.operands.size() / 2;
  if (failed(op.require(op.operands.size() % 2 == 1 &&
                            op.getOperandType(count).isInteger() &&
                            !op.getOperandType(count).isInteger(1),
                        "inputs, integer indices, and updates for each input")))
    return failure();
  Tensors all = op.operands;
  Tensor indices = all[count];
  all.erase(all.begin() + count);
  PDEV_TRY(map, SliceMap::get(op, all.front(), indices,
                              {"update_window_dims", "inserted_window_dims",
                               "input_batching_dims",
                               "scatter_indices_batching_dims",
                               "scatter_dims_to_operand_dims"}));
  SmallVector<Type> types;
  for (size_t index : llvm::seq(count)) {
    types.push_back(op.getOperandType(index));
    if (failed(op.requireShape(all[index], all.front().getShape())) ||
        failed(op.requireShape(all[count + index], all.back().getShape())) ||
        failed(op.require(op.getOperandType(count + 1 + index) == types.back(),
                          "updates of its inputs' types")))
      return failure();
  }
  ArrayRef<int64_t> given = all.back().getShape();
  if (failed(op.require(
          given.size() == map.listDims.size() + map.windowDims.size() &&
              pick(given, map.listDims) == map.listShape &&
              llvm::equal(pick(given, map.windowDims),
                          pick(all.front().getShape(), map.keptDims),
                          std::less_equal()),
          "a slice of updates for each index, which fits in its input")))
    return failure();
  PDEV_TRY(region, op.getRegion(0));
  PDEV_TRY(computation, Computation::getReducer(op, *region, types, all));
  return scatterWith(op, computation, map, ArrayRef(all).take_front(count),
                     ArrayRef(all).drop_front(count),
                     op.getBool("unique_indices"));
}

OpFamily hlo::getScatterOps() {
  return {"Indexing", {{"scatter", "aaaa*->aa*", AllTypes, lowerScatter}}};
}
