//===- FunctionImporter.cpp - Rebuilds one function in linalg -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "FunctionImporter.h"

#include "Dialects.h"
#include "OpImporter.h"
#include "ParallelDevice/Dialect/Utils/Inputs.h"
#include "mlir/IR/Iterators.h"
#include "llvm/ADT/ScopeExit.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::hlo;

SmallVector<RankedTensorType> hlo::getLeafTypes(TypeRange types) {
  SmallVector<RankedTensorType> leaves;
  for (Type type : types)
    if (auto tuple = dyn_cast<TupleType>(type))
      llvm::append_range(leaves, getLeafTypes(tuple.getTypes()));
    else if (auto tensor = dyn_cast<RankedTensorType>(type))
      leaves.push_back(tensor);
  return leaves;
}

Tensor hlo::constrain(ImplicitLocOpBuilder &b, const Tensor &tensor,
                      const Sharding &sharding) {
  bool saysNothing = std::ssize(sharding.openDims) == tensor.getRank() &&
                     getNamedAxes(sharding.layout).empty();
  if (!sharding.mesh->op || (saysNothing && tensor.getRank() > 0))
    return tensor;
  auto op = ConstrainOp::create(b, tensor.value, sharding.layout,
                                sharding.mesh->op.getRef());
  if (!sharding.openDims.empty())
    op.setOpen(sharding.openDims);
  return tensor.like(op);
}

void FunctionImporter::warnOfIgnored(StringRef name, Location loc) {
  // These tell another compiler what it may do, or only give names.
  constexpr StringLiteral harmless[] = {"jax.",
                                        "mhlo.backend_config",
                                        "mhlo.frontend_attributes",
                                        "mhlo.is_same_data_across_replicas",
                                        "mhlo.layout_mode",
                                        "mhlo.memory_kind",
                                        "sdy.sharding_rule",
                                        "tf.aliasing_output"};
  if (llvm::any_of(
          harmless,
          [&](StringRef prefix) { return name.starts_with(prefix); }) ||
      !ignored.insert(name).second)
    return;
  emitWarning(loc, "'") << name << "' is ignored"
                        << (name == "mhlo.sharding"
                                ? "; export with Shardy, or give --shard"
                                : "");
}

const Tensors *FunctionImporter::find(Value value) const {
  auto found = values.find(value);
  return found == values.end() ? nullptr : &found->second;
}

void FunctionImporter::define(ValueRange defined, ArrayRef<Tensor> leaves) {
  for (Value value : defined) {
    size_t count = getLeafTypes(value.getType()).size();
    values[value] = Tensors(leaves.take_front(count));
    leaves = leaves.drop_front(count);
  }
}

bool hlo::isInPython(Location loc) {
  auto line = loc->findInstanceOf<FileLineColRange>();
  return line && line.getFilename().strref().ends_with(".py");
}

/// A function's ops have short names, and may have only the lines of a library.
Location FunctionImporter::locate(Operation *op) const {
  Location loc = op->getLoc();
  if (callers.empty() || getName(callers.back()).empty())
    return loc;
  auto named = dyn_cast<NameLoc>(loc);
  Location line = named ? named.getChildLoc() : loc;
  if (!isa<FileLineColLoc>(line) ||
      (isInPython(callers.back()) && !isInPython(line)))
    line = callers.back();
  StringRef own = getName(loc);
  return NameLoc::get(
      StringAttr::get(op->getContext(),
                      getName(callers.back()) + (own.empty() ? "" : "/") + own),
      line);
}

LogicalResult FunctionImporter::importOp(OpBuilder &builder, Operation *op) {
  const OpRule *rule = findRule(getRuleName(op));
  if (!rule)
    return op->emitError("unsupported op: ") << op->getName();
  if (failed(verifySignature(op, *rule)))
    return failure();
  Tensors operands;
  for (Value operand : op->getOperands()) {
    const Tensors *known = find(operand);
    if (!known)
      return op->emitOpError("uses a value before its definition");
    llvm::append_range(operands, *known);
  }
  OpImporter importer(op, builder, operands, *this);
  importer.setLoc(locate(op));
  PDEV_TRY(results, importer.run(*rule));
  define(op->getResults(), results);
  return success();
}

FailureOr<Operation *> FunctionImporter::getReturn(Region &region) {
  if (!region.hasOneBlock() || region.front().empty() ||
      region.front().back().getName().stripDialect() != "return")
    return region.getParentOp()->emitOpError(
        "needs a body of one block that ends in a return");
  return &region.front().back();
}

FailureOr<Tensors> FunctionImporter::importRegion(OpBuilder &builder,
                                                  Region &region,
                                                  ArrayRef<Tensor> arguments) {
  Operation *owner = region.getParentOp();
  PDEV_TRY(end, getReturn(region));
  if (!llvm::equal(arguments, getLeafTypes(region.getArgumentTypes()), fits))
    return owner->emitOpError(
        "has a body whose arguments do not fit its operands");
  if (!active.insert(&region).second)
    return owner->emitError("recursive call; use a loop instead");
  // Otherwise a later call could use what an earlier one has defined.
  llvm::scope_exit leave([&] {
    active.erase(&region);
    for (Operation &op : region.front())
      for (Value result : op.getResults())
        values.erase(result);
  });
  define(region.getArguments(), arguments);
  for (Operation &op : llvm::drop_end(region.front()))
    if (failed(importOp(builder, &op)))
      return failure();
  Tensors results;
  for (Value operand : end->getOperands()) {
    const Tensors *known = find(operand);
    if (!known)
      return end->emitOpError("uses a value before its definition");
    llvm::append_range(results, *known);
  }
  return results;
}

FailureOr<Tensors> FunctionImporter::importCall(OpBuilder &builder,
                                                Operation *call, Region &body,
                                                ArrayRef<Tensor> arguments) {
  callers.push_back(locate(call));
  llvm::scope_exit leave([&] { callers.pop_back(); });
  return importRegion(builder, body, arguments);
}

Region *FunctionImporter::findFunction(Operation *user, Attribute name) {
  auto symbol = dyn_cast_or_null<FlatSymbolRefAttr>(name);
  auto callee =
      symbol ? symbols.lookup<func::FuncOp>(symbol.getAttr()) : nullptr;
  if (callee && !callee.isExternal())
    return &callee.getBody();
  user->emitOpError("names a function that the module does not define");
  return nullptr;
}
