//===- Dialects.cpp - TensorFlow's syntax ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// TensorFlow prints its ops in the generic form, so the dialects only have to
// admit them. The importer's registry checks what a verifier would.
//
//===----------------------------------------------------------------------===//

#include "Dialects.h"

#include "ParallelDevice/Import/TensorFlow/Passes.h"
#include "mlir/AsmParser/AsmParser.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::pdev;

namespace {
struct OpDialect : Dialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(OpDialect)

  explicit OpDialect(MLIRContext *context)
      : Dialect(getDialectNamespace(), context, TypeID::get<OpDialect>()) {
    allowUnknownOperations();
  }
  static StringRef getDialectNamespace() { return "tf"; }
};

struct TypeDialect : Dialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(TypeDialect)

  explicit TypeDialect(MLIRContext *context)
      : Dialect(getDialectNamespace(), context, TypeID::get<TypeDialect>()) {
    allowUnknownTypes();
  }
  static StringRef getDialectNamespace() { return "tf_type"; }

  Attribute parseAttribute(DialectAsmParser &parser, Type type) const override {
    Builder &builder = parser.getBuilder();
    return OpaqueAttr::get(builder.getStringAttr(getNamespace()),
                           parser.getFullSymbolSpec(),
                           type ? type : builder.getNoneType());
  }
};
} // namespace

void pdev::registerTensorFlowDialects(DialectRegistry &registry) {
  registry.insert<OpDialect, TypeDialect>();
}

bool tf::isTensorFlowOp(Operation *op) {
  return op->getName().getDialectNamespace() ==
         OpDialect::getDialectNamespace();
}

bool tf::isResource(Type type) {
  auto opaque = dyn_cast<OpaqueType>(getElementTypeOrSelf(type));
  return opaque &&
         opaque.getDialectNamespace() == TypeDialect::getDialectNamespace() &&
         opaque.getTypeData().starts_with("resource");
}

TensorType tf::getResourceValueType(Type type) {
  StringRef text = cast<OpaqueType>(getElementTypeOrSelf(type)).getTypeData();
  if (!text.consume_front("resource<") || !text.consume_back(">"))
    return {};
  return dyn_cast_or_null<TensorType>(parseType(text, type.getContext()));
}

NamedAttrList tf::getAllAttributes(Operation *op) {
  NamedAttrList attributes(op->getAttrDictionary());
  if (auto properties =
          dyn_cast_or_null<DictionaryAttr>(op->getPropertiesAsAttribute()))
    for (NamedAttribute property : properties)
      attributes.set(property.getName(), property.getValue());
  return attributes;
}
