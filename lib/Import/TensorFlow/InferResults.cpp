//===- InferResults.cpp - The results of an op that runs alone ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialects.h"
#include "ParallelDevice/Import/TensorFlow/Passes.h"
#include "Registry.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_INFERRESULTSPASS
#include "ParallelDevice/Import/TensorFlow/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

static constexpr int64_t maxResults = 1 << 16;

namespace {
class Inference {
public:
  Inference(Operation *op, const OpRule &rule)
      : op(op), name(rule.name), attributes(getAllAttributes(op)) {
    std::tie(operandLetters, resultLetters) = rule.signature.split("->");
  }
  LogicalResult run();

private:
  FailureOr<size_t> takeResultCount();
  /// The element type of the first operand with this letter, or null.
  Type getOperandType(char letter) const;
  Type getAttributeType() const;
  /// TensorFlow's default, where the op has no attribute for the type.
  Type getDefaultType(char letter, size_t index) const;

  Operation *op;
  StringRef name, operandLetters, resultLetters;
  NamedAttrList attributes;
};
} // namespace

/// TensorFlow's MLIR derives counts from the op, so the importer knows no such
/// attributes.
FailureOr<size_t> Inference::takeResultCount() {
  attributes.erase("N");
  if (!resultLetters.contains('*'))
    return resultLetters.size();
  if (operandLetters.contains('*'))
    return op->getNumOperands() - (name == "ConcatOffset");
  StringRef key = name == "Unpack"             ? "num"
                  : name == "DynamicPartition" ? "num_partitions"
                                               : "num_split";
  auto count = dyn_cast_or_null<IntegerAttr>(attributes.erase(key));
  if (!count || count.getValue().ugt(maxResults))
    return op->emitOpError("needs the attribute '")
           << key << "', from 0 to " << maxResults;
  return count.getValue().getZExtValue();
}

Type Inference::getOperandType(char letter) const {
  size_t index =
      expandSignature(operandLetters, op->getNumOperands())->find(letter);
  if (index == std::string::npos)
    return nullptr;
  Type type = op->getOperand(index).getType();
  if (isResource(type))
    type = getSubtype(type);
  return type ? getElementTypeOrSelf(type) : nullptr;
}

Type Inference::getAttributeType() const {
  for (StringRef key : {"DstT", "Tout", "dtype", "index_type", "out_idx",
                        "out_type", "output_dtype", "output_type", "type"})
    if (auto type = dyn_cast_or_null<TypeAttr>(attributes.get(key)))
      return type.getValue();
  return nullptr;
}

Type Inference::getDefaultType(char letter, size_t index) const {
  Builder builder(op->getContext());
  if (name.starts_with("Identity"))
    return getElementTypeOrSelf(op->getOperand(index));
  if (name.starts_with("Broadcast") || name == "ConcatOffset" ||
      name == "InvertPermutation")
    return getElementTypeOrSelf(op->getOperands().back());
  if (name.starts_with("Arg") || name.ends_with("Multinomial") ||
      name == "RngReadAndSkip" || name == "Where")
    return builder.getI64Type();
  if (letter == 'i')
    return builder.getI32Type();
  if (name.contains("GetKeyCounter"))
    return builder.getIntegerType(64, /*isSigned=*/false);
  if (name.starts_with("FusedBatchNorm") || name.starts_with("Resize") ||
      name.starts_with("Stateless") || name == "ScaleAndTranslate")
    return builder.getF32Type();
  if (auto type = dyn_cast_or_null<TypeAttr>(attributes.get("T"));
      type && letter == 'T')
    return type.getValue();
  return getOperandType('v');
}

LogicalResult Inference::run() {
  if (!expandSignature(operandLetters, op->getNumOperands()))
    return op->emitOpError("cannot have ")
           << op->getNumOperands() << " operands";
  if (resultLetters.find_first_of("lsv?") != StringRef::npos)
    return op->emitOpError("cannot run alone, since its results need not be "
                           "tensors of booleans or numbers");
  FailureOr<size_t> count = takeResultCount();
  if (failed(count))
    return failure();
  std::optional<std::string> letters = expandSignature(resultLetters, *count);
  if (!letters)
    return op->emitOpError("cannot have ") << *count << " results";

  SmallVector<Type> types;
  for (auto [index, letter] : llvm::enumerate(*letters)) {
    Type type = letter == 'b'   ? IntegerType::get(op->getContext(), 1)
                : letter == 'T' ? getOperandType('T')
                                : nullptr;
    type = type ? type : getAttributeType();
    type = type ? type : getDefaultType(letter, index);
    if (Type given = getOperandType(letter == 'c' ? 'T' : 'c');
        given && letter == 'c' && given.isFloat())
      type = ComplexType::get(given);
    else if (given && letter == 'T')
      type = getPartType(given);
    if (!type || !isSupportedElement(type))
      return op->emitOpError("needs the attribute that gives the type of its "
                             "result, such as 'dtype' or 'DstT'");
    types.push_back(UnrankedTensorType::get(type));
  }

  OpBuilder builder(op);
  attributes.erase(inferResultsAttrName);
  Operation *typed =
      builder.create(op->getLoc(), op->getName().getIdentifier(),
                     op->getOperands(), types, attributes.getAttrs());
  auto function = cast<func::FuncOp>(op->getParentOp());
  function.front().getTerminator()->setOperands(typed->getResults());
  function.setType(builder.getFunctionType(function.getArgumentTypes(), types));
  op->erase();
  return success();
}

namespace {
struct InferResults : pdev::impl::InferResultsPassBase<InferResults> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      if (!function.getBody().hasOneBlock() || function.getNumResults() != 0)
        continue;
      Operation *op = function.front().getTerminator()->getPrevNode();
      if (!op || !op->hasAttr(inferResultsAttrName) || op->getNumResults() != 0)
        continue;
      // The importer reports an op that it does not know.
      const OpRule *rule = findRule(op);
      if (rule && failed(Inference(op, *rule).run()))
        return signalPassFailure();
    }
  }
};
} // namespace
