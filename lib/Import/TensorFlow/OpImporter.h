//===- OpImporter.h - What a lowering sees of its op ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_IMPORT_TENSORFLOW_OPIMPORTER_H
#define PARALLELDEVICE_LIB_IMPORT_TENSORFLOW_OPIMPORTER_H

#include "Common/OpReader.h"
#include "FunctionImporter.h"
#include "Registry.h"

namespace mlir::pdev::tf {

/// Whether `value` is a variable, a list, a string or a tensor, as `declared`
/// says.
bool fitsKind(const Tensor &value, Type declared);

/// The operands have passed the rule's signature, and have their actual types.
/// Every attribute must be read or ignored by name; any other is an error.
class OpImporter : public OpReader {
public:
  OpImporter(Operation *op, const OpBuilder &builder, ArrayRef<Tensor> operands,
             FunctionImporter &state);

  /// Runs `lower`, and checks its results against the op's declared types.
  Lowered run(const Lowering &lower);

  /// An error that a constant for this operand would avoid. The runtime then
  /// asks for a single op again, with that operand's value.
  InFlightDiagnostic errorWithoutConstant(unsigned operand);

  unsigned getNumResults() const { return op->getNumResults(); }
  /// As the program has it, and not as it is stored.
  Type getOperandElementType(unsigned index = 0) const {
    return getElementTypeOrSelf(op->getOperand(index));
  }
  /// As declared, so it may be unranked.
  TensorType getResultType(unsigned index = 0) const {
    return cast<TensorType>(op->getResult(index).getType());
  }

  /// An element of a tensor; a constant if it is known at compile time.
  Scalar getElement(const Tensor &tensor, ArrayRef<int64_t> indices);
  /// The same for an integer, as an index. It is a tensor's size where it was
  /// computed from one.
  Scalar getIndex(const Tensor &tensor, ArrayRef<int64_t> indices);
  FailureOr<Scalar> getScalarOperand(unsigned index);
  /// The entries of a scalar or a short vector of integers, as sizes.
  FailureOr<Sizes> getSizesOperand(unsigned index);
  /// The same, where they must be known at compile time.
  FailureOr<SmallVector<int64_t>> getConstantOperand(unsigned index);
  /// A constant scalar that is an axis of `rank` dimensions.
  FailureOr<int64_t> getAxisOperand(unsigned index, int64_t rank);
  /// Counts a negative axis from the end.
  FailureOr<int64_t> normalizeAxis(int64_t axis, int64_t rank);

  LogicalResult requireRank(unsigned index, int64_t least,
                            std::optional<int64_t> most = std::nullopt);
  /// Fails now if both sizes are static, and otherwise checks at run time.
  LogicalResult requireEqual(OpFoldResult lhs, OpFoldResult rhs,
                             StringRef what);
  LogicalResult requireSameShape(const Tensor &lhs, const Tensor &rhs);

  /// Gives `indices` back, after checking at run time that they are below
  /// `limit`.
  Tensor checkIndices(const Tensor &indices, OpFoldResult limit,
                      StringRef noun);

  /// `map` with NumPy's broadcasting.
  FailureOr<Tensor> mapBroadcast(ArrayRef<Tensor> inputs, Formula formula);

  SmallVector<Tensor> operands;
  FunctionImporter &state;
};

/// Runs `lower` in f32 where the op has 16-bit floats, whose sums lose too
/// much.
Lowering computeInF32(Lowering lower);

} // namespace mlir::pdev::tf

#endif // PARALLELDEVICE_LIB_IMPORT_TENSORFLOW_OPIMPORTER_H
