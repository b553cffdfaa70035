//===- Function.cpp - An executable that takes handles --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Runtime/Eager/Function.h"

#include "Core/ContextState.h"
#include "Core/OutOfMemory.h"
#include "ParallelDevice/Runtime/Cluster/Transfers.h"
#include "ParallelDevice/Runtime/IO/Distribution.h"
#include "ParallelDevice/Support/Strings.h"

#include <algorithm>

using namespace pd;
using namespace pd::runtime;

Result<Function::Placement>
Function::findPlacement(const pdx::Parameter &parameter,
                        const LogicalDevice *device) const {
  Placement placement{device, nullptr};
  if (parameter.globalType)
    placement.layout = std::make_shared<pdx::Parameter>(
        pdx::Parameter{parameter.distribution, false, parameter.globalType,
                       parameter.components, parameter.location});
  std::vector<DeviceRef> leaves = executable.getDevices(parameter);
  if (device && device->leaves == leaves)
    return placement;

  std::vector<const LogicalDevice *> components;
  for (const DeviceRef &leaf : leaves) {
    Result<const LogicalDevice *> found = context.findDevice(leaf->getName());
    if (!found)
      return found.error();
    components.push_back(*found);
  }
  Result<const LogicalDevice *> found =
      parameter.distribution == pdx::Distribution::Single
          ? components.front()
          : context.getCompositeDevice(components);
  if (!found)
    return found.error();
  placement.device = *found;
  return placement;
}

Result<std::shared_ptr<const Function>>
Function::create(const Context &context, Executable executable,
                 const LogicalDevice *device) {
  std::shared_ptr<Function> function(
      new Function(context, std::move(executable)));
  const pdx::File &file = function->executable.getFile();
  for (auto [parameters, placements] :
       {std::pair(&file.arguments, &function->argumentPlacements),
        std::pair(&file.results, &function->resultPlacements)}) {
    for (const pdx::Parameter &parameter : *parameters) {
      Result<Placement> placement = function->findPlacement(parameter, device);
      if (!placement)
        return placement.error();
      placements->push_back(std::move(*placement));
    }
  }
  for (size_t i = function->executable.getInputCount();
       i < file.arguments.size(); ++i) {
    Result<ParallelTensor> value = distribute(
        function->executable, i, {&*file.arguments[i].initialValue, 1});
    if (!value)
      return value.error();
    const Placement &placement = function->argumentPlacements[i];
    const pdx::Parameter &parameter = file.arguments[i];
    Result<Handle> held = Handle(*placement.device, std::move(*value).take(),
                                 placement.layout, parameter.isWritten());
    if (parameter.isVariable && !parameter.isWritten())
      held = held->createVariable();
    if (!held)
      return held.error();
    function->held.push_back(std::move(*held));
  }
  return std::shared_ptr<const Function>(std::move(function));
}

bool Function::isInPlace(size_t argument, const Handle &value) const {
  const Placement &placement = argumentPlacements[argument];
  if (value.device->leaves != placement.device->leaves)
    return false;
  if (value.layout == placement.layout || placement.device->leaves.size() == 1)
    return true;
  return value.layout && placement.layout &&
         value.layout->globalType == placement.layout->globalType &&
         std::ranges::equal(value.layout->components,
                            placement.layout->components,
                            [](const auto &a, const auto &b) {
                              return a.offsets == b.offsets && a.type == b.type;
                            });
}

/// If `value` is a variable, the caller has the turn.
Result<std::vector<Tensor>> Function::moveArgument(size_t argument,
                                                   const Handle &value) const {
  Result<std::span<const Tensor>> pieces = value.getPieces();
  if (!pieces)
    return pieces.error();
  if (isInPlace(argument, value))
    return std::vector(pieces->begin(), pieces->end());

  const pdx::Parameter &parameter = executable.getFile().arguments[argument];
  const std::vector<DeviceRef> &devices =
      argumentPlacements[argument].device->leaves;
  auto getName = [](const DeviceRef &leaf) {
    return leaf->getName().shortStr();
  };
  if (!value.layout && pieces->size() > 1)
    return Error{ErrorCode::InvalidArgument,
                 strCat("argument ", argument, " has a value on each of ",
                        strJoin(value.device->leaves, ",", getName),
                        ", but must be ",
                        parameter.distribution == pdx::Distribution::PerDevice
                            ? strCat("on ", strJoin(devices, ",", getName),
                                     "; copy it there")
                            : "one tensor; unpack it first"),
                 parameter.location};

  if (value.layout || parameter.globalType) {
    Result<std::vector<Tensor>> here = gather(*pieces, value.layout.get());
    if (!here)
      return here.error();
    Result<HostView> whole =
        value.layout ? assemble(*value.layout, *here) : here->front().view();
    Result<ParallelTensor> cut =
        whole ? distribute(parameter, argument, devices, {&*whole, 1})
              : whole.error();
    if (!cut)
      return cut.error();
    std::vector<Tensor> placed = std::move(*cut).take();
    // What is still the given tensor keeps its version.
    for (Tensor &piece : placed)
      if (const Tensor &given = here->front();
          piece.getData() == given.getData() &&
          piece.getType() == given.getType())
        piece = given.shareWith(piece.getDevice()).value_or(piece);
    return placed;
  }
  std::vector<Tensor> moved;
  for (const DeviceRef &device : devices) {
    Result<Tensor> piece = pieces->front().shareOrCopy(device);
    if (!piece)
      return piece.error();
    moved.push_back(std::move(*piece));
  }
  return moved;
}

Status Function::checkIndex(size_t argument) const {
  if (argument < argumentPlacements.size())
    return {};
  return invalidArgument(strCat(quote(executable.getFile().functionName),
                                " has no argument ", argument));
}

Result<Handle> Function::placeTensor(size_t argument,
                                     const Handle &value) const {
  if (Status status = checkIndex(argument); !status)
    return status.error();
  if (Status status = value.checkContext(context); !status)
    return status.error();
  Result<Handle> source = value.read();
  Result<std::vector<Tensor>> pieces =
      source ? moveArgument(argument, *source) : source.error();
  if (!pieces)
    return pieces.error();
  if (Status status = executable.checkArgument(argument, *pieces); !status)
    return status.error();
  const Placement &placement = argumentPlacements[argument];
  return Handle(*placement.device, std::move(*pieces), placement.layout);
}

Result<Handle> Function::place(size_t argument, const Handle &value) const {
  if (Status status = checkIndex(argument); !status)
    return status.error();
  bool isVariable = executable.getFile().arguments[argument].isVariable;
  if (isVariable && value.variable && isInPlace(argument, value)) {
    if (Status status = executable.checkArgument(argument, *value.pieces);
        !status)
      return status.error();
    return value;
  }
  Result<Handle> placed = placeTensor(argument, value);
  return placed && isVariable ? placed->createVariable() : placed;
}

Result<std::string> Function::describeLayout(size_t argument) const {
  if (Status status = checkIndex(argument); !status)
    return status.error();
  const pdx::File &file = executable.getFile();
  const pdx::Parameter &parameter = file.arguments[argument];
  return strJoin(parameter.components, ", ", [&](const pdx::Component &piece) {
    return strCat(piece.type.str(), " on ",
                  file.devices[piece.device].name.shortStr(),
                  parameter.globalType
                      ? strCat(" at [", strJoin(piece.offsets, ", "), ']')
                      : "");
  });
}

Result<std::vector<Handle>>
Function::announceResults(std::span<const Handle> arguments) const {
  const pdx::File &file = executable.getFile();
  size_t inputCount = file.arguments.size() - held.size();
  if (arguments.size() != inputCount &&
      arguments.size() != file.arguments.size())
    return invalidArgument(strCat(quote(file.functionName), " takes ",
                                  countOf(inputCount, "argument"), ", but got ",
                                  arguments.size()));
  const LogicalDevice *parallel = nullptr;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Handle &value = arguments[i];
    if (Status status = value.checkContext(context); !status)
      return status.error();
    if (file.arguments[i].isWritten() &&
        !(value.variable && isInPlace(i, value)))
      return Error{
          ErrorCode::InvalidArgument,
          strCat("argument ", i,
                 " is updated in place, so it must be a "
                 "variable that is laid out on the function's devices; "
                 "place it first"),
          file.arguments[i].location};
    if (!parallel && value.device->isParallel())
      parallel = value.device;
  }

  std::vector<Handle> results;
  results.reserve(file.results.size());
  for (const Placement &placement : resultPlacements) {
    // A function that knows no parallel device stays on that of its arguments.
    bool follows = parallel && placement.device->isParallel() &&
                   !placement.device->isCustom &&
                   parallel->leaves == placement.device->leaves;
    results.push_back(
        Handle(follows ? *parallel : *placement.device,
               file.results[results.size()].components[0].type.elementType,
               placement.layout));
  }
  return results;
}

Result<Call> Function::prepare(std::span<const Handle> arguments) const {
  size_t count = argumentPlacements.size();
  auto get = [&](size_t i) -> const Handle & {
    return i < arguments.size() ? arguments[i] : held[i - arguments.size()];
  };
  const pdx::File &file = executable.getFile();
  for (size_t i = 0; i < count; ++i)
    if (file.arguments[i].isWritten())
      if (Status status = get(i).unshare(); !status)
        return status.error();

  std::vector<ParallelTensor> moved;
  moved.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    Result<std::vector<Tensor>> pieces = moveArgument(i, get(i));
    if (!pieces)
      return pieces.error();
    moved.emplace_back(std::move(*pieces));
  }
  return executable.prepare(std::move(moved));
}

Status Function::runInTurn(std::span<const Handle> arguments,
                           std::span<const Handle> results,
                           const Limits &limits, Trace *trace) const {
  Result<Call> call = catchOutOfMemory([&] { return prepare(arguments); });
  if (!call)
    return executable.skipCallInTurn(call.error());
  if (Status status = call->runInTurn(limits, trace); !status)
    return status;
  auto result = results.begin();
  for (ParallelTensor &value : std::move(*call).takeResults())
    *(result++)->pieces = std::move(value).take();
  return {};
}

Result<std::vector<Handle>> Function::call(std::span<const Handle> arguments,
                                           const Limits &limits,
                                           Trace *trace) const {
  Result<std::vector<Handle>> results = announceResults(arguments);
  if (!results)
    return results;
  if (Status status = context.getState().queue.run(
          executable.spansTasks() ? Limits() : limits,
          [&] { return runInTurn(arguments, *results, limits, trace); });
      !status)
    return status.error();
  return results;
}

Result<Function::Pending> Function::submit(std::span<const Handle> arguments,
                                           const Limits &limits) const {
  Result<std::vector<Handle>> results = announceResults(arguments);
  if (!results)
    return results.error();
  Result<std::shared_ptr<AsyncCall>> call = context.getState().queue.submit(
      limits,
      [self = shared_from_this(),
       arguments = std::vector(arguments.begin(), arguments.end()),
       results = *results](const Limits &limits) {
        return self->runInTurn(arguments, results, limits);
      },
      /*mustRun=*/executable.spansTasks());
  if (!call)
    return call.error();
  for (Handle &result : *results)
    result.producer = *call;
  return Pending{std::move(*call), std::move(*results)};
}
