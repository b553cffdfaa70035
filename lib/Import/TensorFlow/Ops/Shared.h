//===- Shared.h - What several op families need ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_IMPORT_TENSORFLOW_OPS_SHARED_H
#define PARALLELDEVICE_LIB_IMPORT_TENSORFLOW_OPS_SHARED_H

#include "OpImporter.h"

namespace mlir::pdev::tf {

/// Lowerings that apply a formula to each element, with broadcasting.
Lowering unary(Scalar (*formula)(Scalar));
Lowering binary(Scalar (*formula)(Scalar, Scalar));

template <typename OpTy>
Lowering unary() {
  return unary([](Scalar x) { return x.apply<OpTy>(); });
}

/// `condition ? then() : otherwise()`, without a branch if that is known.
Value choose(OpImporter &op, const Scalar &condition,
             function_ref<Value()> then, function_ref<Value()> otherwise);
/// The positions of the true elements of a vector.
Tensor findTrue(OpImporter &op, const Tensor &mask);

Scalar isFinite(Scalar x);
/// The least or the greatest finite element of a tensor like `tensor`.
Scalar getExtreme(OpImporter &op, const Tensor &tensor, bool isGreatest);

/// `OpImporter::check`, but a condition that is known not to hold fails now.
LogicalResult require(OpImporter &op, const Scalar &condition,
                      StringRef message, ArrayRef<Scalar> values = {});
LogicalResult requireSizes(OpImporter &op, const Tensor &tensor,
                           ArrayRef<OpFoldResult> sizes);
/// Requires that a tensor can have these sizes.
LogicalResult requireValidShape(OpImporter &op, ArrayRef<OpFoldResult> sizes);

/// An integer as a size, which is static if it can be evaluated.
OpFoldResult evaluateSize(OpImporter &op, const Scalar &value);
/// An operand that is one integer.
FailureOr<Scalar> getIndexOperand(OpImporter &op, unsigned index);
/// An operand that is the shape of a new tensor.
FailureOr<Sizes> getShapeOperand(OpImporter &op, unsigned index,
                                 std::optional<int64_t> rank = std::nullopt);
/// An operand that has an integer for each of `rank` axes.
FailureOr<Sizes> getPerAxisOperand(OpImporter &op, unsigned index,
                                   int64_t rank);
/// A constant operand that lists distinct axes. Gives them sorted.
FailureOr<SmallVector<int64_t>> getAxesOperand(OpImporter &op, unsigned index,
                                               int64_t rank);

Lowered lowerTranspose(OpImporter &op);
FailureOr<Tensor> broadcastTo(OpImporter &op, const Tensor &input,
                              ArrayRef<OpFoldResult> sizes);

/// An operand that is a variable of `element`s.
FailureOr<Tensor> readVariable(OpImporter &op, unsigned index, Type element);
void writeVariable(OpImporter &op, unsigned index, const Tensor &value);

/// `pdev.gather`, once the shapes and the indices are checked.
FailureOr<Tensor> gather(OpImporter &op, const Tensor &source,
                         const Tensor &indices, int64_t axis, int64_t batch);
/// Checks that the last axis of `indices` has coordinates into `tensor`. Their
/// values may be out of range only if the op's `bad_indices_policy` allows it.
FailureOr<Tensor> checkCoordinates(OpImporter &op, const Tensor &tensor,
                                   const Tensor &indices);

/// TensorFlow spells `batch_dims` as a first coordinate that counts through the
/// first dimension of `tensor`. Gives how many consecutive rows of
/// `coordinates` share each value of it, or 0 if it does not count so.
int64_t countRowsPerBatch(OpImporter &op, const Tensor &tensor,
                          const Tensor &coordinates);
/// Parts the first dimension into groups of that many.
Tensor groupRows(OpImporter &op, const Tensor &tensor, int64_t rows);

/// How a scatter changes the elements that it hits.
struct Update {
  /// Without one, they are replaced.
  std::optional<Combiner> combiner = std::nullopt;
  bool isNegated = false;
};

/// `TensorBuilder::scatter`, once the shape of the updates is checked.
FailureOr<Tensor> scatter(OpImporter &op, const Tensor &dest,
                          const Tensor &coordinates, Tensor updates,
                          Update update);

} // namespace mlir::pdev::tf

#endif // PARALLELDEVICE_LIB_IMPORT_TENSORFLOW_OPS_SHARED_H
