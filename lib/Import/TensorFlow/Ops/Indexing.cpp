//===- Indexing.cpp - Gathers ---------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpImporter.h"
#include "Ops/Shared.h"
#include "ParallelDevice/Dialect/Ops.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

static Lowered lowerGather(OpImporter &op) {
  Tensor source = op.operands[0], indices = op.operands[1];
  PDEV_TRY(axis, op.getAxisOperand(2, source.getRank()));
  int64_t batch = op.getInt("batch_dims", 0);
  return gather(op, source, indices, axis,
                batch < 0 ? batch + indices.getRank() : batch);
}

/// A gather along one axis, into which the indexed ones are merged.
static Lowered lowerGatherNd(OpImporter &op) {
  Tensor source = op.operands[0];
  PDEV_TRY(indices, checkCoordinates(op, source, op.operands[1]));
  // Checking changes the tensor, unless bad indices are to give zeros.
  bool mayBeBad = indices.value == op.operands[1].value;
  Sizes sizes = op.getSizes(source), resultSizes = op.getSizes(indices);
  int64_t count = indices.getShape().back();
  resultSizes.pop_back();
  llvm::append_range(resultSizes, ArrayRef(sizes).drop_front(count));
  int64_t rowsPerBatch = countRowsPerBatch(op, source, indices),
          batch = rowsPerBatch > 0 ? 1 : 0;
  indices = groupRows(op, indices, rowsPerBatch);

  int64_t numListed = indices.getRank() - 1;
  Sizes listed = op.getSizes(indices);
  listed.pop_back();
  Tensor rows = op.generate(listed, {}, [&](ArrayRef<Scalar>) {
    SmallVector<Value> at = op.getPositions(numListed);
    Scalar row = op.size(0), fits = row == 0;
    for (int64_t dim : llvm::seq(batch, count)) {
      at.push_back(op.size(dim));
      Scalar index = convert(op.extract(indices, at), op.getIndexType());
      at.pop_back();
      fits = fits & (index >= 0) & (index < op.size(sizes[dim]));
      row = row * op.size(sizes[dim]) + index;
    }
    return convert(mayBeBad ? select(fits, row, -1) : row, op.getI64Type());
  });

  Sizes merged(ArrayRef(sizes).take_front(batch));
  merged.push_back(
      op.product(ArrayRef(sizes).slice(batch, count - batch)).asSize());
  llvm::append_range(merged, ArrayRef(sizes).drop_front(count));
  source = op.reshape(source, merged);
  Type type = source.getType().clone(
      GatherOp::arrangeDims(source.getShape(), rows.getShape(), batch, batch));
  Tensor result =
      source.like(GatherOp::create(op, type, source, rows, batch, batch));
  if (mayBeBad)
    result = op.generate(
        op.getSizes(result),
        {{rows, op.getLoops(0, numListed)},
         {result, op.getLoops(0, result.getRank())}},
        [](ArrayRef<Scalar> x) { return select(x[0] >= 0, x[1], 0); });
  return rowsPerBatch > 1 ? op.reshape(result, resultSizes) : result;
}

OpFamily mlir::pdev::tf::getIndexingOps() {
  return {"Gathers",
          {
              {"GatherV2", "Tii->T", AllTypes, lowerGather},
              {"GatherNd", "Ti->T", AllTypes, lowerGatherNd},
          }};
}
