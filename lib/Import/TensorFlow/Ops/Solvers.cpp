//===- Solvers.cpp - Factorisations and linear systems --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Common/Matrices.h"
#include "Ops/Shared.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

using Factorization = Lowered (*)(OpImporter &, Matrices &);

static Lowering onMatrices(Factorization lower, bool isSquare = true) {
  return computeInF32([=](OpImporter &op) -> Lowered {
    if (failed(op.requireRank(0, 2)))
      return failure();
    Sizes sizes = op.getSizes(op.operands[0]);
    if (isSquare &&
        failed(op.requireEqual(sizes[sizes.size() - 2], sizes.back(),
                               "numbers of rows and columns")))
      return failure();
    Type element = op.getOperandElementType();
    Matrices matrices(op, op.operands[0],
                      element.isFloat() ? getComputeType(element) : element);
    return lower(op, matrices);
  });
}

static Matrices::LU factorInvertible(OpImporter &op, Matrices &matrices,
                                     const Tensor &matrix) {
  Matrices::LU lu = matrices.factorLU(matrix, /*comparesMagnitudes=*/true);
  lu.permutation =
      op.generate(op.getSizes(lu.permutation),
                  {{lu.permutation, op.getLoops(0, lu.permutation.getRank())},
                   {lu.failures, op.getLoops(0, lu.failures.getRank())}},
                  [&](ArrayRef<Scalar> x) {
                    op.check(x[1] == 0, "the matrix is not invertible");
                    return x[0];
                  });
  return lu;
}

static LogicalResult verifyRightSide(OpImporter &op) {
  int64_t rank = op.operands[0].getRank();
  if (failed(op.requireRank(1, rank, rank)))
    return failure();
  Sizes wanted = op.getSizes(op.operands[0]);
  wanted.back() = op.getSizes(op.operands[1]).back();
  return requireSizes(op, op.operands[1], wanted);
}

/// Without a second operand, the right-hand side is the identity.
static Lowered lowerSolve(OpImporter &op, Matrices &matrices) {
  Tensor matrix = op.operands[0];
  OpFoldResult size = op.getSizes(matrix).back();
  if (op.operands.size() == 1)
    op.operands.push_back(matrices.getIdentity(size, size));
  if (failed(verifyRightSide(op)))
    return failure();
  if (op.getBool("adjoint"))
    matrix = matrices.transpose(matrix, /*conjugates=*/true);
  return matrices.solve(factorInvertible(op, matrices, matrix), op.operands[1]);
}

static Lowered solveTriangle(OpImporter &op, Matrices &matrices) {
  if (failed(verifyRightSide(op)))
    return failure();
  bool isAdjoint = op.getBool("adjoint");
  return matrices.solveTriangle(op.operands[0], op.operands[1],
                                {.isLower = op.getBool("lower", true),
                                 .isTransposed = isAdjoint,
                                 .isConjugated = isAdjoint});
}

/// The batches of its operands broadcast.
static Lowered lowerTriangularSolve(OpImporter &op) {
  if (failed(op.requireRank(0, 2)) || failed(op.requireRank(1, 2)))
    return failure();
  auto batches = llvm::map_to_vector(op.operands, [&](const Tensor &operand) {
    return op.fill(ArrayRef<OpFoldResult>(op.getSizes(operand)).drop_back(2),
                   op.constant(operand, 0));
  });
  std::optional<Sizes> batch = op.getBroadcastSizes(batches);
  if (!batch)
    return op.error() << "cannot broadcast " << op.operands[0].getType()
                      << " with " << op.operands[1].getType();
  for (Tensor &operand : op.operands) {
    Sizes sizes = *batch, own = op.getSizes(operand);
    sizes.append(own.end() - 2, own.end());
    PDEV_TRY(whole, broadcastTo(op, operand, sizes));
    operand = whole;
  }
  return onMatrices(solveTriangle)(op);
}

static Lowered lowerCholesky(OpImporter &op, Matrices &matrices) {
  return matrices.factorCholesky(op.operands[0], /*isLower=*/true).factor;
}

static Lowered lowerLU(OpImporter &op, Matrices &matrices) {
  Matrices::LU lu = factorInvertible(op, matrices, op.operands[0]);
  return SmallVector<Tensor>{
      lu.factors,
      op.convert(lu.permutation, op.getResultType(1).getElementType())};
}

/// The op has a result for the sign if it gives the logarithm.
static Lowered lowerDeterminant(OpImporter &op, Matrices &matrices) {
  auto [phase, logarithm] =
      matrices.getLogDeterminant(matrices.factorLU(op.operands[0]));
  if (op.getNumResults() == 2)
    return SmallVector<Tensor>{phase, matrices.make({}, [&](ArrayRef<Scalar>) {
                                 return matrices.read(logarithm, {});
                               })};
  return matrices.make({}, [&](ArrayRef<Scalar>) {
    Number sign = matrices.at(phase, {}).map(
        [&](const Scalar &part) { return convert(part, op.getF64Type()); });
    return sign * exp(matrices.read(logarithm, {}));
  });
}

static Lowered lowerQR(OpImporter &op, Matrices &matrices) {
  Sizes sizes = op.getSizes(op.operands[0]);
  auto [reflectors, scales] = matrices.factorQR(op.operands[0]);
  OpFoldResult inner = op.getBool("full_matrices") ? sizes[sizes.size() - 2]
                                                   : op.getSizes(scales).back();
  Tensor upper =
      matrices.makeReal({inner, sizes.back()}, [&](ArrayRef<Scalar> x) {
        return select(x[0] <= x[1], matrices.read(reflectors, x), 0);
      });
  return SmallVector<Tensor>{
      matrices.multiplyReflectors(reflectors, scales, inner), upper};
}

static Lowered lowerEigh(OpImporter &op, Matrices &matrices) {
  auto [values, vectors] =
      matrices.findEigenvectors(op.operands[0], /*isLower=*/true);
  if (!op.getBool("compute_v", true))
    vectors = op.fill(op.toSizes(0), op.constant(vectors, 0));
  Type element = op.getOperandElementType();
  return SmallVector<Tensor>{
      isEncoded(element) ? encode(op, {values}, element) : values, vectors};
}

static Lowered lowerSVD(OpImporter &op, Matrices &matrices) {
  if (ShapedType::isDynamicShape(op.operands[0].getShape().take_back(2)))
    return op.error() << "needs matrices of static sizes";
  auto [left, values, right] =
      matrices.factorSVD(op.operands[0], op.getBool("full_matrices"));
  Type element = op.getOperandElementType();
  if (isEncoded(element))
    values = encode(op, {values}, element);
  if (op.getBool("compute_uv", true))
    return SmallVector<Tensor>{values, left,
                               matrices.transpose(right, /*conjugates=*/true)};
  Tensor none = op.fill(op.toSizes(0), op.constant(left, 0));
  return SmallVector<Tensor>{values, none, none};
}

OpFamily tf::getSolverOps() {
  return {
      "Linear algebra",
      {
          {"MatrixSolve", "TT->T", Inexact, onMatrices(lowerSolve)},
          {"MatrixInverse", "T->T", Inexact, onMatrices(lowerSolve)},
          {"MatrixTriangularSolve", "TT->T", Inexact, lowerTriangularSolve},
          {"Cholesky", "T->T", Inexact, onMatrices(lowerCholesky)},
          {"Lu", "T->Ti", Inexact, onMatrices(lowerLU)},
          {"MatrixDeterminant", "T->T", Inexact, onMatrices(lowerDeterminant)},
          {"LogMatrixDeterminant", "T->TT", Inexact,
           onMatrices(lowerDeterminant)},
          {"Qr", "T->TT", Inexact, onMatrices(lowerQR, /*isSquare=*/false)},
          {"Svd", "T->TTT", Inexact, onMatrices(lowerSVD, /*isSquare=*/false)},
          {"SelfAdjointEigV2", "T->TT", Inexact, onMatrices(lowerEigh)},
      }};
}
