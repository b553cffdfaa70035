//===- NestKey.cpp - Recognises a loop nest that has a kernel already -----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Kernels/NestKey.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::pdev;

namespace {
class KeyBuilder {
public:
  std::optional<NestKey> build(const LoopNest &nest);

private:
  enum Tag { Null, Constant, Local, Input };

  void add(uintptr_t word) { key.words.push_back(word); }
  /// Types, attributes and names are uniqued.
  template <typename T>
  void addUniqued(T value) {
    add(reinterpret_cast<uintptr_t>(value.getAsOpaquePointer()));
  }
  void define(Value value);
  void addInput(Value value);
  void addUse(Value value);
  void addBody(Block *body);

  NestKey key;
  DenseMap<Value, size_t> locals;
  bool isComplete = true;
};
} // namespace

void KeyBuilder::define(Value value) {
  addUniqued(value.getType());
  locals.try_emplace(value, locals.size());
}

void KeyBuilder::addInput(Value value) {
  key.inputs.insert(value);
  add(Input);
  add(llvm::find(key.inputs, value) - key.inputs.begin());
  addUniqued(value.getType());
}

void KeyBuilder::addUse(Value value) {
  Attribute constant;
  if (!value) {
    add(Null);
  } else if (auto local = locals.find(value); local != locals.end()) {
    add(Local);
    add(local->second);
  } else if (matchPattern(value, m_Constant(&constant))) {
    add(Constant);
    addUniqued(constant);
  } else {
    // Folding could look through any other op, at what the key does not hold.
    isComplete &= value.getDefiningOp<memref::LoadOp>() != nullptr;
    addInput(value);
  }
}

void KeyBuilder::addBody(Block *body) {
  add(body ? body->getOperations().size() : 0);
  if (!body)
    return;
  add(body->getNumArguments());
  for (Value argument : body->getArguments())
    define(argument);
  for (Operation &op : *body) {
    isComplete &= op.getNumRegions() == 0;
    addUniqued(op.getName());
    addUniqued(op.getAttrDictionary());
    add(op.hashProperties());
    add(op.getNumOperands());
    for (Value operand : op.getOperands())
      addUse(operand);
    add(op.getNumResults());
    for (Value result : op.getResults())
      define(result);
  }
}

std::optional<NestKey> KeyBuilder::build(const LoopNest &nest) {
  if (Operation *fused = nest.fused) {
    addUniqued(fused->getName());
    addUniqued(fused->getAttrDictionary());
    // A packed operand's shape holds the distance between its panels.
    addUniqued(fused->getOperand(1).getType());
    for (Region &formula : fused->getRegions())
      addBody(getFormula(formula));
  } else {
    addBody(nest.body);
    addBody(nest.epilogue);
  }
  addUse(nest.start);
  add(nest.numInputs);
  add(nest.operands.size());
  for (const LoopNest::Operand &operand : nest.operands) {
    addInput(operand.pointer);
    addUniqued(operand.elementType);
    addUse(operand.argument);
    add(operand.offsetFactor);
  }
  for (const LoopNest::Loop &loop : nest.loops) {
    add(loop.isReduction);
    add(loop.indexedDim.value_or(-1));
    for (Value number :
         llvm::concat<const Value>(ArrayRef(loop.size), loop.strides)) {
      std::optional<int64_t> known = getConstantIntValue(number);
      isComplete &= known.has_value();
      add(known.value_or(0));
    }
  }
  if (!isComplete || !nest.tables.empty())
    return std::nullopt;
  return std::move(key);
}

std::optional<NestKey> NestKey::get(const LoopNest &nest) {
  return KeyBuilder().build(nest);
}
