//===- SingleOp.cpp - The program that runs one op ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Import/TensorFlow/SingleOp.h"

#include "Dialects.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "ParallelDevice/Support/Strings.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::pdev;

namespace {
/// Gives the value of an attribute as TensorFlow prints it.
struct AttributeBuilder : Builder {
  Attribute operator()(bool value) { return getBoolAttr(value); }
  Attribute operator()(int64_t value) { return getI64IntegerAttr(value); }
  Attribute operator()(pd::SingleOp::Float value) {
    return getFloatAttr(getF32Type(),
                        APFloat(APFloat::IEEEsingle(), APInt(32, value.bits)));
  }
  Attribute operator()(const std::string &value) {
    return getStringAttr(value);
  }
  Attribute operator()(pd::ElementType value) {
    return TypeAttr::get(
        pdev::getTensorType(context, {value}).getElementType());
  }
  Attribute operator()(const pd::SingleOp::Shape &shape) {
    std::string sizes = pd::strJoin(shape.sizes, "x", [](int64_t size) {
      return size < 0 ? "?" : pd::strCat(size);
    });
    return OpaqueAttr::get(getStringAttr("tf_type"),
                           pd::strCat("shape<", sizes, '>'), getNoneType());
  }
  template <typename Item>
  Attribute operator()(const std::vector<Item> &items) {
    return getArrayAttr(
        llvm::map_to_vector(items, [&](Item item) { return (*this)(item); }));
  }
};
} // namespace

static Type getInputType(Builder &b, const pd::SingleOp::Input &input) {
  Type type = UnrankedTensorType::get(
      getTensorType(b.getContext(), {input.elementType}).getElementType());
  if (!input.isVariable)
    return type;
  return RankedTensorType::get(
      {}, OpaqueType::get(b.getStringAttr("tf_type"),
                          llvm::formatv("resource<{0}>", type).str()));
}

OwningOpRef<ModuleOp> pdev::buildSingleOpProgram(const pd::SingleOp &op,
                                                 MLIRContext *context) {
  for (StringRef dialect : {"func", "tf", "tf_type"})
    context->getOrLoadDialect(dialect);
  ImplicitLocOpBuilder b(UnknownLoc::get(context), context);
  OwningOpRef<ModuleOp> module = ModuleOp::create(b);
  b.setInsertionPointToStart(module->getBody());
  auto types = llvm::map_to_vector(
      op.inputs, [&](const auto &input) { return getInputType(b, input); });
  auto function =
      func::FuncOp::create(b, op.name, b.getFunctionType(types, {}));
  b.setInsertionPointToStart(function.addEntryBlock());

  OperationState state(b.getLoc(), "tf." + op.name);
  for (auto [input, argument] :
       llvm::zip_equal(op.inputs, function.getArguments())) {
    state.addOperands(argument);
    if (!input.value)
      continue;
    const std::string &bytes = input.value->bytes;
    OperationState constant(b.getLoc(), "tf.Const");
    constant.addAttribute("value",
                          DenseElementsAttr::getFromRawBuffer(
                              getTensorType(context, input.value->type),
                              {bytes.data(), bytes.size()}));
    constant.addTypes(argument.getType());
    state.operands.back() = b.create(constant)->getResult(0);
  }
  state.addAttribute(tf::inferResultsAttrName, b.getUnitAttr());
  for (const auto &[name, value] : op.attributes)
    state.addAttribute(name,
                       std::visit(AttributeBuilder{Builder(context)}, value));
  b.create(state);
  func::ReturnOp::create(b);
  return module;
}

SmallVector<int64_t> pdev::getWantedConstants(Diagnostic &error) {
  SmallVector<int64_t> operands;
  for (const DiagnosticArgument &item : error.getMetadata())
    if (item.getKind() == DiagnosticArgument::DiagnosticArgumentKind::Unsigned)
      operands.push_back(static_cast<int64_t>(item.getAsUnsigned()));
  return operands;
}
