//===- Algebra.cpp - Fourier transforms and factorisations ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Common/Fourier.h"
#include "Common/Matrices.h"
#include "Ops/Shared.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::hlo;

static Lowered lowerFourier(OpImporter &op) {
  auto kind = static_cast<FourierKind>(op.getChoice(
      "fft_type", {"FFT", "IFFT", "RFFT", "IRFFT"}, /*isRequired=*/true));
  Shape lengths = op.getInts("fft_length"), spectrum = lengths,
        shape(op.operands[0].getShape());
  Type from = op.getOperandType(), to = op.getResultType();
  if (failed(op.require(!lengths.empty() && lengths.size() <= shape.size() &&
                            llvm::all_of(lengths,
                                         [](int64_t length) {
                                           return length >= 0 &&
                                                  length <= maxFourierLength;
                                         }),
                        "lengths of up to 2^30 for its last dimensions")) ||
      failed(op.require(getPartType(from) == getPartType(to) &&
                            from.isFloat() == (kind == FourierKind::FromReal) &&
                            to.isFloat() == (kind == FourierKind::ToReal),
                        "the element types that its kind of transform has")))
    return failure();
  if (kind >= FourierKind::FromReal && lengths.back() > 0)
    spectrum.back() = lengths.back() / 2 + 1;
  auto endWith = [&](ArrayRef<int64_t> last) {
    llvm::copy(last, shape.end() - last.size());
    return shape;
  };
  if (failed(op.requireShape(
          op.operands[0],
          endWith(kind == FourierKind::ToReal ? spectrum : lengths))))
    return failure();
  if (llvm::is_contained(
          endWith(kind == FourierKind::FromReal ? spectrum : lengths), 0))
    return op.fill(op.toSizes(shape), encode(op.size(0), to));
  return encode(
      op, transformFourier(op, decode(op, op.operands[0], from), kind, lengths),
      to);
}

using Factorization = std::function<Lowered(OpImporter &, Matrices &)>;

/// Runs `lower` in at least f32, on a first operand of matrices.
static Lowering onMatrices(bool isSquare, Factorization lower) {
  return [=, lower = std::move(lower)](OpImporter &op) -> Lowered {
    ArrayRef<int64_t> shape = op.operands[0].getShape();
    if (failed(
            op.require(shape.size() >= 2 &&
                           (!isSquare || llvm::all_equal(shape.take_back(2))),
                       isSquare ? "square matrices" : "matrices")))
      return failure();
    Type given = op.getOperandType(),
         wide = given.isFloat() ? getComputeType(given) : given;
    for (Tensor &operand : op.operands)
      operand = op.convertElements(operand, given, wide);
    Matrices matrices(op, op.operands[0], wide);
    Lowered results = lower(op, matrices);
    if (succeeded(results))
      for (Tensor &result : *results)
        if (result.getElementType() == wide)
          result = op.convertElements(result, wide, given);
    return results;
  };
}

static Lowered solveTriangle(OpImporter &op, Matrices &matrices,
                             Triangle form) {
  Tensor matrix = op.operands[0], right = op.operands[1];
  Shape shape(matrix.getShape());
  size_t free = shape.size() - (form.isOnLeft ? 1 : 2);
  if (right.getRank() == matrix.getRank())
    shape[free] = right.getShape()[free];
  if (failed(op.requireShape(right, shape)))
    return failure();
  return matrices.solveTriangle(matrix, right, form);
}

static Lowered lowerTriangularSolve(OpImporter &op, Matrices &matrices) {
  size_t kind =
      op.getChoice("transpose_a", {"NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"});
  return solveTriangle(op, matrices,
                       {op.getBool("lower"), op.getBool("left_side"), kind > 0,
                        kind == 2, op.getBool("unit_diagonal")});
}

/// An option of a call of LAPACK, which is a letter.
static bool hasLetter(OpImporter &op, StringRef name, char letter) {
  auto options = op.getAttribute<DictionaryAttr>("mhlo.backend_config");
  auto given = options ? options.getAs<IntegerAttr>(name) : nullptr;
  if (!given)
    op.rejectAttribute("mhlo.backend_config");
  return given && given.getValue() == static_cast<uint64_t>(letter);
}

static Lowered lowerLapackSolve(OpImporter &op, Matrices &matrices) {
  return solveTriangle(op, matrices,
                       {hasLetter(op, "uplo", 'L'), hasLetter(op, "side", 'L'),
                        !hasLetter(op, "trans_x", 'N'),
                        hasLetter(op, "trans_x", 'C'),
                        hasLetter(op, "diag", 'U')});
}

static Lowered lowerQR(OpImporter &op, Matrices &matrices) {
  auto [reflectors, scales] = matrices.factorQR(op.operands[0]);
  return Tensors{reflectors, scales};
}

static Lowered lowerReflectors(OpImporter &op, Matrices &matrices) {
  Tensor reflectors = op.operands[0], scales = op.operands[1];
  ArrayRef<int64_t> shape = reflectors.getShape(), given = scales.getShape();
  if (failed(op.require(
          !given.empty() && given.drop_back() == shape.drop_back(2) &&
              given.back() <= shape.back() &&
              shape.back() <= shape[shape.size() - 2],
          "no more scales than columns, and no more of those than rows")))
    return failure();
  return matrices.multiplyReflectors(reflectors, scales,
                                     op.getIndexAttr(shape.back()));
}

static Lowered lowerEigh(OpImporter &op, Matrices &matrices) {
  // Its options start with whether to read the lower triangle.
  auto [values, vectors] = matrices.findEigenvectors(
      op.operands[0], !op.getString("backend_config").starts_with("0"));
  return Tensors{vectors, values};
}

static Lowered lowerLapackEigh(OpImporter &op, Matrices &matrices) {
  auto [values, vectors] =
      matrices.findEigenvectors(op.operands[0], hasLetter(op, "uplo", 'L'));
  return Tensors{vectors, values,
                 op.fill(op.toSizes(values.getShape().drop_back()),
                         convert(op.size(0), op.getI32Type()))};
}

static Lowered lowerLapackCholesky(OpImporter &op, Matrices &matrices) {
  bool isLower = hasLetter(op, "uplo", 'L');
  auto [factor, failures] = matrices.factorCholesky(op.operands[0], isLower);
  int64_t last = factor.getRank() - 1;
  // LAPACK leaves the other triangle as it is.
  Tensor whole = op.map({factor, op.operands[0]}, [&](ArrayRef<Scalar> x) {
    Scalar row = op.position(last - 1), column = op.position(last);
    return select(isLower ? row >= column : row <= column, x[0], Operand(x[1]));
  });
  return Tensors{whole, failures};
}

/// Its first result is scratch space. Without vectors, it still has results
/// for them.
static Lowered lowerLapackSVD(OpImporter &op, Matrices &matrices) {
  PDEV_TRY(first, op.getResultShape(2));
  PDEV_TRY(second, op.getResultShape(3));
  Tensor matrix = op.operands[0];
  auto [left, values, right] =
      matrices.factorSVD(matrix, hasLetter(op, "mode", 'A'));
  if (hasLetter(op, "mode", 'N')) {
    left = op.fill(op.toSizes(first), op.constant(left, 0));
    right = op.fill(op.toSizes(second), op.constant(right, 0));
  }
  return Tensors{matrix, values, left, right,
                 op.fill(op.toSizes(values.getShape().drop_back()),
                         convert(op.size(0), op.getI32Type()))};
}

static Lowered lowerLU(OpImporter &op, Matrices &matrices) {
  Matrices::LU lu = matrices.factorLU(op.operands[0]);
  return Tensors{lu.factors, lu.pivots, lu.permutation};
}

static Lowered lowerLapackLU(OpImporter &op, Matrices &matrices) {
  Matrices::LU lu = matrices.factorLU(op.operands[0]);
  return Tensors{lu.factors,
                 op.map(lu.pivots, [](ArrayRef<Scalar> x) { return x[0] + 1; }),
                 lu.failures};
}

OpFamily hlo::getAlgebraOps() {
  OpFamily family{
      "Linear algebra",
      {
          {"fft", "T->a", Inexact, lowerFourier},
          {"cholesky", "T->T", Inexact,
           onMatrices(true,
                      [](OpImporter &op, Matrices &matrices) {
                        return matrices
                            .factorCholesky(op.operands[0], op.getBool("lower"))
                            .factor;
                      })},
          {"triangular_solve", "TT->T", Inexact,
           onMatrices(true, lowerTriangularSolve)},
          {"@Qr", "T->TT", Inexact, onMatrices(false, lowerQR)},
          {"@ProductOfElementaryHouseholderReflectors", "TT->T", Inexact,
           onMatrices(false, lowerReflectors)},
          {"@Eigh", "T->Tr", Inexact, onMatrices(true, lowerEigh)},
          {"@LuDecomposition", "T->Tii", Inexact, onMatrices(false, lowerLU)},
      }};
  // What JAX calls when it lowers for a CPU.
  for (char type : StringRef("sdcz")) {
    bool isReal = type == 's' || type == 'd';
    auto add = [&](StringRef routine, StringRef signature, Lowering lower) {
      family.rules.push_back(
          {("@lapack_" + Twine(type) + routine + "_ffi").str(), signature,
           isReal ? Floats : Complexes, std::move(lower)});
    };
    add("potrf", "T->Ti", onMatrices(true, lowerLapackCholesky));
    add("trsm", "TT->T", onMatrices(true, lowerLapackSolve));
    add("getrf", "T->Tii", onMatrices(false, lowerLapackLU));
    for (StringRef routine : {"gesdd", "gesvd"})
      add(routine, "T->TrTTi", onMatrices(false, lowerLapackSVD));
    add("geqrf", "T->TT", onMatrices(false, lowerQR));
    add(isReal ? "orgqr" : "ungqr", "TT->T",
        onMatrices(false, lowerReflectors));
    add(isReal ? "syevd" : "heevd", "T->Tri",
        onMatrices(true, lowerLapackEigh));
  }
  return family;
}
