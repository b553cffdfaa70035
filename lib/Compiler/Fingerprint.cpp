//===- Fingerprint.cpp - What tells one program from another --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Fingerprint.h"

#include "ParallelDevice/Dialect/Ops.h"
#include "ParallelDevice/Support/Hash.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/ADT/MapVector.h"

#include <map>

using namespace mlir;
using namespace mlir::pdev;

/// Whether `op` gives its first operand back, in a layout.
static bool isLayoutAnnotation(Operation *op) {
  return op->getNumOperands() > 0 && op->getNumResults() == 1 &&
         llvm::is_contained({"pdev.constrain", "sdy.sharding_constraint",
                             "shard.shard", "tf.Relayout", "tf.RelayoutLike",
                             "tf.XlaSharding"},
                            op->getName().getStringRef());
}

static bool describesMesh(Operation *op) {
  return llvm::is_contained(
      {"pdev.mesh", "sdy.mesh", "shard.grid", "shard.sharding"},
      op->getName().getStringRef());
}

/// An attribute with a dialect's prefix, or with TensorFlow's underscore, is a
/// note about the op.
static bool affectsResults(StringRef name) {
  return !name.contains('.') && !name.starts_with('_') &&
         !llvm::is_contained({"device", "arg_attrs", "res_attrs"}, name);
}

namespace {
/// Describes functions in a text that numbers all that has a name.
class Describer {
public:
  explicit Describer(ModuleOp module) : symbols(module) {}
  std::string describe(Operation *entry);

private:
  size_t getNumber(const void *key) {
    return numbers.try_emplace(key, numbers.size()).first->second;
  }
  void add(Region &region);
  void add(Operation &op);
  void add(Value value);
  void add(Type type);
  void add(Attribute attribute);
  void addAttributes(Operation &op);
  void addBytes(ArrayRef<char> bytes) {
    stream << pd::fingerprint({bytes.data(), bytes.size()});
  }

  SymbolTable symbols;
  /// In the order of their first uses.
  llvm::MapVector<Operation *, size_t> usedSymbols;
  DenseMap<const void *, size_t> numbers;
  std::string text;
  llvm::raw_string_ostream stream{text};
};
} // namespace

void Describer::add(Value value) {
  // A graph region may have a cycle of annotations.
  SmallPtrSet<Operation *, 4> seen;
  for (Operation *op = value.getDefiningOp();
       op && isLayoutAnnotation(op) && seen.insert(op).second;
       op = value.getDefiningOp())
    value = op->getOperand(0);
  stream << '%' << getNumber(value.getAsOpaquePointer());
}

void Describer::add(Type type) {
  stream << ':';
  type.walk([&](Type part) {
    if (part.isIntOrIndexOrFloat())
      stream << part;
  });
}

void Describer::add(Attribute attribute) {
  if (auto reference = dyn_cast<SymbolRefAttr>(attribute)) {
    Operation *symbol = symbols.lookup(reference.getRootReference());
    if (symbol && !describesMesh(symbol))
      stream
          << '@'
          << usedSymbols.try_emplace(symbol, usedSymbols.size()).first->second;
  } else if (auto array = dyn_cast<ArrayAttr>(attribute)) {
    stream << '[';
    for (Attribute item : array) {
      add(item);
      stream << ',';
    }
    stream << ']';
  } else if (auto type = dyn_cast<TypeAttr>(attribute)) {
    add(type.getValue());
  } else if (auto dense = dyn_cast<DenseIntOrFPElementsAttr>(attribute)) {
    addBytes(dense.getRawData());
  } else if (auto resource = dyn_cast<DenseResourceElementsAttr>(attribute)) {
    addBytes(resource.getData());
  } else if (!isa<LayoutAttr>(attribute)) {
    stream << attribute;
  }
}

void Describer::addAttributes(Operation &op) {
  // TensorFlow's ops have theirs in either place.
  NamedAttrList attributes(op.getAttrDictionary());
  if (auto properties =
          dyn_cast_or_null<DictionaryAttr>(op.getPropertiesAsAttribute()))
    attributes.append(properties.getValue());
  std::map<StringRef, Attribute> sorted;
  for (NamedAttribute attribute : attributes)
    if (affectsResults(attribute.getName()))
      sorted[attribute.getName()] = attribute.getValue();
  for (auto [name, value] : sorted) {
    stream << ' ' << name << '=';
    add(value);
  }
}

void Describer::add(Operation &op) {
  if (isLayoutAnnotation(&op) || describesMesh(&op))
    return;
  for (Value result : op.getResults()) {
    add(result);
    add(result.getType());
  }
  stream << ' ' << op.getName().getStringRef();
  for (Value operand : op.getOperands())
    add(operand);
  for (Block *successor : op.getSuccessors())
    stream << '^' << getNumber(successor);
  if (!isa<func::FuncOp>(op))
    addAttributes(op);
  for (Region &region : op.getRegions())
    add(region);
  stream << '\n';
}

void Describer::add(Region &region) {
  stream << '{';
  for (Block &block : region) {
    stream << '^' << getNumber(&block);
    for (Value argument : block.getArguments()) {
      add(argument);
      add(argument.getType());
    }
    for (Operation &op : block)
      add(op);
  }
  stream << '}';
}

std::string Describer::describe(Operation *entry) {
  usedSymbols.try_emplace(entry, 0);
  // Describing one may find more.
  for (size_t next = 0; next < usedSymbols.size();)
    add(*usedSymbols.begin()[next++].first);
  return std::move(text);
}

std::string pdev::getFingerprint(ModuleOp module) {
  for (auto function : module.getOps<func::FuncOp>())
    if (function.isPublic() && !function.isExternal())
      return pd::fingerprint(Describer(module).describe(function));
  return "";
}
