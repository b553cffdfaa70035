//===- Call.cpp - The buffers of a call -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Core/OutOfMemory.h"
#include "Execution/ExecutableState.h"
#include "ParallelDevice/Runtime/Execution/Executable.h"
#include "ParallelDevice/Support/Strings.h"

#include <algorithm>

using namespace pd;
using namespace pd::runtime;

Call::Call(Call &&) noexcept = default;
Call &Call::operator=(Call &&) noexcept = default;
Call::~Call() = default;

Call::Call(std::shared_ptr<ExecutableState> executable,
           std::vector<ParallelTensor> given)
    : executable(std::move(executable)), arguments(std::move(given)) {
  const pdx::File &file = this->executable->file;
  frames.resize(file.devices.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    auto tensor = arguments[i].unpack().begin();
    for (const pdx::Component &component : file.arguments[i].components) {
      Frame &frame = frames[component.device];
      frame.arguments.reserve(arguments.size());
      frame.arguments.push_back(
          describeBuffer(*tensor, tensor->getType().shape));
      if (!file.programs[*file.devices[component.device].program]
               .preparations.empty())
        frame.tensors.push_back(&*tensor);
      ++tensor;
    }
  }
}

Status Call::allocateResults() {
  for (const pdx::Parameter &parameter : executable->file.results) {
    ParallelTensor result;
    result.components.reserve(parameter.components.size());
    for (const pdx::Component &component : parameter.components) {
      // An empty tensor holds the place of a dynamic one until the first run.
      TensorSpec type = component.type;
      hasDynamicResults |= !type.isStatic();
      std::ranges::replace(type.shape, dynamicSize, 0);
      Result<Tensor> tensor = Tensor::allocate(
          executable->devices[component.device], std::move(type));
      if (!tensor)
        return tensor.error();
      Frame &frame = frames[component.device];
      // Programs write the `dims` of dynamic results alone. The others point
      // at shapes that an earlier call has usually left in the caches.
      frame.results.push_back(describeBuffer(
          *tensor, component.type.isStatic()
                       ? component.type.shape
                       : frame.shapes.emplace_back(tensor->getType().shape)));
      result.components.push_back(std::move(*tensor));
    }
    results.push_back(std::move(result));
  }
  return {};
}

Status Call::adoptDynamicResults() {
  std::vector<size_t> positions(frames.size());
  for (size_t i = 0; i < results.size(); ++i) {
    const pdx::Parameter &parameter = executable->file.results[i];
    for (size_t j = 0; j < parameter.components.size(); ++j) {
      const pdx::Component &component = parameter.components[j];
      const pdev_buffer_t &buffer =
          frames[component.device].results[positions[component.device]++];
      if (component.type.isStatic())
        continue;

      TensorSpec type = component.type;
      std::copy_n(buffer.dims, type.shape.size(), type.shape.begin());
      Result<size_t> size = type.getByteSize();
      std::optional<size_t> capacity;
      if (executable->devices[component.device]->isRemote())
        capacity = 0;
      else if (size && component.type.accepts(type))
        capacity = executable->runner->getAllocations(component.device)
                       .release(buffer.data, *size);
      if (!capacity)
        return Error{ErrorCode::FailedCheck,
                     strCat("the program returned no allocation that fits "
                            "result ",
                            i, " of type tensor<", component.type.str(), ">"),
                     parameter.location};
      results[i].components[j] =
          Tensor::adopt(executable->devices[component.device], std::move(type),
                        buffer.data, *capacity);
    }
  }
  return {};
}

Status Call::run(const CallOptions &options) {
  Limits limits;
  if (options.timeout)
    limits.deadline.emplace(*options.timeout);
  return executable->context->queue.run(
      executable->devices.front()->getCluster() ? Limits() : limits,
      [&] { return runInTurn(limits, options.trace); });
}

Status Call::runInTurn(const Limits &limits, Trace *trace) {
  ContextState &context = *executable->context;
  Runner &runner = *executable->runner;
  // So a context holds the buffers of one executable, however many are loaded.
  if (context.lastCalled.owner_before(executable) ||
      executable.owner_before(context.lastCalled))
    if (std::shared_ptr last =
            std::exchange(context.lastCalled, executable).lock())
      last->runner->dropBuffers();
  Status status = catchOutOfMemory([&] {
    Status status =
        runner.run(frames, context.threads, context.watchdog, limits, trace);
    return status && hasDynamicResults ? adoptDynamicResults() : status;
  });
  runner.freeAllocations();
  for (size_t i = 0; i < arguments.size(); ++i)
    if (executable->file.arguments[i].isWritten())
      std::ranges::for_each(arguments[i].unpack(), &Tensor::renewVersion);
  for (const ParallelTensor &result : results)
    std::ranges::for_each(result.unpack(), &Tensor::renewVersion);
  return status;
}
