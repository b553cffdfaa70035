//===- Plugins.cpp - The device plugins of a context ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Core/Plugins.h"

#include "Core/OutOfMemory.h"
#include "ParallelDevice/Runtime/PluginABI.h"
#include "ParallelDevice/Support/Files.h"
#include "ParallelDevice/Support/Strings.h"

#include <algorithm>
#include <cstdlib>
#include <dlfcn.h>
#include <filesystem>

using namespace pd;
using namespace pd::runtime;
namespace fs = std::filesystem;

static constexpr std::string_view compilerSuffix = ".compiler.so";

namespace {
struct Host : pdev_plugin_host_t {
  explicit Host(const Context &context)
      : pdev_plugin_host_t{sizeof(pdev_plugin_host_t), addDevice},
        context(context) {}

  static pdev_device_error_t addDevice(pdev_plugin_host_t *base,
                                       const char *name,
                                       const pdev_device_table_t *table,
                                       void *state) {
    auto &host = *static_cast<Host *>(base);
    Status status = catchOutOfMemory([&]() -> Status {
      if (!table)
        return invalidArgument("a device has no table");
      Result<DeviceRef> device = host.context.addDevice(name, *table, state);
      return device ? Status() : device.error();
    });
    if (status)
      return nullptr;
    host.failure = std::move(status);
    return host.failure.error().message.c_str();
  }

  const Context &context;
  Status failure;
};
} // namespace

static Status initialize(const Context &context, void *library) {
  const auto *plugin =
      static_cast<const pdev_plugin_t *>(dlsym(library, "pdev_plugin"));
  if (!plugin)
    return invalidArgument("it does not define pdev_plugin");
  if (plugin->abi_version != PDEV_PLUGIN_ABI_VERSION)
    return Error{
        ErrorCode::Unsupported,
        strCat("it is built for version ", plugin->abi_version,
               " of the plugin interface, and this runtime has version ",
               PDEV_PLUGIN_ABI_VERSION)};
  if (!plugin->initialize)
    return invalidArgument("its pdev_plugin has no initialize");
  Host host(context);
  pdev_device_error_t error = plugin->initialize(&host);
  return error && host.failure ? Error{ErrorCode::System, error} : host.failure;
}

Status Plugins::load(const Context &context, const std::string &path) {
  auto refuse = [&](ErrorCode code, std::string_view cause) {
    return Error{code,
                 strCat("cannot load the plugin ", quote(path), ": ", cause)};
  };
  // It would bring LLVM into this process.
  if (path.ends_with(compilerSuffix))
    return refuse(ErrorCode::InvalidArgument, "it is a compiler plugin");
  // A bare name would be looked for among the system's libraries.
  std::error_code error;
  fs::path file = fs::absolute(path, error);
  if (!fs::is_regular_file(file, error))
    return refuse(ErrorCode::NotFound, "there is no such file");
  void *library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return refuse(ErrorCode::System, dlerror());

  std::lock_guard lock(mutex);
  auto [entry, isNew] = loaded.try_emplace(library);
  Status &status = entry->second;
  if (isNew) {
    status = initialize(context, library);
    if (status && fs::exists(file.replace_extension(compilerSuffix), error))
      compilerPlugins.push_back(file);
  }
  return status ? status : refuse(status.error().code, status.error().message);
}

/// A file itself, or the device plugins in a folder.
static std::vector<std::string> findPlugins(const fs::path &entry) {
  std::error_code error;
  if (!fs::is_directory(entry, error))
    return {entry.string()};
  std::vector<std::string> files;
  for (fs::directory_iterator file(entry, error), end; !error && file != end;
       file.increment(error))
    if (std::string path = file->path();
        path.ends_with(".so") && !path.ends_with(compilerSuffix))
      files.push_back(std::move(path));
  std::ranges::sort(files);
  return files;
}

Status Plugins::loadFromEnvironment(const Context &context) {
  const char *list = secure_getenv("PDEV_PLUGIN_PATH");
  for (const std::string &entry : splitSearchPath(list ? list : ""))
    for (const std::string &path : findPlugins(entry))
      if (Status status = load(context, path); !status)
        return Error{status.error().code,
                     status.error().message + " (from PDEV_PLUGIN_PATH)"};
  return {};
}

std::vector<std::string> Plugins::getCompilerPlugins() {
  std::lock_guard lock(mutex);
  return compilerPlugins;
}
