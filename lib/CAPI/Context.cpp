//===- Context.cpp - Contexts and their devices ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Boundary.h"
#include "Core/ContextState.h"

#include <cstdio>

using namespace pd;
using namespace pd::capi;
using namespace pd::runtime;

const LogicalDevice &capi::useDevice(const pdev_device_t *given) {
  const LogicalDevice &device = use(unwrap(given), "device");
  if (device.context->forkCount != getForkCount())
    rejectInherited();
  return device;
}

pdev_status_t *pdev_context_create(const pdev_context_options_t *given,
                                   pdev_context_t **out) {
  return give(out, [&] {
    pdev_context_options_t known = useSized(given, "options");
    ContextOptions options{known.thread_count, known.cpu_device_count,
                           known.gpu_memory_limit};
    if (known.in_flight_limit)
      options.inFlightLimit = known.in_flight_limit;
    if (known.compiler_path)
      options.compilerPath = known.compiler_path;
    Context context = take(Context::create(options));
    return new pdev_context_t{{}, context, std::make_shared<OpRunner>(context)};
  });
}

void pdev_context_release(pdev_context_t *context) {
  pdev_status_release(guard(
      [&] { use(context, "context").value.getState().queue.cancelAll(); }));
  release(context);
}

pdev_status_t *pdev_context_list_devices(pdev_context_t *context,
                                         const pdev_device_t **devices,
                                         size_t capacity, size_t *count) {
  return guard([&] {
    use(count, "count") = 0;
    auto all = take(use(context, "context").value.listDevices());
    std::span out = use(devices, std::min(capacity, all.size()), "devices");
    std::ranges::transform(std::span(all).first(out.size()), out.begin(), wrap);
    *count = all.size();
  });
}

pdev_status_t *pdev_context_find_device(pdev_context_t *context,
                                        const char *name,
                                        const pdev_device_t **device) {
  return give(device, [&] {
    return wrap(take(
        use(context, "context")
            .value.findDevice(take(DeviceName::parse(&use(name, "name"))))));
  });
}

bool pdev_context_is_custom_device(pdev_context_t *context, const char *name) {
  const pdev_device_t *device = nullptr;
  pdev_status_release(pdev_context_find_device(context, name, &device));
  return device && unwrap(device)->isCustom;
}

/// As `give`, for a device that the caller need not ask for.
template <typename Add>
static pdev_status_t *giveDevice(const pdev_device_t **device, const Add &add) {
  const pdev_device_t *unused = nullptr;
  return give(device ? device : &unused, [&] { return wrap(take(add())); });
}

static std::optional<DeviceName> useNewName(const char *name) {
  return name ? std::optional(take(parseNewDeviceName(name))) : std::nullopt;
}

pdev_status_t *pdev_context_add_device(pdev_context_t *context,
                                       const char *name,
                                       const pdev_device_table_t *table,
                                       void *state,
                                       const pdev_device_t **device) {
  return giveDevice(device, [&] {
    use(table, "table");
    if (!context || context->isInherited())
      Device::discard(*table, state);
    const Context &owner = use(context, "context").value;
    return owner.findDevice(
        take(owner.addDevice(name, *table, state))->getName());
  });
}

pdev_status_t *
pdev_context_add_parallel_device(pdev_context_t *context, const char *name,
                                 const pdev_device_t *const *components,
                                 size_t count, const pdev_device_t **device) {
  return giveDevice(device, [&] {
    std::vector<const LogicalDevice *> parts;
    for (const pdev_device_t *component : use(components, count, "components"))
      parts.push_back(&useDevice(component));
    return use(context, "context")
        .value.addParallelDevice(useNewName(name), parts);
  });
}

pdev_status_t *pdev_context_add_logging_device(
    pdev_context_t *context, const char *name, const pdev_device_t *wrapped,
    pdev_log_function_t log, void *userData, const pdev_device_t **device) {
  return giveDevice(device, [&] {
    return use(context, "context")
        .value.addLoggingDevice(useNewName(name), useDevice(wrapped),
                                [=](const std::string &line) {
                                  if (log)
                                    log(userData, line.c_str());
                                  else
                                    std::fprintf(stderr, "%s\n", line.c_str());
                                });
  });
}

pdev_status_t *pdev_context_load_plugin(pdev_context_t *context,
                                        const char *path) {
  return guard([&] {
    check(use(context, "context").value.loadPlugin(&use(path, "path")));
  });
}

const char *pdev_device_get_name(const pdev_device_t *device) {
  return device ? unwrap(device)->fullName.c_str() : "";
}

size_t pdev_device_get_component_count(const pdev_device_t *device) {
  return device ? unwrap(device)->components.size() : 0;
}

const pdev_device_t *pdev_device_get_component(const pdev_device_t *device,
                                               size_t index) {
  return index < pdev_device_get_component_count(device)
             ? wrap(unwrap(device)->components[index])
             : nullptr;
}
