//===- OpImporter.h - What a lowering sees of its op ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_IMPORT_STABLEHLO_OPIMPORTER_H
#define PARALLELDEVICE_LIB_IMPORT_STABLEHLO_OPIMPORTER_H

#include "FunctionImporter.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::pdev::hlo {

using Shape = SmallVector<int64_t>;

/// Whether a stored tensor can be a value of the declared type.
bool fits(const Tensor &tensor, RankedTensorType declared);

/// The operands have passed the rule's signature, and have static shapes. Every
/// attribute must be read or ignored by name; any other is an error.
class OpImporter : public OpReader {
public:
  OpImporter(Operation *op, const OpBuilder &builder, ArrayRef<Tensor> operands,
             FunctionImporter &state)
      : OpReader(op, builder), operands(operands), state(state) {}

  /// Lowers the op, and checks its results against their declared types.
  Lowered run(const OpRule &rule);
  /// Fails if an attribute was bad, or has not been read.
  LogicalResult verifyAttributes();

  /// The element types as the program has them, and not as they are stored.
  Type getOperandType(unsigned index = 0) const {
    return getElementTypeOrSelf(op->getOperand(index));
  }
  Type getResultType(unsigned index = 0) const {
    return getElementTypeOrSelf(op->getResult(index));
  }
  /// For an op that only its type tells the shape.
  FailureOr<Shape> getResultShape(unsigned index = 0);
  /// Of a custom call, the body of a function that it names.
  FailureOr<Region *> getRegion(unsigned index, unsigned count = 1);

  /// Fails with "needs `what`" unless `condition` holds.
  LogicalResult require(bool condition, const Twine &what);
  LogicalResult requireShape(const Tensor &tensor, ArrayRef<int64_t> shape);
  /// That a tensor can have this shape.
  LogicalResult requireValid(ArrayRef<int64_t> shape);
  /// That they are distinct, and below `rank`.
  LogicalResult requireDims(ArrayRef<int64_t> dims, int64_t rank,
                            StringRef name);

  FailureOr<int64_t> getDim(StringRef name, int64_t rank);
  FailureOr<Shape> getDims(StringRef name, int64_t rank);
  /// `count` entries from `least` on, which are small enough to be multiplied
  /// by a size. A missing list is all `otherwise`.
  FailureOr<Shape> getList(StringRef name, size_t count, int64_t least,
                           std::optional<int64_t> otherwise = std::nullopt);
  /// The same for an operand, which must be known at compile time.
  FailureOr<Shape> getConstantOperand(unsigned index, size_t count,
                                      int64_t least);

  /// An element of a tensor; a constant if it is known at compile time.
  Scalar getElement(const Tensor &tensor, ArrayRef<int64_t> indices = {});
  /// An integer of any type as an index, which saturates.
  Scalar toIndex(const Scalar &integer);
  Tensor reshapeTo(const Tensor &tensor, ArrayRef<int64_t> shape) {
    return reshape(tensor, toSizes(shape));
  }
  /// Converts the stored elements, as `stablehlo.convert` does.
  Tensor convertElements(const Tensor &tensor, Type from, Type to);

  Tensors operands;
  FunctionImporter &state;

private:
  Lowered lowerElementwise(const OpRule &rule);
};

/// For a remainder that is JAX's `axis_index`. As such, it is known to be equal
/// along the other axes.
std::optional<Tensor> findAxisIndex(OpImporter &op);
/// `stablehlo.convert` on a stored element.
Scalar convertElement(const Scalar &stored, Type from, Type to);
/// An integer that is ordered as the stored float is in IEEE's total order. The
/// same formula gives the float's bits back.
Scalar getTotalOrder(const Scalar &stored, Type element);

/// The dimensions below `rank` that are in neither list.
Shape getOtherDims(int64_t rank, ArrayRef<int64_t> first,
                   ArrayRef<int64_t> second = {});
Shape pick(ArrayRef<int64_t> values, ArrayRef<int64_t> places);

} // namespace mlir::pdev::hlo

#endif // PARALLELDEVICE_LIB_IMPORT_STABLEHLO_OPIMPORTER_H
