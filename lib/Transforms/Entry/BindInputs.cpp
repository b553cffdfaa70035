//===- BindInputs.cpp - Record the actual argument types ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Utils/Inputs.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "Utils/Functions.h"
#include "Utils/PassDetail.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_BINDINPUTSPASS
#include "ParallelDevice/Transforms/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

/// The types of one argument: one for all devices, or one for each.
using TypeList = SmallVector<Type, 1>;

static FailureOr<TypeList> parseTypes(BlockArgument argument, StringRef text) {
  TypeList types;
  for (StringRef item : llvm::split(text, '|')) {
    pd::Result<pd::TensorSpec> spec = pd::TensorSpec::parse(item);
    if (!spec)
      return emitError(argument.getLoc(), spec.error().message);
    types.push_back(getTensorType(argument.getContext(), *spec));
  }
  return types;
}

static void setInput(func::FuncOp function, unsigned index, TypeRange types) {
  function.setArgAttr(index, PdevDialect::inputAttrName,
                      Builder(function.getContext()).getTypeArrayAttr(types));
}

/// Makes a variant of `entry` for each distinct signature.
static LogicalResult bindReplicas(func::FuncOp entry,
                                  ArrayRef<TypeList> inputs) {
  size_t count = 1;
  for (const TypeList &types : inputs)
    count = std::max(count, types.size());
  for (auto [argument, types] : llvm::zip(entry.getArguments(), inputs))
    if (types.size() != 1 && types.size() != count)
      return emitError(argument.getLoc(), "argument ")
             << argument.getArgNumber() << " has inputs for " << types.size()
             << " devices, but another has them for " << count;

  Builder builder(entry.getContext());
  llvm::MapVector<TupleType, SmallVector<int64_t>> variants;
  for (size_t position : llvm::seq(count)) {
    auto signature = llvm::map_to_vector(inputs, [&](const TypeList &types) {
      return types[types.size() == 1 ? 0 : position];
    });
    variants[builder.getTupleType(signature)].push_back(position);
  }

  SymbolTable symbols(entry->getParentOp());
  for (auto [index, variant] : llvm::enumerate(variants)) {
    func::FuncOp function = entry;
    if (index != 0)
      symbols.insert(function = entry.clone());
    for (auto [argument, type] : llvm::enumerate(variant.first.getTypes()))
      setInput(function, argument, type);
    if (variants.size() > 1)
      function->setAttr(PdevDialect::replicasAttrName,
                        builder.getDenseI64ArrayAttr(variant.second));
  }
  return success();
}

static LogicalResult bindInputs(ModuleOp module, ArrayRef<std::string> texts,
                                bool replicate) {
  FailureOr<func::FuncOp> entry = getEntryFunction(module);
  if (failed(entry))
    return failure();
  size_t count = entry->getNumArguments() - getInitialValues(*entry).size();
  if (texts.size() != count)
    return entry->emitError("function '")
           << entry->getName() << "' takes " << count << " inputs, but got "
           << texts.size();

  SmallVector<TypeList> inputs;
  for (auto [argument, text] : llvm::zip(entry->getArguments(), texts)) {
    FailureOr<TypeList> types = parseTypes(argument, text);
    if (failed(types))
      return failure();
    inputs.push_back(*types);
  }
  if (replicate)
    return bindReplicas(*entry, inputs);

  for (auto [argument, types] : llvm::zip(entry->getArguments(), inputs)) {
    ParallelTensorType parallel = getParallelType(argument.getType());
    if (types.size() != 1 && (!parallel || parallel.isGlobal()))
      return emitError(argument.getLoc(), "argument ")
             << argument.getArgNumber() << " takes one input, but got "
             << types.size() << "; an input per device needs --replicate";
    setInput(*entry, argument.getArgNumber(), types);
  }
  return success();
}

namespace {
struct BindInputs : pdev::impl::BindInputsPassBase<BindInputs> {
  using Base::Base;

  void runOnOperation() override {
    if (!types.empty() && failed(bindInputs(getOperation(), types, replicate)))
      signalPassFailure();
  }
};
} // namespace
