//===- OpRunner.cpp - Compiles and runs single ops ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Runtime/Compile/Compiler.h"
#include "ParallelDevice/Runtime/Eager/Op.h"
#include "ParallelDevice/Support/Strings.h"

#include <algorithm>

using namespace pd;
using namespace pd::runtime;

/// Enough for the paddings of a tensor of the highest rank.
static constexpr size_t maxConstantBytes = 2 * maxRank * sizeof(int64_t);

Result<OpRunner::Program> OpRunner::getProgram(SingleOp op,
                                               const LogicalDevice &device,
                                               std::span<const Handle> inputs,
                                               const Limits &limits,
                                               std::set<size_t> &wanted) {
  Key key{std::move(op), device.fullName};
  for (const Handle &input : inputs) {
    Result<std::vector<TensorSpec>> types = input.getTypes(limits);
    if (!types)
      return types.error();
    key.inputTypes.push_back(std::move(*types));
  }
  {
    std::lock_guard lock(mutex);
    if (auto known = functions.find(key); known != functions.end()) {
      known->second.lastUse = ++useCount;
      return known->second.program;
    }
  }

  std::string source = key.op.encode();
  CompileRequest request{.path = "-",
                         .source = source,
                         .inputTypes = key.inputTypes,
                         .isSingleOp = true,
                         .limits = limits};
  request.plan.replicate = device.isParallel();
  for (const DeviceRef &leaf : device.leaves)
    request.plan.devices.push_back(leaf->getName());
  Result<Compilation> compiled = compile(context, request);
  if (!compiled)
    return compiled.error();
  if (!compiled->file) {
    for (size_t operand : compiled->reply.constantOperands)
      if (operand < inputs.size())
        wanted.insert(operand);
    return compiled->getError();
  }
  Result<Executable> executable =
      Executable::load(context, std::move(*compiled->file));
  Result<std::shared_ptr<const Function>> function =
      executable ? Function::create(context, *executable, &device)
                 : executable.error();
  if (!function)
    return function.error();

  Program evicted, loaded{*function};
  std::lock_guard lock(mutex);
  if (functions.size() >= maxFunctions) {
    auto oldest = std::ranges::min_element(
        functions, {}, [](const auto &entry) { return entry.second.lastUse; });
    evicted = std::move(oldest->second.program);
    functions.erase(oldest);
  }
  if (std::span held = (*function)->getHeld(); !held.empty())
    loaded.counters =
        counters.try_emplace(key, held.begin(), held.end()).first->second;
  return functions.try_emplace(key, Entry{loaded, ++useCount})
      .first->second.program;
}

static bool canBeConstant(const Handle &input) {
  Result<std::vector<TensorSpec>> types = input.getTypes();
  return !input.isVariable() && input.getElementType() != ElementType::Bool &&
         types && std::ranges::all_of(*types, [](const TensorSpec &type) {
           return *type.getByteSize() <= maxConstantBytes;
         });
}

/// Nothing if the components differ.
static Result<std::optional<HostTensor>> readConstant(const Handle &input) {
  std::span<const Tensor> pieces = *input.getPieces();
  std::optional<HostTensor> constant;
  for (const Tensor &piece : input.getLayout() ? pieces.first(1) : pieces) {
    Result<HostView> value = input.getLayout() ? input.view() : piece.view();
    if (!value)
      return value.error();
    HostTensor own{value->type, std::string(value->bytes)};
    if (constant && own != *constant)
      return std::optional<HostTensor>();
    constant = std::move(own);
  }
  return constant;
}

/// No op that needs a constant talks to other devices, so the components can
/// run one after another.
Result<std::vector<Handle>>
OpRunner::executeOnEach(const Op &op, const LogicalDevice &device,
                        std::span<const Handle> inputs, const Limits &limits) {
  std::vector<std::vector<Handle>> parts(device.components.size()), results;
  for (const Handle &input : inputs) {
    Result<Handle> moved = &input.getDevice() == &device && !input.getLayout()
                               ? input
                               : input.moveTo(device, Handle::Storage::Shared);
    Result<std::vector<Handle>> unpacked =
        moved ? moved->unpack() : moved.error();
    if (!unpacked)
      return unpacked;
    for (size_t i = 0; i < parts.size(); ++i)
      parts[i].push_back((*unpacked)[i]);
  }
  for (size_t i = 0; i < parts.size(); ++i) {
    Result<std::vector<Handle>> own =
        execute(op, device.components[i], parts[i], limits);
    if (!own)
      return own;
    results.resize(own->size());
    for (size_t j = 0; j < own->size(); ++j)
      results[j].push_back((*own)[j]);
  }
  std::vector<Handle> packed;
  for (const std::vector<Handle> &values : results) {
    Result<Handle> result = Handle::pack(device, values);
    if (!result)
      return result.error();
    packed.push_back(std::move(*result));
  }
  return packed;
}

/// A variable's device, else the first parallel one, else the first input's.
static Result<const LogicalDevice *>
chooseDevice(const Context &context, std::span<const Handle> inputs) {
  auto leader = std::ranges::max_element(inputs, {}, [](const Handle &input) {
    return std::tuple(!input.getLayout(), input.isVariable(),
                      input.getDevice().isParallel());
  });
  if (leader == inputs.end())
    return context.findDevice({});
  const LogicalDevice &device = leader->getDevice();
  return leader->getLayout() ? context.findDevice(device.leaves[0]->getName())
                             : &device;
}

Result<std::vector<Handle>> OpRunner::execute(const Op &op,
                                              const LogicalDevice *device,
                                              std::span<const Handle> inputs,
                                              const Limits &limits) {
  Result<const LogicalDevice *> chosen =
      device ? device : chooseDevice(context, inputs);
  if (!chosen)
    return chosen.error();
  device = *chosen;
  if (device->context != &context.getState())
    return invalidArgument(
        strCat(device->name.shortStr(), " belongs to another context"));
  for (const Handle &input : inputs) {
    if (Status status = input.checkContext(context); !status)
      return status.error();
    if (Result<std::span<const Tensor>> ready = input.getPieces(limits); !ready)
      return ready.error();
    if (!input.getLayout() && input.getDevice().leaves.size() > 1 &&
        input.getDevice().leaves != device->leaves)
      return invalidArgument(
          strCat(op.description.name, " on ", device->name.shortStr(),
                 " cannot take a tensor of ", input.getDevice().name.shortStr(),
                 "; unpack it, or copy it there"));
  }

  std::pair key(op.description.name, inputs.size());
  std::unique_lock lock(mutex);
  std::set<size_t> wanted = constantInputs[key];
  lock.unlock();
  while (true) {
    SingleOp description = op.description;
    for (const Handle &input : inputs)
      description.inputs.push_back(
          {input.getElementType(), input.isVariable()});
    for (size_t index : wanted) {
      if (!canBeConstant(inputs[index]))
        continue;
      Result<std::optional<HostTensor>> value = readConstant(inputs[index]);
      if (!value)
        return value.error();
      if (!*value)
        return executeOnEach(op, *device, inputs, limits);
      description.inputs[index].value = std::move(*value);
    }
    size_t before = wanted.size();
    Result<Program> program =
        getProgram(std::move(description), *device, inputs, limits, wanted);
    if (program) {
      lock.lock();
      constantInputs[key].merge(wanted);
      lock.unlock();
      std::vector arguments(inputs.begin(), inputs.end());
      std::ranges::copy(program->counters, std::back_inserter(arguments));
      return program->function->call(arguments, limits);
    }
    if (wanted.size() == before)
      return program.error();
  }
}
