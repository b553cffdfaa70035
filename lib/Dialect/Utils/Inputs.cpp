//===- Inputs.cpp - The actual types of arguments -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Utils/Inputs.h"

#include "ParallelDevice/Dialect/Dialect.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::pdev;

SmallVector<RankedTensorType> pdev::getInputTypes(func::FuncOp function,
                                                  unsigned index) {
  auto types =
      function.getArgAttrOfType<ArrayAttr>(index, PdevDialect::inputAttrName);
  if (!types)
    return {};
  return llvm::map_to_vector(types.getAsValueRange<TypeAttr>(),
                             llvm::CastTo<RankedTensorType>);
}

FailureOr<RankedTensorType> pdev::refineInputType(BlockArgument argument,
                                                  TensorType declared,
                                                  RankedTensorType actual) {
  Type expected = declared.getElementType(), given = actual.getElementType();
  bool sameElements =
      expected == given || (expected.isIndex() && given.isSignlessInteger(64));
  // That stands for `ElementType::Byte`.
  if (std::optional<pd::ElementType> own = getRuntimeElementType(expected);
      own && pd::isSavedAsByte(*own) && given.isSignedInteger(8))
    sameElements = true;
  if (!sameElements || failed(verifyCompatibleShape(declared, actual))) {
    InFlightDiagnostic error = emitError(argument.getLoc(), "argument ")
                               << argument.getArgNumber() << " is " << declared
                               << ", but its input is " << actual;
    if (expected.isF32() && given.isF64())
      error << "; convert the array with astype(np.float32)";
    return error;
  }
  SmallVector<int64_t> shape(actual.getShape());
  for (auto [dim, size] : llvm::enumerate(shape))
    if (ShapedType::isDynamic(size) && declared.hasRank())
      size = declared.getDimSize(dim);
  return RankedTensorType::get(shape, expected);
}

SmallVector<Attribute> pdev::getInitialValues(func::FuncOp function) {
  SmallVector<Attribute> values;
  for (unsigned index : llvm::seq(function.getNumArguments())) {
    if (Attribute value =
            function.getArgAttr(index, PdevDialect::initialAttrName))
      values.push_back(value);
    else
      values.clear();
  }
  return values;
}
