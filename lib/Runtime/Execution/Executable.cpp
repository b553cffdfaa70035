//===- Executable.cpp - Loading, and checking arguments -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Runtime/Execution/Executable.h"

#include "Core/OutOfMemory.h"
#include "Execution/ExecutableState.h"
#include "ParallelDevice/Runtime/Cluster/Cluster.h"
#include "ParallelDevice/Support/Files.h"
#include "ParallelDevice/Support/Hash.h"
#include "ParallelDevice/Support/Strings.h"

#include <algorithm>
#include <unordered_map>

using namespace pd;
using namespace pd::runtime;

Executable::Executable(std::shared_ptr<ExecutableState> shared)
    : shared(std::move(shared)) {}

/// Where all tasks run one program, a device that names no task is the first
/// one's.
static Status moveToCluster(const Context &context,
                            std::span<DeviceRef> devices) {
  auto shared = std::ranges::find_if(devices, &Device::getCluster);
  if (shared == devices.end())
    return {};
  DeviceName first = (*shared)->getCluster()->getTasks().front().name;
  for (DeviceRef &device : devices) {
    if (device->getCluster())
      continue;
    const DeviceName &name = device->getName();
    if (!checkDeviceExists(name))
      return invalidArgument(strCat("a program that spans tasks cannot use ",
                                    name.shortStr(),
                                    ", which is private to one"));
    Result<DeviceRef> moved =
        context.getDevice({first.job, 0, first.task, name.type, name.index});
    if (!moved)
      return moved.error();
    device = *moved;
  }
  return {};
}

static Result<std::vector<DeviceRef>>
bindDevices(const Context &context, pdx::File &file,
            std::span<const DeviceName> names) {
  if (!names.empty() && names.size() != file.devices.size())
    return invalidArgument(strCat(quote(file.functionName), " is compiled for ",
                                  countOf(file.devices.size(), "device"),
                                  ", but got ", names.size()));
  std::vector<DeviceRef> devices;
  for (pdx::Device &entry : file.devices) {
    Result<DeviceRef> device =
        context.getDevice(names.empty() ? entry.name : names[devices.size()]);
    if (!device)
      return device.error();
    if (entry.program && (*device)->getCodeKind() !=
                             file.code[file.programs[*entry.program].code].kind)
      return invalidArgument(strCat((*device)->getName().shortStr(),
                                    " cannot run the kind of code that was "
                                    "compiled for ",
                                    entry.name.shortStr()));
    devices.push_back(std::move(*device));
  }
  if (Status status = moveToCluster(context, devices); !status)
    return status.error();
  for (size_t i = 0; i < devices.size(); ++i)
    file.devices[i].name = devices[i]->getName();
  return devices;
}

/// The likelier causes come first, since each also changes the checksum.
static Manifest getManifest(const pdx::File &file) {
  Manifest manifest = {
      {"the function", quote(file.functionName)},
      {"the devices", strJoin(file.devices, ",", [](const pdx::Device &device) {
         return device.name.shortStr();
       })}};
  for (size_t i = 0; i < file.arguments.size(); ++i)
    manifest.emplace_back(
        strCat("the pieces of argument ", i),
        strJoin(file.arguments[i].components, ",",
                [](const pdx::Component &piece) { return piece.type.str(); }));
  manifest.emplace_back(
      "the compiled program's checksum (on unlike CPUs, give --target-cpu)",
      fingerprint(pdx::write(file)));
  return manifest;
}

Result<Executable>
Executable::link(const Context &context, pdx::File file,
                 std::span<const pdev_entry_point_t> entryPoints,
                 std::span<const DeviceName> devices) {
  if (Status status = pdx::verify(file); !status)
    return status.error();
  size_t count = file.programs.size();
  for (const pdx::Program &program : file.programs)
    count += program.preparations.size();
  if (entryPoints.size() != count)
    return invalidArgument(strCat("expected ", countOf(count, "entry point"),
                                  ", but got ", entryPoints.size()));
  Result<std::vector<DeviceRef>> bound = bindDevices(context, file, devices);
  if (!bound)
    return bound.error();
  Result<std::unique_ptr<Runner>> runner = Runner::create(
      file, *bound, context.getState().arenas, context.getState().prepared,
      entryPoints,
      bound->front()->getCluster() ? getManifest(file) : Manifest());
  if (!runner)
    return runner.error();

  for (pdx::Code &code : file.code)
    for (std::string *bytes :
         {&code.bytes, &code.ptx, &code.simulatorLibrary, &code.constants})
      std::string().swap(*bytes);
  auto state = std::make_shared<ExecutableState>();
  state->context = context.getState().shared_from_this();
  state->file = std::move(file);
  state->devices = std::move(*bound);
  state->runner = std::move(*runner);
  state->runner->hostFunction = state->context->options.hostFunction;
  return Executable(std::move(state));
}

Result<Executable> Executable::load(const Context &context, pdx::File file,
                                    std::span<const DeviceName> devices) {
  if (Status status = pdx::verify(file); !status)
    return status.error();
  std::vector<HostLibrary> libraries;
  for (const pdx::Code &code : file.code) {
    Result<HostLibrary> library = HostLibrary::load(code);
    if (!library)
      return library.error();
    libraries.push_back(std::move(*library));
  }
  std::vector<std::pair<uint32_t, std::string>> symbols;
  symbols.reserve(file.programs.size());
  for (const pdx::Program &program : file.programs)
    symbols.emplace_back(program.code, program.symbol);
  for (const pdx::Program &program : file.programs)
    for (const pdx::Preparation &preparation : program.preparations)
      symbols.emplace_back(program.code, preparation.symbol);
  std::vector<pdev_entry_point_t> entryPoints;
  for (const auto &[code, symbol] : symbols) {
    Result<pdev_entry_point_t> entry = libraries[code].lookUp(symbol);
    if (!entry)
      return entry.error();
    entryPoints.push_back(*entry);
  }
  Result<Executable> executable =
      link(context, std::move(file), entryPoints, devices);
  if (executable)
    executable->shared->libraries = std::move(libraries);
  return executable;
}

Result<Executable> Executable::loadFile(const Context &context,
                                        const std::string &path,
                                        std::span<const DeviceName> devices) {
  return catchOutOfMemory([&]() -> Result<Executable> {
    Result<std::string> bytes = readFile(path);
    if (!bytes)
      return bytes.error();
    Result<pdx::File> file = pdx::read(*bytes);
    if (!file)
      return Error{file.error().code, strCat("cannot load ", quote(path), ": ",
                                             file.error().message)};
    return load(context, std::move(*file), devices);
  });
}

const pdx::File &Executable::getFile() const { return shared->file; }

bool Executable::spansTasks() const {
  return shared->devices.front()->getCluster();
}

Error Executable::skipCallInTurn(Error reason) const {
  return shared->runner->skip(std::move(reason));
}

size_t Executable::getInputCount() const {
  size_t count = shared->file.arguments.size();
  while (count > 0 && shared->file.arguments[count - 1].initialValue)
    --count;
  return count;
}

std::vector<DeviceRef>
Executable::getDevices(const pdx::Parameter &parameter) const {
  std::vector<DeviceRef> devices;
  devices.reserve(parameter.components.size());
  for (const pdx::Component &component : parameter.components)
    devices.push_back(shared->devices[component.device]);
  return devices;
}

Status Executable::checkArgument(size_t index,
                                 std::span<const Tensor> tensors) const {
  const pdx::Parameter &parameter = shared->file.arguments[index];
  auto reject = [&](const auto &...parts) {
    return Error{ErrorCode::InvalidArgument,
                 strCat("argument ", index, parts...), parameter.location};
  };
  if (tensors.size() != parameter.components.size())
    return reject(" must have ",
                  countOf(parameter.components.size(), "component"),
                  ", but has ", tensors.size());

  for (size_t i = 0; i < tensors.size(); ++i) {
    const pdx::Component &component = parameter.components[i];
    const Device &expected = *shared->devices[component.device];
    const Device &actual = *tensors[i].getDevice();
    auto which = [&] {
      return tensors.size() > 1 ? strCat(", component ", i, ',') : "";
    };
    if (!component.type.accepts(tensors[i].getType()))
      return reject(which(), " must be tensor<", component.type.str(),
                    ">, but is tensor<", tensors[i].getType().str(), ">");
    if (&actual != &expected)
      return reject(
          which(), " must be on ", expected.getName().shortStr(),
          ", but is on ", actual.getName().shortStr(),
          actual.getName() == expected.getName() ? " of another context" : "");
  }
  return {};
}

/// Generated code assumes that nothing overlaps a variable that it writes.
static Status checkAliasing(const std::vector<pdx::Parameter> &parameters,
                            std::span<const ParallelTensor> arguments) {
  if (std::ranges::none_of(parameters, &pdx::Parameter::isWritten))
    return {};
  std::unordered_map<const void *, size_t> firstUser;
  for (size_t index = 0; index < arguments.size(); ++index) {
    for (const Tensor &tensor : arguments[index].unpack()) {
      auto [user, isNew] =
          firstUser.emplace(tensor.getStorageIdentity(), index);
      size_t variable = index, other = user->second;
      if (!parameters[variable].isWritten())
        std::swap(variable, other);
      if (isNew || !parameters[variable].isWritten())
        continue;
      return Error{ErrorCode::InvalidArgument,
                   strCat("argument ", variable,
                          " is a variable, and shares its storage ",
                          other == variable ? "between two components"
                                            : strCat("with argument ", other),
                          "; pass a copy"),
                   parameters[variable].location};
    }
  }
  return {};
}

Result<Call> Executable::prepare(std::vector<ParallelTensor> arguments) const {
  const pdx::File &file = shared->file;
  if (arguments.size() != file.arguments.size())
    return invalidArgument(strCat(quote(file.functionName), " takes ",
                                  countOf(file.arguments.size(), "argument"),
                                  ", but got ", arguments.size()));
  for (size_t i = 0; i < arguments.size(); ++i)
    if (Status status = checkArgument(i, arguments[i].unpack()); !status)
      return status.error();
  if (Status status = checkAliasing(file.arguments, arguments); !status)
    return status.error();

  Call call(shared, std::move(arguments));
  if (Status status = call.allocateResults(); !status)
    return status.error();
  return call;
}

Result<std::vector<ParallelTensor>>
Executable::call(std::span<const ParallelTensor> arguments,
                 const CallOptions &options) const {
  Result<Call> call = prepare({arguments.begin(), arguments.end()});
  if (!call)
    return call.error();
  if (Status status = call->run(options); !status)
    return status.error();
  return std::move(*call).takeResults();
}
