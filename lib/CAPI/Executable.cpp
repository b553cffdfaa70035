//===- Executable.cpp - Loading and calling -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Executable.h"

#include "Execution/CallQueue.h"
#include "ParallelDevice/Runtime/Execution/Trace.h"
#include "ParallelDevice/Runtime/IO/Distribution.h"

using namespace pd;
using namespace pd::capi;
using namespace pd::runtime;

struct pdev_future_t : Object {
  std::shared_ptr<AsyncCall> value;
};

std::vector<DeviceName> capi::getLeafNames(const Context &context,
                                           const pdev_device_t *given) {
  std::vector<DeviceName> names;
  if (!given)
    return names;
  const LogicalDevice &device = useDevice(given);
  if (device.context != &context.getState())
    reject(device.name.shortStr(), " belongs to another context");
  for (const DeviceRef &leaf : device.leaves)
    names.push_back(leaf->getName());
  return names;
}

template <typename Load>
static pdev_status_t *
giveExecutable(pdev_context_t *context, const pdev_device_t *device,
               pdev_executable_t **out, const Load &load) {
  return give(out, [&] {
    const Context &owner = use(context, "context").value;
    Executable executable = take(load(owner, getLeafNames(owner, device)));
    return new pdev_executable_t{
        {}, take(Function::create(owner, executable, unwrap(device)))};
  });
}

pdev_status_t *pdev_executable_load_file(pdev_context_t *context,
                                         const char *path,
                                         const pdev_device_t *device,
                                         pdev_executable_t **out) {
  return giveExecutable(
      context, device, out, [&](auto &owner, const auto &names) {
        return Executable::loadFile(owner, &use(path, "path"), names);
      });
}

pdev_status_t *pdev_executable_load(pdev_context_t *context, const void *bytes,
                                    size_t size, const pdev_device_t *device,
                                    pdev_executable_t **out) {
  return giveExecutable(
      context, device, out, [&](auto &owner, const auto &names) {
        std::span data = use(static_cast<const char *>(bytes), size, "bytes");
        return Executable::load(owner, take(pdx::read({data.data(), size})),
                                names);
      });
}

void pdev_executable_release(pdev_executable_t *executable) {
  release(executable);
}

static const pdx::File &getFile(const pdev_executable_t &executable) {
  return executable.value->getExecutable().getFile();
}

const char *pdev_executable_get_warnings(const pdev_executable_t *executable) {
  return executable ? executable->warnings.c_str() : "";
}

const char *pdev_executable_get_report(const pdev_executable_t *executable,
                                       const char *extension) {
  return executable && extension
             ? executable->reports.getForFile(extension).c_str()
             : "";
}

size_t pdev_executable_get_input_count(const pdev_executable_t *executable) {
  return executable ? executable->value->getExecutable().getInputCount() : 0;
}

size_t pdev_executable_get_argument_count(const pdev_executable_t *executable) {
  return executable ? getFile(*executable).arguments.size() : 0;
}

size_t pdev_executable_get_result_count(const pdev_executable_t *executable) {
  return executable ? getFile(*executable).results.size() : 0;
}

static pdev_parameter_t describe(std::span<const pdx::Parameter> parameters,
                                 std::string_view noun, size_t index) {
  if (index >= parameters.size())
    reject("there is no ", noun, ' ', index);
  const pdx::Parameter &parameter = parameters[index];
  std::vector<TensorSpec> types(parameter.components.size());
  for (size_t i = 0; i < types.size(); ++i)
    types[i] = getHostType(parameter, i);
  return {pdev_element_type_t(types[0].elementType),
          parameter.isVariable,
          parameter.globalType.has_value(),
          parameter.isWritten(),
          types.size(),
          getCommonShape(types)};
}

pdev_status_t *pdev_executable_get_argument(const pdev_executable_t *executable,
                                            size_t index,
                                            pdev_parameter_t *argument) {
  return guard([&] {
    use(argument, "argument") = describe(
        getFile(use(executable, "executable")).arguments, "argument", index);
  });
}

pdev_status_t *pdev_executable_get_result(const pdev_executable_t *executable,
                                          size_t index,
                                          pdev_parameter_t *result) {
  return guard([&] {
    use(result, "result") = describe(
        getFile(use(executable, "executable")).results, "result", index);
  });
}

pdev_status_t *
pdev_executable_share_argument(const pdev_executable_t *executable,
                               size_t index, pdev_tensor_t **out) {
  return giveTensor(out, [&]() -> Result<Handle> {
    std::span held = use(executable, "executable").value->getHeld();
    size_t first = pdev_executable_get_input_count(executable);
    if (index < first || index - first >= held.size())
      reject("the executable holds no value for argument ", index);
    return held[index - first];
  });
}

pdev_status_t *
pdev_executable_place_argument(const pdev_executable_t *executable,
                               size_t index, const pdev_tensor_t *value,
                               pdev_tensor_t **out) {
  return giveTensor(out, [&] {
    return use(executable, "executable")
        .value->place(index, use(value, "value").value);
  });
}

pdev_status_t *pdev_executable_place_tensor(const pdev_executable_t *executable,
                                            size_t index,
                                            const pdev_tensor_t *value,
                                            pdev_tensor_t **out) {
  return giveTensor(out, [&] {
    return use(executable, "executable")
        .value->placeTensor(index, use(value, "value").value);
  });
}

pdev_status_t *
pdev_executable_describe_layout(const pdev_executable_t *executable,
                                size_t index, char **out) {
  return give(out, [&] {
    return copyString(
        take(use(executable, "executable").value->describeLayout(index)));
  });
}

/// Clears the results, and checks their number.
static const Function &beginCall(const pdev_executable_t *executable,
                                 pdev_tensor_t **results, size_t count) {
  std::ranges::fill(use(results, count, "the output"), nullptr);
  const pdx::File &file = getFile(use(executable, "executable"));
  if (count != file.results.size())
    reject(quote(file.functionName), " gives ",
           countOf(file.results.size(), "result"),
           ", and the output has room for ", count);
  return *executable->value;
}

pdev_status_t *pdev_execute(const pdev_executable_t *executable,
                            pdev_tensor_t *const *arguments,
                            size_t argumentCount, const pdev_limits_t *limits,
                            pdev_tensor_t **results, size_t resultCount) {
  return guard([&] {
    const Function &function = beginCall(executable, results, resultCount);
    giveTensors(take(function.call(useTensors(arguments, argumentCount),
                                   useLimits(limits))),
                {results, resultCount});
  });
}

pdev_status_t *pdev_execute_traced(const pdev_executable_t *executable,
                                   pdev_tensor_t *const *arguments,
                                   size_t argumentCount,
                                   const pdev_limits_t *limits,
                                   pdev_tensor_t **results, size_t resultCount,
                                   char **outTrace) {
  return guard([&] {
    use(outTrace, "out_trace") = nullptr;
    const Function &function = beginCall(executable, results, resultCount);
    Trace trace;
    Result<std::vector<Handle>> given = function.call(
        useTensors(arguments, argumentCount), useLimits(limits), &trace);
    // The call has taken effect, so it must not fail for want of its trace.
    pdev_status_release(guard([&] { *outTrace = copyString(trace.toJson()); }));
    giveTensors(take(std::move(given)), {results, resultCount});
  });
}

pdev_status_t *pdev_execute_async(const pdev_executable_t *executable,
                                  pdev_tensor_t *const *arguments,
                                  size_t argumentCount,
                                  const pdev_limits_t *limits,
                                  pdev_tensor_t **results, size_t resultCount,
                                  pdev_future_t **outFuture) {
  return guard([&] {
    if (outFuture)
      *outFuture = nullptr;
    const Function &function = beginCall(executable, results, resultCount);
    auto future = std::make_unique<pdev_future_t>();
    Function::Pending pending = take(function.submit(
        useTensors(arguments, argumentCount), useLimits(limits)));
    giveTensors(std::move(pending.results), {results, resultCount});
    future->value = std::move(pending.call);
    if (outFuture)
      *outFuture = future.release();
  });
}

pdev_status_t *pdev_future_wait(pdev_future_t *future,
                                const pdev_limits_t *limits) {
  return guard(
      [&] { check(use(future, "future").value->wait(useLimits(limits))); });
}

bool pdev_future_is_done(pdev_future_t *future) {
  bool isDone = true;
  pdev_status_release(
      guard([&] { isDone = use(future, "future").value->isDone(); }));
  return isDone;
}

void pdev_future_cancel(pdev_future_t *future) {
  pdev_status_release(guard([&] { use(future, "future").value->cancel(); }));
}

void pdev_future_release(pdev_future_t *future) { release(future); }
