//===- Constants.cpp - The bytes of a constant ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Codegen/Constants.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;
using namespace mlir::pdev;

LogicalResult pdev::appendElements(Attribute attribute, std::string &bytes) {
  if (auto resource = dyn_cast_or_null<DenseResourceElementsAttr>(attribute)) {
    ArrayRef<char> raw = resource.getData();
    bytes.append(raw.data(), raw.size());
    return success(!raw.empty() || resource.empty());
  }
  auto value = dyn_cast_or_null<DenseIntOrFPElementsAttr>(attribute);
  if (!value)
    return failure();
  if (value.getElementType().isInteger(1)) {
    llvm::append_range(bytes, value.getValues<bool>());
    return success();
  }
  ArrayRef<char> raw = value.getRawData();
  for ([[maybe_unused]] int64_t copy :
       llvm::seq(value.isSplat() ? value.size() : 1))
    bytes.append(raw.data(), raw.size());
  return success();
}
