//===- Registry.cpp - The table of supported ops --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Registry.h"

#include "Dialects.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "ParallelDevice/Import/TensorFlow/Passes.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"

#include <map>
#include <set>

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

static ArrayRef<OpFamily> getFamilies() {
  static const OpFamily families[] = {
      getElementwiseOps(), getReductionOps(),    getLayerOps(),
      getConvolutionOps(), getPoolingOps(),      getNormalizationOps(),
      getResizeOps(),      getBlockOps(),        getShapeOps(),
      getIndexingOps(),    getVariableOps(),     getCommunicationOps(),
      getMathOps(),        getActivationOps(),   getContractionOps(),
      getGenerationOps(),  getRearrangingOps(),  getSliceOps(),
      getMatrixOps(),      getScatterOps(),      getSearchOps(),
      getSolverOps(),      getImageOps(),        getSpectrumOps(),
      getOptimizerOps(),   getRandomOps(),       getControlFlowOps(),
      getListOps(),        getHandleOps(),       getDeviceOps(),
      getLayoutOps(),      getTextOps(),         getCropOps(),
      getSuppressionOps(), getQuantizationOps(), getComplexOps()};
  return families;
}

static const OpRule *findRuleFor(Operation *op, bool isComplex) {
  static const auto rules = [] {
    llvm::StringMap<SmallVector<const OpRule *, 1>> rules;
    for (const OpFamily &family : getFamilies())
      for (const OpRule &rule : family.rules)
        rules[rule.name].push_back(&rule);
    return rules;
  }();
  StringRef name = op->getName().getStringRef();
  name.consume_front("tf.");
  auto candidates = rules.find(name);
  if (candidates == rules.end())
    return nullptr;
  bool hasHandles = llvm::any_of(op->getOperandTypes(), isHandle) ||
                    llvm::any_of(op->getResultTypes(), isHandle);
  for (const OpRule *rule : candidates->second)
    if ((rule->signature.find_first_of("vls?") != StringRef::npos) ==
            hasHandles &&
        (!isComplex || (rule->types & Complexes)))
      return rule;
  return candidates->second.front();
}

const OpRule *tf::findRule(Operation *op) {
  auto isComplex = [](Type type) {
    return isa<ComplexType>(getElementTypeOrSelf(type));
  };
  return findRuleFor(op, llvm::any_of(op->getOperandTypes(), isComplex) ||
                             llvm::any_of(op->getResultTypes(), isComplex));
}

const OpRule *tf::findRealRule(Operation *op) {
  return findRuleFor(op, /*isComplex=*/false);
}

static std::string describe(TypeSet types) {
  SmallVector<StringRef> kinds;
  for (auto [bit, kind] : llvm::enumerate(
           std::array{"booleans", "integers", "floats", "complex numbers"}))
    if (types >> bit & 1)
      kinds.push_back(kind);
  std::string last = kinds.pop_back_val().str();
  return kinds.empty() ? last : llvm::join(kinds, ", ") + " and " + last;
}

static bool contains(TypeSet types, Type element) {
  if (!getRuntimeElementType(element) || !isSupportedElement(element))
    return false;
  return types & (isa<ComplexType>(element) ? Complexes
                  : isEncoded(element)      ? Narrow
                  : element.isInteger(1)    ? Bools
                  : element.isFloat()       ? Floats
                                            : Integers);
}

static LogicalResult verifyTypes(Operation *op, const OpRule &rule,
                                 StringRef role, StringRef letters,
                                 TypeRange types, Type &common) {
  std::optional<std::string> expanded = expandSignature(letters, types.size());
  if (!expanded)
    return op->emitOpError("cannot have ")
           << types.size() << " " << role << "s";
  for (auto [index, letter, type] : llvm::enumerate(*expanded, types)) {
    Type element = getElementTypeOrSelf(type);
    auto reject = [&, index = index, type = type](const Twine &expected) {
      return op->emitOpError()
             << role << " " << index << " must be a tensor of " << expected
             << ", but is " << type;
    };
    if (letter == 'c' && !isa<ComplexType>(element))
      return reject("complex numbers");
    if (letter == 'c')
      element = cast<ComplexType>(element).getElementType();
    bool isCommon = letter == 'T' || letter == 'c';
    TypeSet allowed = isCommon        ? rule.types
                      : letter == 'b' ? Bools
                                      : TypeSet(Plain | rule.types);
    bool fits = letter == 'v'   ? isResource(type)
                : letter == 'l' ? isList(type)
                : letter == 's' ? isString(type)
                                : contains(allowed, element) ||
                                      (letter == '?' && isHandle(type));
    if (!fits && isString(type))
      return op->emitOpError("has strings, which are out of scope");
    if (!fits || !isa<TensorType>(type))
      return reject(letter == 'v'   ? std::string("resources")
                    : letter == 'l' ? "lists"
                    : letter == 's' ? "strings"
                                    : describe(allowed));
    if (letter == 'i' && !element.isSignlessInteger(32) &&
        !element.isSignlessInteger(64))
      return reject("i32 or i64");
    if (!isCommon)
      continue;
    if (common && common != element)
      return op->emitOpError("mixes the element types ")
             << common << " and " << element;
    common = element;
  }
  return success();
}

LogicalResult tf::verifySignature(Operation *op, const OpRule &rule) {
  auto [operands, results] = rule.signature.split("->");
  Type common;
  if (failed(verifyTypes(op, rule, "operand", operands, op->getOperandTypes(),
                         common)))
    return failure();
  return verifyTypes(op, rule, "result", results, op->getResultTypes(), common);
}

void pdev::printTensorFlowOps(raw_ostream &stream) {
  stream << "| Family | Element types | Ops |\n| --- | --- | --- |\n";
  for (const OpFamily &family : getFamilies()) {
    std::map<TypeSet, std::set<StringRef>, std::greater<>> names;
    for (const OpRule &rule : family.rules)
      names[rule.types].insert(rule.name);
    for (auto &[types, ops] : names)
      stream << "| " << family.title << " | "
             << (types == AllTypes ? "all" : describe(types)) << " | "
             << llvm::join(ops, ", ") << " |\n";
  }
}
