//===- Dialects.cpp - StableHLO's dialects --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialects.h"

#include "ParallelDevice/Import/StableHLO/Passes.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::hlo;

constexpr StringLiteral namespaces[] = {"stablehlo", "chlo", "sdy", "vhlo"};

namespace {
struct BytecodeReader : BytecodeDialectInterface {
  explicit BytecodeReader(Dialect *dialect)
      : BytecodeDialectInterface(dialect) {}

  bool isShardy() const { return getDialect()->getNamespace() == "sdy"; }
  Attribute readAttribute(DialectBytecodeReader &reader) const override {
    return isShardy() ? readShardyAttribute(reader)
                      : readVersionedAttribute(reader);
  }
  Type readType(DialectBytecodeReader &reader) const override {
    return readVersionedType(reader);
  }
  std::unique_ptr<DialectVersion>
  readVersion(DialectBytecodeReader &reader) const override {
    uint64_t major = 0, minor = 0, patch = 0;
    if (failed(reader.readVarInt(major)) || failed(reader.readVarInt(minor)) ||
        failed(reader.readVarInt(patch)))
      return nullptr;
    if (major == 0)
      return std::make_unique<DialectVersion>();
    reader.emitError("this is version ")
        << major << "." << minor << "." << patch << " of "
        << getDialect()->getNamespace()
        << ", which is too new; give the program's text";
    return nullptr;
  }
};

template <size_t Index>
struct ReadOnlyDialect : Dialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ReadOnlyDialect)

  explicit ReadOnlyDialect(MLIRContext *context)
      : Dialect(getDialectNamespace(), context,
                TypeID::get<ReadOnlyDialect>()) {
    allowUnknownOperations();
    allowUnknownTypes();
    if (getNamespace() == "sdy" || getNamespace() == "vhlo")
      addInterfaces<BytecodeReader>();
  }
  static StringRef getDialectNamespace() { return namespaces[Index]; }

  Attribute parseAttribute(DialectAsmParser &parser, Type) const override {
    return parseDialectAttribute(parser);
  }
  std::optional<ParseOpHook> getParseOperationHook(StringRef) const override {
    return ParseOpHook(parseOp);
  }
};
} // namespace

void pdev::registerStablehloDialects(DialectRegistry &registry) {
  registry.insert<ReadOnlyDialect<0>, ReadOnlyDialect<1>, ReadOnlyDialect<2>,
                  ReadOnlyDialect<3>>();
  registry.addExtension(+[](MLIRContext *, ReadOnlyDialect<2> *dialect) {
    attachPropertyReaders(dialect);
  });
  registry.addExtension(+[](MLIRContext *context, ReadOnlyDialect<3> *dialect) {
    // Its ops will be renamed into that one.
    context->loadDialect<ReadOnlyDialect<0>>();
    attachPropertyReaders(dialect);
  });
}

bool hlo::isStablehloOp(Operation *op) {
  return llvm::is_contained(namespaces, op->getName().getDialectNamespace());
}

bool hlo::isNamed(Operation *op, StringRef name) {
  return op && op->getName().getStringRef() == name;
}

bool hlo::isToken(Type type) {
  auto opaque = dyn_cast<OpaqueType>(type);
  return opaque && opaque.getDialectNamespace() == "stablehlo" &&
         opaque.getTypeData() == "token";
}
