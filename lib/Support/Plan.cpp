//===- Plan.cpp - How a program is spread over devices --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Support/Plan.h"

#include "ParallelDevice/Support/Strings.h"

using namespace pd;

void Plan::addOptions(CommandLine &commandLine) {
  commandLine.add({"--function", "NAME",
                   "A symbol or an exported name. Optional when there is one "
                   "public function."});
  commandLine.add({"--devices", "A,B,...",
                   "Devices in any of TensorFlow's spellings. The default is "
                   "as many CPU:i as the plan needs."});
  commandLine.add(
      {"--replicate", "", "Run the whole function once on each device."});
  commandLine.add({"--ignore-devices", "",
                   "Ignore the devices that TensorFlow's ops ask for."});
  commandLine.add({"--soft-placement", "",
                   "Use the first device in place of one that is absent."});
  commandLine.add({"--strict", "", "Treat warnings as errors."});
  commandLine.add({"--target-cpu", "CPU",
                   "Compile for this CPU, such as x86-64-v3, and not for the "
                   "host's."});
}

static Result<std::vector<DeviceName>> parseDevices(std::string_view list) {
  std::vector<std::string> items = splitList(list);
  if (items.size() > maxDeviceCount)
    return invalidArgument(strCat("--devices lists ", items.size(),
                                  " devices, and the limit is ",
                                  maxDeviceCount));
  std::vector<DeviceName> devices;
  for (const std::string &item : items) {
    if (item.empty())
      return invalidArgument("--devices has an empty entry in " + quote(list));
    Result<DeviceName> name = DeviceName::parse(item);
    if (!name)
      return name.error();
    devices.push_back(name->completed());
  }
  return devices;
}

Result<Plan> Plan::fromCommandLine(const CommandLine &commandLine) {
  Plan plan;
  plan.function = commandLine.get("--function").value_or("");
  plan.replicate = commandLine.has("--replicate");
  plan.ignoreDevices = commandLine.has("--ignore-devices");
  plan.softPlacement = commandLine.has("--soft-placement");
  plan.strict = commandLine.has("--strict");
  plan.targetCpu = commandLine.get("--target-cpu").value_or("");
  if (std::optional<std::string> list = commandLine.get("--devices")) {
    Result<std::vector<DeviceName>> devices = parseDevices(*list);
    if (!devices)
      return devices.error();
    plan.devices = std::move(*devices);
  }
  return plan;
}

std::vector<std::string> Plan::toArguments() const {
  std::vector<std::string> arguments;
  if (!function.empty())
    arguments.push_back("--function=" + function);
  // Long names for the most devices would exceed what one argument may hold.
  if (!devices.empty())
    arguments.push_back("--devices=" +
                        strJoin(devices, ",", [](const DeviceName &name) {
                          return name.shortStr();
                        }));
  if (replicate)
    arguments.emplace_back("--replicate");
  if (ignoreDevices)
    arguments.emplace_back("--ignore-devices");
  if (softPlacement)
    arguments.emplace_back("--soft-placement");
  if (strict)
    arguments.emplace_back("--strict");
  if (!targetCpu.empty())
    arguments.push_back("--target-cpu=" + targetCpu);
  return arguments;
}
