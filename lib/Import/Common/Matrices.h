//===- Matrices.h - Factorisations and solves -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_IMPORT_COMMON_MATRICES_H
#define PARALLELDEVICE_LIB_IMPORT_COMMON_MATRICES_H

#include "Common/Encoding.h"

namespace mlir::pdev::frontend {

/// How a triangular system `op(A) X = B` or `X op(A) = B` uses its matrix.
struct Triangle {
  bool isLower = true, isOnLeft = true, isTransposed = false,
       isConjugated = false, hasUnitDiagonal = false;
};

/// Works on batches of matrices, which are the last two dimensions. Each method
/// is a loop over the columns, whose body is ordinary linalg.
class Matrices {
public:
  /// The tensors have the batch of `like`. `element` is f32, f64 or a complex
  /// number of those.
  Matrices(TensorBuilder &b, const Tensor &like, Type element);

  /// `failures` is an i32 for each matrix, which is 0 if all went well.
  struct Cholesky {
    Tensor factor, failures;
  };
  /// Reads one triangle. If it fails, the factor is NaN in that triangle.
  Cholesky factorCholesky(const Tensor &matrix, bool isLower);

  struct LU {
    /// As from LAPACK's getrf, but the pivots count from 0.
    Tensor factors, pivots, permutation, failures;
  };
  /// LAPACK compares complex pivots by the sum of their parts' sizes.
  LU factorLU(const Tensor &matrix, bool comparesMagnitudes = false);
  /// The phase of a square matrix's determinant, and its magnitude's logarithm
  /// in f64.
  std::pair<Tensor, Tensor> getLogDeterminant(const LU &lu);

  /// As LAPACK's geqrf: R with the reflectors below it, and their scales.
  std::pair<Tensor, Tensor> factorQR(const Tensor &matrix);
  /// As LAPACK's orgqr: the first `columns` of Q.
  Tensor multiplyReflectors(const Tensor &reflectors, const Tensor &scales,
                            OpFoldResult columns);

  /// The rising eigenvalues of a Hermitian matrix, and its eigenvectors as
  /// columns. Reads one triangle.
  std::pair<Tensor, Tensor> findEigenvectors(const Tensor &matrix,
                                             bool isLower);

  struct SVD {
    Tensor left, values, rightAdjoint;
  };
  /// The matrices have static sizes. The singular values fall.
  SVD factorSVD(const Tensor &matrix, bool isFull);

  Tensor solveTriangle(const Tensor &matrix, const Tensor &right,
                       Triangle form);
  Tensor solve(const LU &lu, const Tensor &right);

  Tensor getIdentity(OpFoldResult rows, OpFoldResult columns);
  Tensor transpose(const Tensor &matrix, bool conjugates);

  /// Inside a formula: an element of this batch's member.
  Scalar read(const Tensor &tensor, ArrayRef<Scalar> indices);
  Number at(const Tensor &tensor, ArrayRef<Scalar> indices);
  /// A formula gets the positions along the dimensions after the batch's.
  Tensor makeReal(ArrayRef<OpFoldResult> sizes,
                  function_ref<Scalar(ArrayRef<Scalar>)> formula);
  Tensor make(ArrayRef<OpFoldResult> sizes,
              function_ref<Number(ArrayRef<Scalar>)> formula);

private:
  using Tensors = SmallVector<Tensor>;
  Scalar constant(double value);
  Scalar toIndex(const Scalar &x) { return convert(x, b.getIndexType()); }
  Scalar toI32(const Scalar &x) { return convert(x, b.getI32Type()); }
  std::pair<OpFoldResult, OpFoldResult> getSizes(const Tensor &matrix);
  /// Over the first dimension after the batch.
  Tensor reduce(const Tensor &tensor, Combiner combiner);
  Tensors repeat(OpFoldResult count, const Tensors &first,
                 function_ref<Tensors(const Scalar &, const Tensors &)> step);
  /// `matrix - scale * v * v^H * matrix`.
  Tensor reflect(const Tensor &matrix, const Tensor &v, const Tensor &scale,
                 bool conjugates);

  // Jacobi's methods, in Jacobi.cpp.
  class Round;
  Matrices widen() const;
  /// Runs all the rounds of `n` rows again and again, while `isOpen` holds for
  /// any matrix.
  Tensors sweep(OpFoldResult n, const Tensors &first,
                function_ref<Tensor(const Tensors &)> isOpen,
                function_ref<Tensors(Round &, const Tensors &)> step);
  /// The largest of `size` for each matrix.
  Tensor findLargest(ArrayRef<OpFoldResult> sizes,
                     function_ref<Scalar(ArrayRef<Scalar>)> size);
  /// Sums over the first dimension after the batch.
  Tensor sum(const Tensor &terms);

  TensorBuilder &b;
  Sizes batch;
  Type element;
};

} // namespace mlir::pdev::frontend

#endif // PARALLELDEVICE_LIB_IMPORT_COMMON_MATRICES_H
