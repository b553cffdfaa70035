//===- Client.cpp - The devices of the platform ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Client.h"

#include "Core/ContextState.h"
#include "Hooks.h"
#include "ParallelDevice/Runtime/Core/Host.h"
#include "ParallelDevice/Support/Hash.h"
#include "ParallelDevice/Support/Plan.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

using namespace pd;
using namespace pd::pjrt;

Memory::Memory(Device &device, int kind) : device(device), kind(kind) {
  static const abi::Memory_FunctionTable functions = {
      {sizeof(functions), nullptr},
      sizeof(void *),
      [](Memory *memory, const void *key) {
        std::lock_guard lock(memory->mutex);
        return memory->userData[key].get();
      },
      [](Memory *memory, const void *key, void *data, void (*destroy)(void *)) {
        std::lock_guard lock(memory->mutex);
        memory->userData[key].reset(data, destroy ? destroy : [](void *) {});
      }};
  table = &functions;
}

Device::Device(Client &client, int id, runtime::DeviceRef given)
    : client(client), id(id), own(std::move(given)),
      name(own->getName().shortStr()),
      description(strCat("PdevDevice(id=", id, ", ", name, ')')) {
  int count = own->usesHostMemory() ? std::ssize(memoryKinds) : 1;
  for (int kind = 0; kind < count; ++kind)
    client.memories.push_back(
        memories.emplace_back(&storage.emplace_back(*this, kind)));
}

Memory &Device::getMemory(std::string_view kind) const {
  auto found = std::ranges::find(memories, kind, &Memory::getKind);
  return found == memories.end() ? *memories.front() : **found;
}

Status Client::submit(const CompletionRef &completion, Job job) {
  runtime::Limits limits;
  {
    std::lock_guard lock(mutex);
    limits.cancellation = cancellation;
  }
  ++unfinished;
  auto submitted = context.getState().queue.submit(
      limits,
      [this, completion,
       job = std::move(job)](const runtime::Limits &own) mutable {
        Status status = own.check();
        if (status)
          status = runtime::catchOutOfMemory([&] { return job(own); });
        // Whoever wakes finds the inputs released, and the devices free.
        job = nullptr;
        --unfinished;
        completion->finish(std::move(status));
        return Status();
      },
      /*mustRun=*/true);
  if (submitted)
    return {};
  --unfinished;
  return submitted.error();
}

void Client::cancel() {
  auto old = std::make_shared<runtime::Cancellation>();
  {
    std::lock_guard lock(mutex);
    old.swap(cancellation);
  }
  old->cancel();
  if (!isInCallback() &&
      context.getState().forkCount == runtime::getForkCount())
    std::ignore = context.getState().queue.run({}, [] { return Status(); });
}

static Result<std::unique_ptr<Client>>
createClient(std::span<const abi::NamedValue> given) {
  runtime::ContextOptions options{.inFlightLimit = 32,
                                  .hostFunction = runCallback};
  for (const abi::NamedValue &option : given)
    if (std::string_view(option.name, option.name_size) == "compiler" &&
        option.type == abi::NamedValue_kString)
      options.compilerPath.assign(option.string_value, option.value_size);
  Result<runtime::Context> context = runtime::Context::create(options);
  if (!context)
    return context.error();
  auto client = std::make_unique<Client>(*context);
  // JAX's persistent cache tells machines apart by this.
  client->version = strCat("pdev " PDEV_VERSION " ",
                           fingerprint(runtime::getHostCpuIdentity()));

  const char *list = std::getenv("PDEV_DEVICES");
  auto reject = [](const Error &error) {
    return Error{error.code, "in PDEV_DEVICES: " + error.message};
  };
  Result<std::vector<DeviceName>> names =
      parseDevices(list && *list ? list : "CPU:0");
  if (!names)
    return reject(names.error());
  for (const DeviceName &name : *names) {
    Result<runtime::DeviceRef> device = context->getDevice(name);
    if (!device)
      return reject(device.error());
    if ((*device)->getCluster())
      return reject(unsupported(
          name.shortStr() +
          " belongs to a cluster, and JAX runs here in one process"));
    if (std::ranges::count(client->storage, *device, &Device::own) > 0)
      return reject(invalidArgument(name.shortStr() + " is listed twice"));
    client->devices.push_back(&client->storage.emplace_back(
        *client, client->devices.size(), *device));
  }
  return client;
}

static Status findDevice(const Client &client, int id, Device *&found) {
  if (id < 0 || id >= std::ssize(client.devices))
    return invalidArgument(strCat("there is no device ", id));
  found = client.devices[id];
  return {};
}

static void addDeviceCalls(Table &table) {
  table.add<abi::DeviceDescription_Id>(
      [](auto &args) { args.id = args.device_description->id; });
  table.add<abi::DeviceDescription_ProcessIndex>(
      [](auto &args) { args.process_index = 0; });
  table.add<abi::DeviceDescription_Attributes>(
      [](auto &args) { args.num_attributes = 0; });
  table.add<abi::DeviceDescription_Kind>([](auto &args) {
    lend(args.device_kind, args.device_kind_size,
         *args.device_description->own->getName().type);
  });
  table.add<abi::DeviceDescription_DebugString>([](auto &args) {
    lend(args.debug_string, args.debug_string_size,
         args.device_description->name);
  });
  table.add<abi::DeviceDescription_ToString>([](auto &args) {
    lend(args.to_string, args.to_string_size,
         args.device_description->description);
  });
  table.add<abi::Device_GetDescription>(
      [](auto &args) { args.device_description = args.device; });
  table.add<abi::Device_GetAttributes>([](auto &args) {
    args.num_attributes = 0;
    args.device_attributes = nullptr;
    args.attributes_deleter = [](void *) {};
  });
  table.add<abi::Device_IsAddressable>(
      [](auto &args) { args.is_addressable = true; });
  table.add<abi::Device_LocalHardwareId>(
      [](auto &args) { args.local_hardware_id = args.device->id; });
  table.add<abi::Device_AddressableMemories>([](auto &args) {
    lend(args.memories, args.num_memories, args.device->memories);
  });
  table.add<abi::Device_DefaultMemory>(
      [](auto &args) { args.memory = &args.device->getMemory(); });
  table.add<abi::Memory_Id>([](auto &args) {
    args.id =
        args.memory->device.id * std::ssize(memoryKinds) + args.memory->kind;
  });
  table.add<abi::Memory_Kind>([](auto &args) {
    lend(args.kind, args.kind_size, memoryKinds[args.memory->kind]);
  });
  table.add<abi::Memory_Kind_Id>(
      [](auto &args) { args.kind_id = args.memory->kind; });
  table.add<abi::Memory_DebugString>([](auto &args) {
    lend(args.debug_string, args.debug_string_size, args.memory->device.name);
  });
  table.add<abi::Memory_ToString>([](auto &args) {
    lend(args.to_string, args.to_string_size, args.memory->device.name);
  });
  table.add<abi::Memory_AddressableByDevices>([](auto &args) {
    args.devices = &args.memory->device.self;
    args.num_devices = 1;
  });
}

void pjrt::addClientCalls(Table &table) {
  addDeviceCalls(table);
  table.add<abi::Client_Create>([](auto &args) -> Status {
    Result<std::unique_ptr<Client>> client =
        createClient({args.create_options, args.num_options});
    if (!client)
      return client.error();
    addClient(**client);
    args.client = client->release();
    return {};
  });
  table.add<abi::Client_Destroy>([](auto &args) {
    removeClient(*args.client);
    delete args.client;
  });
  table.add<abi::Client_PlatformName>([](auto &args) {
    static constexpr std::string_view name = "pdev";
    lend(args.platform_name, args.platform_name_size, name);
  });
  table.add<abi::Client_PlatformVersion>([](auto &args) {
    lend(args.platform_version, args.platform_version_size,
         args.client->version);
  });
  table.add<abi::Client_ProcessIndex>(
      [](auto &args) { args.process_index = 0; });
  table.add<abi::Client_Devices>([](auto &args) {
    lend(args.devices, args.num_devices, args.client->devices);
  });
  table.add<abi::Client_AddressableDevices>([](auto &args) {
    lend(args.addressable_devices, args.num_addressable_devices,
         args.client->devices);
  });
  table.add<abi::Client_AddressableMemories>([](auto &args) {
    lend(args.addressable_memories, args.num_addressable_memories,
         args.client->memories);
  });
  table.add<abi::Client_LookupDevice>([](auto &args) {
    return findDevice(*args.client, args.id, args.device);
  });
  table.add<abi::Client_LookupAddressableDevice>([](auto &args) {
    return findDevice(*args.client, args.local_hardware_id,
                      args.addressable_device);
  });
  table.add<abi::Client_DefaultDeviceAssignment>([](auto &args) {
    std::iota(args.default_assignment,
              args.default_assignment + args.default_assignment_size, 0);
  });
}
