//===- Registry.cpp - The table of supported ops --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Registry.h"

#include "Dialects.h"
#include "ParallelDevice/Import/StableHLO/Passes.h"
#include "mlir/IR/TypeUtilities.h"

#include <set>

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::hlo;

static ArrayRef<OpFamily> getFamilies() {
  static const OpFamily families[] = {
      getElementwiseOps(),   getMathOps(),       getShapeOps(),
      getGatherOps(),        getScatterOps(),    getReductionOps(),
      getWindowOps(),        getSortOps(),       getContractionOps(),
      getNormalizationOps(), getAlgebraOps(),    getRandomOps(),
      getControlFlowOps(),   getCollectiveOps(), getShardingOps(),
      getCustomCallOps()};
  return families;
}

std::string hlo::getRuleName(Operation *op) {
  if (auto target = op->getAttrOfType<StringAttr>("call_target_name");
      target && isNamed(op, "stablehlo.custom_call"))
    return "@" + target.str();
  StringRef name = op->getName().getStringRef();
  name.consume_front("stablehlo.");
  return name.str();
}

const OpRule *hlo::findRule(StringRef name) {
  static const auto rules = [] {
    llvm::StringMap<const OpRule *> rules;
    for (const OpFamily &family : getFamilies())
      for (const OpRule &rule : family.rules)
        rules[rule.name] = &rule;
    return rules;
  }();
  return rules.lookup(name);
}

static std::string describe(TypeSet types) {
  SmallVector<StringRef> kinds;
  for (auto [bit, kind] : llvm::enumerate(
           std::array{"booleans", "integers", "floats", "complex numbers"}))
    if (types >> bit & 1)
      kinds.push_back(kind);
  std::string last = kinds.pop_back_val().str();
  return kinds.empty() ? last : llvm::join(kinds, ", ") + " or " + last;
}

static TypeSet classify(Type element) {
  return element.isInteger(1)  ? Bools
         : element.isInteger() ? Integers
         : element.isFloat()   ? Floats
                               : Complexes;
}

static bool isSupportedType(Type type) {
  if (auto tuple = dyn_cast<TupleType>(type))
    return llvm::all_of(tuple.getTypes(), isSupportedType);
  auto tensor = dyn_cast<RankedTensorType>(type);
  return isToken(type) ||
         (tensor && isSupportedElement(tensor.getElementType()));
}

static LogicalResult verifyTypes(Operation *op, const OpRule &rule,
                                 StringRef role, StringRef letters,
                                 TypeRange types, Type &common) {
  std::optional<std::string> expanded = expandSignature(letters, types.size());
  if (!expanded)
    return op->emitOpError("cannot have ")
           << types.size() << " " << role << "s";
  for (auto [index, letter, type] : llvm::enumerate(*expanded, types)) {
    if (!isSupportedType(type) ||
        (letter != '?' && !isa<RankedTensorType>(type)))
      return op->emitOpError()
             << role << " " << index << " has the unsupported type " << type;
    if (letter == '?' || letter == 'a')
      continue;
    Type element = getElementTypeOrSelf(type);
    if (letter == 'T' && !common)
      common = element;
    TypeSet allowed = letter == 'T'   ? rule.types
                      : letter == 'b' ? Bools
                      : letter == 'i' ? Integers
                      : letter == 'c' ? Complexes
                                      : Reals;
    if (!(allowed & classify(element)))
      return op->emitOpError()
             << role << " " << index << " must be a tensor of "
             << describe(allowed) << ", but is " << type;
    if ((letter == 'T' && element != common) ||
        (letter == 'r' && element != getPartType(common)) ||
        (letter == 'c' && getPartType(element) != common))
      return op->emitOpError("mixes the element types ")
             << common << " and " << element;
  }
  return success();
}

LogicalResult hlo::verifySignature(Operation *op, const OpRule &rule) {
  auto [operands, results] = rule.signature.split("->");
  Type common;
  if (failed(verifyTypes(op, rule, "operand", operands, op->getOperandTypes(),
                         common)))
    return failure();
  return verifyTypes(op, rule, "result", results, op->getResultTypes(), common);
}

void pdev::printStablehloOps(raw_ostream &stream) {
  stream << "| Family | Element types | Ops |\n| --- | --- | --- |\n";
  for (const OpFamily &family : getFamilies()) {
    std::map<TypeSet, std::set<std::string>, std::greater<>> names;
    for (const OpRule &rule : family.rules)
      names[rule.types].insert("`" + rule.name + "`");
    for (auto &[types, ops] : names)
      stream << "| " << family.title << " | "
             << (types == AllTypes ? "all" : describe(types)) << " | "
             << llvm::join(ops, ", ") << " |\n";
  }
}
