//===- Gather.cpp - Slices at many places ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Ops/Shared.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::hlo;

namespace {
/// `pdev.gather` picks along one axis. So the dimensions that the indices move
/// along are merged, and the indices get a dimension for each of their windows.
class Gather {
public:
  Gather(OpImporter &op, const SliceMap &map, ArrayRef<int64_t> sizes)
      : op(op), map(map), sizes(sizes) {}
  Tensor run(Tensor source);

private:
  /// The dimension of the result that walks this one of the operand, or -1.
  int64_t getWindowDim(int64_t dim) const {
    const int64_t *found = llvm::find(map.keptDims, dim);
    return found == map.keptDims.end()
               ? -1
               : map.windowDims[found - map.keptDims.begin()];
  }
  Tensor buildIndices(ArrayRef<int64_t> shape, ArrayRef<int64_t> moving,
                      Shape &labels);

  OpImporter &op;
  const SliceMap &map;
  ArrayRef<int64_t> sizes;
};
} // namespace

/// `labels` gets the result's dimension for each of theirs. The batch comes
/// first.
Tensor Gather::buildIndices(ArrayRef<int64_t> shape, ArrayRef<int64_t> moving,
                            Shape &labels) {
  Shape order = map.indicesBatch;
  llvm::append_range(order,
                     getOtherDims(std::ssize(map.listShape), map.indicesBatch));
  labels = pick(map.listDims, order);
  Shape all = pick(map.listShape, order), windowLoops;
  SmallVector<Access> starts;
  for (int64_t dim : moving) {
    size_t place = llvm::find(map.indexedDims, dim) - map.indexedDims.begin();
    starts.push_back(
        place < map.starts.size()
            ? Access{map.starts[place], invertPermutationVector(order)}
            : Access{op.fill({}, convert(op.size(0), op.getI32Type())), {}});
    windowLoops.push_back(sizes[dim] == 1 ? noLoop : std::ssize(all));
    if (sizes[dim] == 1)
      continue;
    all.push_back(sizes[dim]);
    labels.push_back(getWindowDim(dim));
  }
  bool isSmall =
      llvm::isInt<32>(ShapedType::getNumElements(pick(shape, moving)));
  return op.generate(op.toSizes(all), starts, [&](ArrayRef<Scalar> x) {
    Scalar flat = op.size(0);
    for (auto [start, dim, loop] : llvm::zip_equal(x, moving, windowLoops)) {
      Scalar at =
          min(max(op.toIndex(start), 0), op.size(shape[dim] - sizes[dim]));
      flat = flat * op.size(shape[dim]) +
             (loop == noLoop ? at : at + op.position(loop));
    }
    return convert(flat, isSmall ? op.getI32Type() : op.getI64Type());
  });
}

Tensor Gather::run(Tensor source) {
  Shape resultShape(map.listDims.size() + map.windowDims.size());
  for (auto [dim, size] : llvm::zip_equal(map.listDims, map.listShape))
    resultShape[dim] = size;
  for (auto [dim, own] : llvm::zip_equal(map.windowDims, map.keptDims))
    resultShape[dim] = sizes[own];
  if (llvm::is_contained(resultShape, 0) ||
      llvm::is_contained(source.getShape(), 0))
    return op.fill(op.toSizes(resultShape), op.constant(source, 0));

  // Along a dimension that a slice fills, every start is clamped to 0.
  Shape moving =
      llvm::filter_to_vector(llvm::seq(source.getRank()), [&](int64_t dim) {
        return llvm::is_contained(map.indexedDims, dim) &&
               sizes[dim] < source.getShape()[dim];
      });
  // For a few slices, more indices cost less than a transpose of the operand.
  if (!moving.empty() && ShapedType::getNumElements(resultShape) <
                             source.getType().getNumElements() / 16)
    moving = llvm::filter_to_vector(
        op.getLoops(moving.front(), moving.back() + 1), [&](int64_t dim) {
          return !llvm::is_contained(map.operandBatch, dim);
        });
  Shape fixed = getOtherDims(source.getRank(), moving, map.operandBatch);
  Box box = op.getBox(source);
  for (int64_t dim : fixed)
    box.sizes[dim] = op.getIndexAttr(sizes[dim]);
  source = op.slice(source, box);
  Shape shape(source.getShape()), labels;
  Tensor indices = buildIndices(shape, moving, labels);

  size_t numBefore =
      moving.empty() ? 0
                     : llvm::lower_bound(fixed, moving.front()) - fixed.begin();
  ArrayRef<int64_t> before = ArrayRef(fixed).take_front(numBefore),
                    after = ArrayRef(fixed).drop_front(numBefore);
  Shape order = map.operandBatch;
  llvm::append_range(order, before);
  Shape merged = pick(shape, order);
  int64_t batch = std::ssize(map.operandBatch), axis = std::ssize(order);
  merged.push_back(ShapedType::getNumElements(pick(shape, moving)));
  llvm::append_range(merged, pick(shape, after));
  llvm::append_range(order, llvm::concat<const int64_t>(moving, after));
  Tensor picked = op.gather(op.reshapeTo(op.transpose(source, order), merged),
                            indices, axis, batch);

  auto getLabels = [&](ArrayRef<int64_t> dims) {
    return llvm::map_to_vector(dims,
                               [&](int64_t dim) { return getWindowDim(dim); });
  };
  labels.insert(labels.begin() + batch, numBefore, 0);
  llvm::copy(getLabels(before), labels.begin() + batch);
  llvm::append_range(labels, getLabels(after));
  // Only dimensions of size 1 lack a label, and only such are still missing.
  order = op.getLoops(0, std::ssize(labels));
  llvm::sort(order, [&](int64_t a, int64_t b) {
    return std::pair(labels[a], a) < std::pair(labels[b], b);
  });
  return op.reshapeTo(op.transpose(picked, order), resultShape);
}

static Lowered lowerGather(OpImporter &op) {
  op.ignore({"indices_are_sorted"});
  Tensor source = op.operands[0];
  PDEV_TRY(map,
           SliceMap::get(op, source, op.operands[1],
                         {"offset_dims", "collapsed_slice_dims",
                          "operand_batching_dims",
                          "start_indices_batching_dims", "start_index_map"}));
  PDEV_TRY(sizes, op.operands.size() > 2
                      ? op.getConstantOperand(2, source.getRank(), 0)
                      : op.getList("slice_sizes", source.getRank(), 0));
  Shape all = map.listShape;
  llvm::append_range(all, sizes);
  if (failed(
          op.require(llvm::equal(sizes, source.getShape(), std::less_equal()),
                     "slices that fit in its operand")) ||
      failed(op.requireValid(all)))
    return failure();
  for (int64_t dim : llvm::concat<int64_t>(map.droppedDims, map.operandBatch)) {
    if (failed(op.require(
            sizes[dim] <= 1,
            "slices of size 1 along collapsed and batching dimensions")))
      return failure();
    sizes[dim] = 1;
  }
  return Gather(op, map, sizes).run(source);
}

static Lowered lowerIndexSelect(OpImporter &op) {
  Tensor source = op.operands[0], indices = op.operands[1];
  PDEV_TRY(axis, op.getDim("dim", source.getRank()));
  PDEV_TRY(batch,
           op.getDim("batch_dims", std::min(axis, indices.getRank()) + 1));
  if (failed(op.require(source.getShape().take_front(batch) ==
                            indices.getShape().take_front(batch),
                        "batching dimensions of equal sizes")))
    return failure();
  return op.gather(source,
                   op.map(indices,
                          [&](ArrayRef<Scalar> x) {
                            return convert(op.toIndex(x[0]), op.getI64Type());
                          }),
                   axis, batch);
}

OpFamily hlo::getGatherOps() {
  return {"Indexing",
          {
              {"gather", "Ti->T", AllTypes, lowerGather},
              {"dynamic_gather", "Tii->T", AllTypes, lowerGather},
              {"torch_index_select", "Ti->T", AllTypes, lowerIndexSelect},
          }};
}
