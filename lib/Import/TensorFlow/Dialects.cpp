//===- Dialects.cpp - TensorFlow's syntax ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// TensorFlow prints most ops in the generic form, so the dialects only have to
// admit them. The importer's registry checks what a verifier would.
//
//===----------------------------------------------------------------------===//

#include "Dialects.h"

#include "ParallelDevice/Import/TensorFlow/Passes.h"
#include "Parsers.h"
#include "mlir/AsmParser/AsmParser.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::pdev;

constexpr StringLiteral namespaces[] = {"tf", "tf_device", "tf_executor",
                                        "tf_saved_model", "tf_type"};

namespace {
template <size_t Index>
struct OpaqueDialect : Dialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(OpaqueDialect)

  explicit OpaqueDialect(MLIRContext *context)
      : Dialect(getDialectNamespace(), context, TypeID::get<OpaqueDialect>()) {
    allowUnknownOperations();
    allowUnknownTypes();
  }
  static StringRef getDialectNamespace() { return namespaces[Index]; }

  Attribute parseAttribute(DialectAsmParser &parser, Type type) const override {
    Builder &builder = parser.getBuilder();
    return OpaqueAttr::get(builder.getStringAttr(getNamespace()),
                           parser.getFullSymbolSpec(),
                           type ? type : builder.getNoneType());
  }
  std::optional<ParseOpHook> getParseOperationHook(StringRef) const override {
    return ParseOpHook(tf::parseCustomOp);
  }
};
} // namespace

void pdev::registerTensorFlowDialects(DialectRegistry &registry) {
  registry.insert<OpaqueDialect<0>, OpaqueDialect<1>, OpaqueDialect<2>,
                  OpaqueDialect<3>, OpaqueDialect<4>>();
}

bool tf::isTensorFlowOp(Operation *op) {
  return llvm::is_contained(namespaces, op->getName().getDialectNamespace());
}

/// What follows `!tf_type.` in the element type, or the empty string.
static StringRef getSpelling(Type type) {
  auto opaque = dyn_cast<OpaqueType>(getElementTypeOrSelf(type));
  return opaque && opaque.getDialectNamespace() == "tf_type"
             ? opaque.getTypeData()
             : "";
}

bool tf::isResource(Type type) {
  return getSpelling(type).starts_with("resource");
}
bool tf::isList(Type type) { return getSpelling(type).starts_with("variant"); }
bool tf::isString(Type type) { return getSpelling(type).starts_with("string"); }

TensorType tf::getSubtype(Type type) {
  StringRef text = getSpelling(type).split('<').second;
  if (!text.consume_back(">"))
    return {};
  // It is only a hint, and a message could not point into the program.
  ScopedDiagnosticHandler quiet(type.getContext(),
                                [](Diagnostic &) { return success(); });
  return dyn_cast_or_null<TensorType>(parseType(text, type.getContext()));
}

Value tf::skipIdentities(Value value) {
  while (hasName(value.getDefiningOp(), "tf.Identity") &&
         value.getDefiningOp()->getNumOperands() == 1)
    value = value.getDefiningOp()->getOperand(0);
  return value;
}
