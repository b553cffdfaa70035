//===- Execute.cpp - Calling a program ------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Core/ContextState.h"
#include "Hooks.h"
#include "Program.h"

#include <algorithm>
#include <chrono>

using namespace pd;
using namespace pd::pjrt;
using runtime::ParallelTensor;
using runtime::Tensor;

namespace {
/// One call. Its lists are by parameter, and then by component.
struct Execution {
  Status run(const runtime::Limits &limits);
  Result<std::vector<ParallelTensor>> takeArguments();

  std::shared_ptr<Program> program;
  std::vector<ContentsRef> inputs = {}, outputs = {};
};
} // namespace

/// A tensor that is to be written is copied, unless nothing else can see it.
Result<std::vector<ParallelTensor>> Execution::takeArguments() {
  const pdx::File &file = program->executable.getFile();
  std::vector<ParallelTensor> arguments;
  arguments.reserve(file.arguments.size());
  auto next = inputs.begin();
  for (const pdx::Parameter &parameter : file.arguments) {
    std::vector<Tensor> pieces;
    pieces.reserve(parameter.components.size());
    while (pieces.size() < parameter.components.size()) {
      ContentsRef contents = std::move(*next++);
      if (const Status &status = contents->completion->wait(); !status)
        return status.error();
      Tensor &piece = pieces.emplace_back(*contents->tensor);
      contents.reset();
      if (!parameter.isWritten() || piece.isSole())
        continue;
      Result<Tensor> copy = piece.copyTo(piece.getDevice());
      if (!copy)
        return copy.error();
      piece = std::move(*copy);
    }
    arguments.emplace_back(std::move(pieces));
  }
  return arguments;
}

Status Execution::run(const runtime::Limits &limits) {
  // About twenty times what it costs to wake another thread.
  constexpr std::chrono::microseconds quick(200);
  auto start = std::chrono::steady_clock::now();
  Result<std::vector<ParallelTensor>> arguments = takeArguments();
  if (!arguments)
    return arguments.error();
  const std::vector<int64_t> &aliases = program->traits.aliases;
  size_t count = program->source.devices.size();
  auto setOutput = [&](size_t index, const ParallelTensor &value) {
    for (size_t i = 0; i < count; ++i)
      outputs[index * count + i]->tensor = value.unpack()[i];
  };
  const runtime::Executable *chosen =
      program->traits.multiplies
          ? program->weights.choose(program->source,
                                    program->executable.getFile(), *arguments,
                                    limits)
          : nullptr;
  for (size_t index = 0; index < aliases.size(); ++index)
    if (aliases[index] >= 0)
      setOutput(index, (*arguments)[aliases[index]]);

  Result<runtime::Call> call =
      (chosen ? *chosen : program->executable).prepare(std::move(*arguments));
  if (Status status = call ? call->runInTurn(limits) : call.error(); !status) {
    for (const ContentsRef &output : outputs)
      output->tensor.reset();
    return status;
  }
  auto fresh = call->getResults().begin();
  for (size_t index = 0; index < aliases.size(); ++index)
    if (aliases[index] < 0)
      setOutput(index, *fresh++);
  program->isQuick.store(program->traits.isBounded &&
                             std::chrono::steady_clock::now() - start < quick,
                         std::memory_order_relaxed);
  return {};
}

/// Donated buffers are taken only once all are known to be fit.
static Status takeInputs(const abi::LoadedExecutable_Execute &args,
                         Execution &execution) {
  const Program &program = *execution.program;
  const Signature &signature = program.arguments;
  const std::vector<Device *> &devices = program.source.devices;
  if (args.num_args != signature.types.size() ||
      args.num_devices != devices.size() ||
      (args.execute_device && args.execute_device != devices.front()))
    return invalidArgument(strCat(
        "the program takes ", countOf(signature.types.size(), "argument"),
        " on ", strJoin(devices, ",", std::mem_fn(&Device::name))));
  execution.inputs.reserve(args.num_args * args.num_devices);
  for (size_t index = 0; index < args.num_args; ++index) {
    for (size_t partition : signature.partitions[index]) {
      Buffer &buffer = *args.argument_lists[partition][index];
      if (&buffer.memory.device != devices[partition] ||
          buffer.type != signature.types[index])
        return invalidArgument(strCat(
            "argument ", index, " must be ", signature.types[index].str(),
            " on ", devices[partition]->name, ", but is ", buffer.type.str(),
            " on ", buffer.memory.device.name));
      if (!execution.inputs.emplace_back(buffer.get()))
        return invalidArgument(
            strCat("argument ", index, ": ", getDeletedError().message));
    }
  }
  std::span kept(args.options->non_donatable_input_indices,
                 args.options->num_non_donatable_input_indices);
  for (int64_t donor : program.traits.aliases)
    if (donor >= 0 && std::ranges::count(kept, donor) == 0)
      for (size_t partition = 0; partition < devices.size(); ++partition)
        args.argument_lists[partition][donor]->take();
  return {};
}

static Status execute(abi::LoadedExecutable_Execute &args) {
  if (args.executable->isDeleted)
    return invalidArgument("the executable has been deleted");
  if (isInCallback())
    return unsupported("a callback cannot compute on a pdev device; use NumPy, "
                       "or JAX's cpu device");
  const std::shared_ptr<Program> &program = args.executable->program;
  Client &client = *program->source.client;
  if (client.context.getState().forkCount != runtime::getForkCount())
    return unsupported(
        "JAX cannot be used after a fork; start processes with 'spawn'");
  Execution execution{program};
  if (Status status = takeInputs(args, execution); !status)
    return status;

  auto completion = std::make_shared<Completion>();
  const Signature &results = program->results;
  std::vector<std::unique_ptr<Buffer>> buffers;
  buffers.reserve(results.types.size() * args.num_devices);
  execution.outputs.reserve(buffers.capacity());
  for (size_t index = 0; index < results.types.size(); ++index)
    for (size_t partition : results.partitions[index])
      buffers.push_back(std::make_unique<Buffer>(
          program->source.devices[partition]->getMemory(results.kinds[index]),
          results.types[index],
          execution.outputs.emplace_back(
              std::make_shared<Contents>(Contents{completion, {}}))));

  if (program->isQuick && client.isIdle())
    completion->finish(client.context.getState().queue.run(
        {}, [&] { return execution.run({}); }));
  else if (Status status =
               client.submit(completion,
                             [execution = std::move(execution)](
                                 const runtime::Limits &limits) mutable {
                               return execution.run(limits);
                             });
           !status)
    return status;

  auto buffer = buffers.begin();
  for (size_t index = 0; index < results.types.size(); ++index)
    for (size_t partition : results.partitions[index])
      args.output_lists[partition][index] = buffer++->release();
  for (size_t i = 0; args.device_complete_events && i < args.num_devices; ++i)
    args.device_complete_events[i] = new Event{completion};
  return {};
}

void pjrt::addExecuteCalls(Table &table) {
  table.add<abi::LoadedExecutable_Execute>(
      [](auto &args) { return execute(args); });
}
