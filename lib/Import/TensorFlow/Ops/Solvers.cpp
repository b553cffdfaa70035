//===- Solvers.cpp - Linear systems ---------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Ops/Shared.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

/// One step of Gauss-Jordan elimination, with the largest pivot of the column.
static Tensor eliminate(OpImporter &op, const Tensor &system,
                        const Scalar &column) {
  Sizes sizes = op.getSizes(system);
  int64_t rows = system.getRank() - 2;
  auto read = [&](const Scalar &i, const Scalar &j) {
    SmallVector<Value> at = getPositions(op, rows);
    at.append({i, j});
    return op.extract(system, at);
  };
  ArrayRef<OpFoldResult> columnSizes = ArrayRef(sizes).drop_back();
  SmallVector<int64_t> batch = op.getLoops(0, rows);
  Tensor magnitudes = op.generate(columnSizes, {}, [&](ArrayRef<Scalar>) {
    return select(op.position(rows) >= column,
                  abs(read(op.position(rows), column)), 0);
  });
  Tensor candidates = op.generate(
      columnSizes,
      {{magnitudes, op.getLoops(0, rows + 1)},
       {op.reduce(magnitudes, rows, Combiner::Max), batch}},
      [&](ArrayRef<Scalar> x) {
        op.check(x[1] > 0, "the matrix is not invertible");
        return convert(select(x[0] == x[1], op.position(rows), column),
                       op.getI64Type());
      });
  return op.generate(
      sizes, {{op.reduce(candidates, rows, Combiner::Max), batch}},
      [&](ArrayRef<Scalar> x) {
        Scalar pivot = convert(x[0], op.getIndexType()), i = op.position(rows),
               j = op.position(rows + 1);
        Scalar scaled = read(pivot, j) / read(pivot, column),
               source = select(i == pivot, column, i);
        return select(i == column, scaled,
                      read(source, j) - read(source, column) * scaled);
      });
}

/// Without a second operand, the right-hand side is the identity.
static Lowered lowerSolve(OpImporter &op) {
  Tensor matrix = op.operands[0];
  int64_t rank = matrix.getRank();
  if (failed(op.requireRank(0, 2)) ||
      failed(op.requireRank(op.operands.size() - 1, rank, rank)))
    return failure();
  Sizes sizes = op.getSizes(matrix), wanted = sizes;
  wanted.back() = op.getSizes(op.operands.back()).back();
  if (failed(op.requireEqual(sizes[rank - 2], sizes.back(),
                             "numbers of rows and columns")) ||
      failed(requireSizes(op, op.operands.back(), wanted)))
    return failure();
  if (op.getBool("adjoint")) {
    SmallVector<int64_t> loops = op.getLoops(0, rank);
    std::swap(loops[rank - 2], loops.back());
    matrix = op.generate(sizes, {{matrix, loops}},
                         [](ArrayRef<Scalar> x) { return x[0]; });
  }
  Tensor right =
      op.operands.size() > 1
          ? op.operands[1]
          : op.generate(sizes, {}, [&](ArrayRef<Scalar>) {
              return convert(op.position(rank - 2) == op.position(rank - 1),
                             matrix.getElementType());
            });
  Value system = tensor::ConcatOp::create(
      op, rank - 1, ValueRange{matrix.value, right.value});
  auto loop = scf::ForOp::create(
      op, op.size(0), op.size(sizes.back()), op.size(1), system,
      [&](OpBuilder &, Location, Value column, ValueRange state) {
        scf::YieldOp::create(op,
                             eliminate(op, {state[0]}, op.size(column)).value);
      });
  return op.slice({loop.getResult(0)}, rank - 1, sizes.back(), wanted.back());
}

OpFamily tf::getSolverOps() {
  return {"Linear systems",
          {
              {"MatrixSolve", "TT->T", Floats, computeInF32(lowerSolve)},
              {"MatrixInverse", "T->T", Floats, computeInF32(lowerSolve)},
          }};
}
