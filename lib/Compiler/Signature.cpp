//===- Signature.cpp - What a .pdx file says about its function -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Signature.h"

#include "ParallelDevice/Codegen/Arena.h"
#include "ParallelDevice/Codegen/Constants.h"
#include "ParallelDevice/Dialect/Mesh.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace pd::pdx;

/// `locals` are the components, as the programs on `devices` see them.
static FailureOr<Parameter> describeParameter(ExecutableOp executable,
                                              Type type,
                                              ArrayRef<int64_t> devices,
                                              ArrayRef<Value> locals) {
  Location loc = locals.front().getLoc();
  ParallelTensorType parallel = getParallelType(type);
  // The programs have dropped the signedness.
  Type element = parallel ? parallel.getElementType()
                          : getElementTypeOrSelf(getValueType(type));
  Parameter parameter;
  parameter.isVariable = isa<VariableType>(type);
  parameter.location = formatLocation(loc);
  if (parallel)
    parameter.distribution =
        parallel.isGlobal() ? Distribution::Global : Distribution::PerDevice;

  for (auto [position, device, value] : llvm::enumerate(devices, locals)) {
    TensorType local =
        cast<TensorType>(getValueType(value.getType())).clone(element);
    std::optional<pd::TensorSpec> spec = getTensorSpec(local);
    if (!spec || (parameter.isVariable && !spec->isStatic()))
      return emitError(loc, "the ")
             << (spec ? "shape of this variable" : "rank of this value")
             << " is unknown; give each argument an input or an input type";
    Component &component = parameter.components.emplace_back(
        Component{static_cast<uint32_t>(device), *spec, {}});
    if (parameter.distribution != Distribution::Global)
      continue;
    if (!parallel.getGlobalType().hasRank())
      parallel = parallel.withGlobalType(local);
    parameter.globalType = getTensorSpec(parallel.getGlobalType());
    for (pd::Interval piece :
         getPieces(parallel, getMesh(executable, parallel.getMesh()), position))
      component.offsets.push_back(piece.offset);
  }
  return parameter;
}

static FailureOr<std::vector<Parameter>>
describeParameters(ExecutableOp executable, TypeRange types,
                   ArrayAttr deviceLists,
                   MutableArrayRef<ValueRange> remaining) {
  std::vector<Parameter> parameters;
  for (auto [type, list] :
       llvm::zip_equal(types, deviceLists.getAsRange<DenseI64ArrayAttr>())) {
    SmallVector<Value> locals;
    for (int64_t device : list.asArrayRef()) {
      locals.push_back(remaining[device].front());
      remaining[device] = remaining[device].drop_front();
    }
    FailureOr<Parameter> parameter =
        describeParameter(executable, type, list, locals);
    if (failed(parameter))
      return failure();
    parameters.push_back(std::move(*parameter));
  }
  return parameters;
}

static LogicalResult setInitialValue(Parameter &parameter,
                                     Attribute attribute) {
  auto value = dyn_cast<DenseIntOrFPElementsAttr>(attribute);
  std::optional<pd::TensorSpec> type =
      value ? getTensorSpec(value.getType()) : std::nullopt;
  if (!type || !type->getByteSize())
    return failure();
  std::string bytes;
  if (failed(appendElements(value, bytes)))
    return failure();
  parameter.initialValue = {*type, std::move(bytes)};
  return success();
}

FailureOr<File> pdev::describeExecutable(ModuleOp module) {
  ExecutableOp executable = *module.getOps<ExecutableOp>().begin();
  File file;
  file.functionName = executable.getFunctionName();
  SymbolTable symbols(module);
  DenseMap<Attribute, uint32_t> programIndices;
  SmallVector<ValueRange> argumentValues, resultValues;
  for (auto [name, entry] :
       llvm::zip_equal(executable.getDevices().getAsRange<StringAttr>(),
                       executable.getPrograms())) {
    Device &device = file.devices.emplace_back();
    device.name = parseDeviceName(name).completed();
    argumentValues.emplace_back();
    resultValues.emplace_back();
    auto symbol = dyn_cast<FlatSymbolRefAttr>(entry);
    if (!symbol)
      continue;
    auto [index, isNew] =
        programIndices.try_emplace(symbol, file.programs.size());
    if (isNew)
      file.programs.push_back({0, symbol.getValue().str(), 0});
    device.program = index->second;
    Block &body = symbols.lookup<func::FuncOp>(symbol.getAttr()).front();
    argumentValues.back() = body.getArguments();
    resultValues.back() = body.getTerminator()->getOperands();
  }

  FunctionType signature = executable.getSignature();
  auto arguments =
      describeParameters(executable, signature.getInputs(),
                         executable.getArgumentDevices(), argumentValues);
  if (failed(arguments))
    return failure();
  auto results =
      describeParameters(executable, signature.getResults(),
                         executable.getResultDevices(), resultValues);
  if (failed(results))
    return failure();
  file.arguments = std::move(*arguments);
  if (ArrayAttr values = executable.getInitialValuesAttr())
    for (auto [argument, value] :
         llvm::zip(llvm::reverse(file.arguments), llvm::reverse(values)))
      if (failed(setInitialValue(argument, value)))
        return executable.emitError("an initial value has an unsupported type");
  file.results = std::move(*results);
  return file;
}

LogicalResult pdev::markWeights(ModuleOp module, const File &file,
                                ArrayRef<uint32_t> weights) {
  for (uint32_t index : weights)
    if (index >= file.arguments.size())
      return emitError(UnknownLoc::get(module.getContext()),
                       "--weights names argument ")
             << index << ", but the function has " << file.arguments.size();
  DenseSet<uint32_t> named(llvm::from_range, weights);
  SymbolTable symbols(module);
  SmallVector<unsigned> positions(file.devices.size());
  for (auto [index, argument] : llvm::enumerate(file.arguments)) {
    for (const Component &component : argument.components) {
      unsigned position = positions[component.device]++;
      // A variable is one if the program turns out not to write it.
      if (!argument.isVariable && named.contains(index))
        symbols
            .lookup<func::FuncOp>(
                file.programs[*file.devices[component.device].program].symbol)
            .setArgAttr(position, exec::ExecDialect::weightAttrName,
                        UnitAttr::get(module.getContext()));
    }
  }
  return success();
}

std::vector<Preparation> pdev::describePreparations(Operation *program) {
  std::vector<Preparation> preparations;
  auto all = program->getAttrOfType<ArrayAttr>(
      exec::ExecDialect::preparationsAttrName);
  for (Attribute entry : all ? all.getValue() : ArrayRef<Attribute>()) {
    auto fields = cast<DictionaryAttr>(entry);
    Preparation &preparation = preparations.emplace_back();
    preparation.symbol = fields.getAs<FlatSymbolRefAttr>("function").getValue();
    llvm::append_range(
        preparation.arguments,
        fields.getAs<DenseI64ArrayAttr>("arguments").asArrayRef());
    for (Type type :
         fields.getAs<ArrayAttr>("results").getAsValueRange<TypeAttr>())
      preparation.results.push_back(*getTensorSpec(type));
    preparation.key = fields.getAs<StringAttr>("key").str();
  }
  return preparations;
}

void pdev::describeMemory(ArrayRef<Operation *> programs, File &file) {
  SymbolTableCollection symbols;
  // By program, and by the position of an argument in it.
  DenseMap<std::pair<uint32_t, int64_t>, Update> updates;
  for (auto [index, program] : llvm::enumerate(programs)) {
    file.programs[index].arenaBytes = getArenaBytes(program);
    for (Preparation &preparation : file.programs[index].preparations)
      preparation.arenaBytes =
          getArenaBytes(symbols.getSymbolTable(program->getParentOp())
                            .lookup(preparation.symbol));
    for (auto [name, update] :
         {std::pair(exec::ExecDialect::writtenAttrName, Update::BeforeCommit),
          {exec::ExecDialect::deferredAttrName, Update::AfterCommit}})
      if (auto list = program->getAttrOfType<DenseI64ArrayAttr>(name))
        for (int64_t position : list.asArrayRef())
          updates[{index, position}] = update;
  }
  SmallVector<int64_t> positions(file.devices.size());
  for (Parameter &argument : file.arguments) {
    Update earliest = Update::Never;
    for (const Component &component : argument.components)
      earliest = std::min(
          earliest, updates.lookup_or({*file.devices[component.device].program,
                                       positions[component.device]++},
                                      Update::Never));
    if (argument.isVariable)
      argument.update = earliest;
  }
}
