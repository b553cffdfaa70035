//===- Text.cpp - Assertions and printing ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialects.h"
#include "OpImporter.h"
#include "ParallelDevice/Dialect/Ops.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

/// Strings are only ever text for an assertion or for printing.
static Lowered lowerText(OpImporter &op) {
  Tensor text;
  text.text = op.getAttribute<DenseStringElementsAttr>("value");
  return text;
}

static Lowered lowerAssert(OpImporter &op) {
  op.ignore({"summarize"});
  PDEV_TRY(condition, op.getScalarOperand(0));
  std::string message = "assertion failed:";
  SmallVector<Value> values;
  for (const Tensor &data : llvm::drop_begin(op.operands)) {
    if (auto text = dyn_cast_or_null<DenseStringElementsAttr>(data.text)) {
      for (char letter : " " + llvm::join(text.getRawStringData(), " ")) {
        // The message is one line, in which "{}" would be a placeholder.
        if (letter == '}' && message.back() == '{')
          message += ' ';
        message += letter == '\n' ? ' ' : letter;
      }
    } else if (auto type =
                   data.value && !data.length
                       ? dyn_cast<RankedTensorType>(data.value.getType())
                       : nullptr;
               type && type.getRank() == 0 &&
               type.getElementType().isInteger()) {
      message += " {}";
      values.push_back(convert(op.getElement(data, {}), op.getI64Type()));
    }
  }
  op.check(condition, message, values);
  return SmallVector<Tensor>();
}

/// The result keeps the pieces of its text, and the tensors between them.
static Lowered lowerStringFormat(OpImporter &op) {
  auto getText = [&](StringRef name, StringRef otherwise) {
    auto given = op.getAttribute<StringAttr>(name, /*isRequired=*/false);
    return given ? given.strref() : otherwise;
  };
  // TensorFlow prints the template under one name, and a default under another.
  StringRef whole = getText("template", getText("strtemplate", "%s")),
            placeholder = getText("placeholder", "%s");
  SmallVector<StringRef> parts;
  if (!placeholder.empty())
    whole.split(parts, placeholder);
  if (parts.size() != op.operands.size() + 1)
    return op.error() << "needs a placeholder for each operand";

  Tensor result;
  result.edge = op.getInt("summarize", 3);
  SmallVector<std::string> pieces = {parts.front().str()};
  for (auto [operand, after] :
       llvm::zip_equal(op.operands, llvm::drop_begin(parts))) {
    if (auto text = dyn_cast_or_null<DenseStringElementsAttr>(operand.text);
        text && text.getType().getRank() == 0) {
      pieces.back() +=
          ("\"" + text.getRawStringData().front() + "\"" + after).str();
      continue;
    }
    if (!operand.value || operand.length ||
        !isa<RankedTensorType>(operand.value.getType()))
      return op.error() << "can only format numbers and constant strings";
    result.formatted.push_back(operand);
    pieces.push_back(after.str());
  }
  result.text = op.getStrArrayAttr(llvm::to_vector_of<StringRef>(pieces));
  return result;
}

static Lowered lowerPrint(OpImporter &op) {
  size_t stream =
      op.getChoice("output_stream", {"stderr", "stdout", "log(info)",
                                     "log(warning)", "log(error)"});
  auto end = op.getAttribute<StringAttr>("end", /*isRequired=*/false);
  const Tensor &given = op.operands.front();
  SmallVector<StringRef> pieces;
  if (auto text = dyn_cast<DenseStringElementsAttr>(given.text))
    pieces = llvm::to_vector(text.getRawStringData());
  else
    llvm::append_range(
        pieces, cast<ArrayAttr>(given.text).getAsValueRange<StringAttr>());
  if (pieces.size() != given.formatted.size() + 1)
    return op.error() << "needs one string";
  std::string last = (pieces.back() + (end ? end.strref() : "\n")).str();
  pieces.back() = last;
  SmallVector<int64_t> isUnsigned;
  for (auto [index, tensor] : llvm::enumerate(given.formatted))
    if (tensor.getElementType().isUnsignedInteger())
      isUnsigned.push_back(static_cast<int64_t>(index));
  PrintOp::create(op, llvm::to_vector_of<Value>(given.formatted),
                  op.getStrArrayAttr(pieces), given.edge, stream == 1,
                  isUnsigned);
  return SmallVector<Tensor>();
}

OpFamily mlir::pdev::tf::getTextOps() {
  return {"Text",
          {
              {"Const", "->s", Plain, lowerText},
              {"Assert", "b?*->", Plain, lowerAssert},
              {"StringFormat", "?*->s", Plain, lowerStringFormat},
              {"PrintV2", "s->", Plain, lowerPrint},
          }};
}
