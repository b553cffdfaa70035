//===- Regions.h - Regions that combine or compare elements ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_IMPORT_STABLEHLO_REGIONS_H
#define PARALLELDEVICE_LIB_IMPORT_STABLEHLO_REGIONS_H

#include "OpImporter.h"

namespace mlir::pdev::hlo {

/// The region of a reduction, a scatter or a sort, as a formula on elements.
class Computation {
public:
  /// It must take and give scalars of these element types.
  static FailureOr<Computation> get(OpImporter &op, Region &region,
                                    ArrayRef<Type> arguments,
                                    ArrayRef<Type> results);
  /// For one that combines two sets of values into a third. `inputs` are
  /// converted to its types, which may be wider than `given`.
  static FailureOr<Computation> getReducer(OpImporter &op, Region &region,
                                           ArrayRef<Type> given,
                                           MutableArrayRef<Tensor> inputs);

  /// Inside a formula: its results.
  SmallVector<Scalar> operator()(ArrayRef<Scalar> arguments) const {
    return evaluate(arguments, getResults());
  }
  /// The same for any of its values.
  SmallVector<Scalar> evaluate(ArrayRef<Scalar> arguments,
                               ValueRange wanted) const;
  /// Applies it to each element of tensors of one shape.
  Tensors map(ArrayRef<Tensor> arguments) const;

  ValueRange getResults() const { return region->front().back().getOperands(); }
  Type getType(unsigned argument = 0) const {
    return getElementTypeOrSelf(region->getArgument(argument));
  }
  /// What it does, if it is one op that our reductions know on decoded parts.
  std::optional<Combiner> findCombiner() const;
  /// A value as an expression such as `add(0,1)`, where `name` gives the
  /// arguments. Equal texts mean equal functions. A `!` marks a part that the
  /// text does not show.
  std::string describe(Value value,
                       function_ref<std::string(unsigned)> name = {}) const;

private:
  Computation(OpImporter &op, Region &region) : op(&op), region(&region) {}

  OpImporter *op;
  Region *region;
};

/// Past the ops that give a scalar back as it is.
Value skipForwarding(Value value);

} // namespace mlir::pdev::hlo

#endif // PARALLELDEVICE_LIB_IMPORT_STABLEHLO_REGIONS_H
