//===- Plan.cpp - How a program is spread over devices --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Support/Plan.h"

#include "ParallelDevice/Support/MeshFlags.h"
#include "ParallelDevice/Support/Strings.h"

#include <set>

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
  commandLine.add({"--mesh", "x=2,y=2",
                   "Give the results of one device, with the work split over a "
                   "mesh with these axes."});
  commandLine.add({"--shard", "K=x,_",
                   "The layout of argument K: for each dimension an axis, x+y, "
                   "or _ for whole. With auto, or with no layout at all, the "
                   "compiler chooses by cost.",
                   /*repeatable=*/true});
  commandLine.add({"--pipeline", "AXIS",
                   "Divide the function into consecutive stages along this "
                   "axis of the mesh."});
  commandLine.add({"--stage", "K=S",
                   "Put argument K, and the layer that uses it, on stage S.",
                   /*repeatable=*/true});
  commandLine.add({"--microbatches", "N",
                   "Run the batch in N pieces in turn, and accumulate what "
                   "sums over it."});
  commandLine.add({"--batch", "K,L,...",
                   "The arguments whose first dimension is the batch. The "
                   "default is 0."});
  commandLine.add({"--memory-limit", "BYTES",
                   "What a plan may use on each device, such as 512M. --shard "
                   "auto keeps to it, and needing more is an error."});
  commandLine.add(
      {"--weights", "K,L,...",
       "Arguments that seldom change, so that what depends on them alone is "
       "computed once. Variables that the program only reads always count."});
  commandLine.add(
      {"--one-device", "",
       "Ignore all layouts and placements, and use the first device."});
  commandLine.add({"--report", "FILE",
                   "Write the collectives, and each device's work and memory, "
                   "to a .json, .html or .txt file; - prints them.",
                   /*repeatable=*/true});
  commandLine.add({"--ignore-devices", "",
                   "Ignore the devices that TensorFlow's ops ask for."});
  commandLine.add({"--soft-placement", "",
                   "Use the first device in place of one that is absent."});
  commandLine.add({"--strict", "", "Treat warnings as errors."});
  commandLine.add({"--target-cpu", "CPU",
                   "Compile for this CPU, such as x86-64-v3 or "
                   "x86-64-v4+avx512vnni, and not for the host's."});
  commandLine.add({"--gpu-arch", "ARCH",
                   "The oldest GPU to compile for; the default is sm_80."});
  commandLine.add(
      {"--allow-tf32", "",
       "Let a GPU multiply f32 matrices with 10 bits of mantissa."});
  commandLine.add({"--device-type", "TYPE",
                   "Accept devices of this type, which a plugin or the host "
                   "program will provide.",
                   /*repeatable=*/true});
  commandLine.add({"--compiler-plugin", "FILE",
                   "A shared library that adds passes for a device type.",
                   /*repeatable=*/true});
}

Result<std::vector<DeviceName>> pd::parseDevices(std::string_view list) {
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

Status Plan::checkUsage(const CommandLine &commandLine) {
  bool partitions = commandLine.has("--mesh") || commandLine.has("--shard");
  if (partitions + commandLine.has("--replicate") +
          commandLine.has("--one-device") >
      1)
    return invalidArgument(
        "choose one of --replicate, --one-device, and --mesh with --shard");
  if (commandLine.has("--pipeline") && !commandLine.has("--mesh"))
    return invalidArgument(
        "--pipeline names an axis of --mesh, such as --mesh stage=2");
  if (commandLine.has("--stage") && !commandLine.has("--pipeline"))
    return invalidArgument("--stage needs --pipeline");
  if (commandLine.has("--microbatches") && commandLine.has("--replicate"))
    return invalidArgument("--microbatches does not go with --replicate");
  std::set<size_t> arguments, staged;
  for (const auto &[name, value] : commandLine.getOccurrences()) {
    if (name == "--mesh") {
      if (Result<MeshShape> shape = MeshShape::parse(value); !shape)
        return shape.error();
    } else if (name == "--memory-limit") {
      if (Result<int64_t> bytes = parseBytes(name, value); !bytes)
        return bytes.error();
    } else if (name == "--weights" || name == "--batch") {
      if (auto indices = parseIndices(name, value); !indices)
        return indices.error();
    } else if (name == "--pipeline" && value.empty()) {
      return invalidArgument("--pipeline needs the name of an axis");
    } else if (name == "--microbatches") {
      if (Result<int64_t> count = parseMicrobatches(value); !count)
        return count.error();
    } else if (name == "--stage") {
      Result<ArgumentStage> place = ArgumentStage::parse(value);
      if (!place)
        return place.error();
      if (!staged.insert(place->argument).second)
        return invalidArgument(
            strCat("--stage names argument ", place->argument, " twice"));
    } else if (name == "--shard" && value != "auto") {
      Result<ArgumentLayout> layout = ArgumentLayout::parse(value);
      if (!layout)
        return layout.error();
      if (!arguments.insert(layout->argument).second)
        return invalidArgument(
            strCat("--shard names argument ", layout->argument, " twice"));
    } else if (name == "--report" && value != "-" &&
               !value.ends_with(".json") && !value.ends_with(".html") &&
               !value.ends_with(".txt")) {
      return invalidArgument(
          "--report needs a name that ends in .json, .html or .txt, but got " +
          quote(value));
    }
  }
  return {};
}

Result<Plan> Plan::fromCommandLine(const CommandLine &commandLine) {
  Plan plan;
  plan.function = commandLine.get("--function").value_or("");
  plan.replicate = commandLine.has("--replicate");
  plan.ignoreDevices = commandLine.has("--ignore-devices");
  plan.softPlacement = commandLine.has("--soft-placement");
  plan.strict = commandLine.has("--strict");
  plan.oneDevice = commandLine.has("--one-device");
  plan.mesh = commandLine.get("--mesh").value_or("");
  plan.pipeline = commandLine.get("--pipeline").value_or("");
  for (const auto &[name, value] : commandLine.getOccurrences()) {
    if (name == "--shard") {
      plan.shards.push_back(value);
    } else if (name == "--stage") {
      plan.stages.push_back(value);
    } else if (name == "--microbatches") {
      Result<int64_t> count = parseMicrobatches(value);
      if (!count)
        return count.error();
      plan.microbatches = *count;
    } else if (name == "--weights" || name == "--batch") {
      Result<std::vector<uint32_t>> indices = parseIndices(name, value);
      if (!indices)
        return indices.error();
      (name == "--batch" ? plan.batch : plan.weights) = std::move(*indices);
    } else if (name == "--compiler-plugin") {
      plan.compilerPlugins.push_back(value);
    } else if (name == "--device-type") {
      Result<DeviceName> device = DeviceName::parse("/device:" + value);
      if (!device || !device->type ||
          *device != DeviceName{.type = device->type})
        return invalidArgument("malformed device type " + quote(value));
      plan.deviceTypes.push_back(*device->type);
    }
  }
  if (std::optional<std::string> text = commandLine.get("--memory-limit")) {
    Result<int64_t> bytes = parseBytes("--memory-limit", *text);
    if (!bytes)
      return bytes.error();
    plan.memoryLimit = *bytes;
  }
  plan.targetCpu = commandLine.get("--target-cpu").value_or("");
  plan.gpuArch = commandLine.get("--gpu-arch").value_or("");
  plan.allowTf32 = commandLine.has("--allow-tf32");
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
  if (!mesh.empty())
    arguments.push_back("--mesh=" + mesh);
  for (const std::string &shard : shards)
    arguments.push_back("--shard=" + shard);
  if (!pipeline.empty())
    arguments.push_back("--pipeline=" + pipeline);
  for (const std::string &stage : stages)
    arguments.push_back("--stage=" + stage);
  if (microbatches > 0)
    arguments.push_back(strCat("--microbatches=", microbatches));
  if (!batch.empty())
    arguments.push_back("--batch=" + strJoin(batch, ","));
  if (memoryLimit > 0)
    arguments.push_back(strCat("--memory-limit=", memoryLimit));
  if (!weights.empty())
    arguments.push_back("--weights=" + strJoin(weights, ","));
  if (oneDevice)
    arguments.emplace_back("--one-device");
  if (ignoreDevices)
    arguments.emplace_back("--ignore-devices");
  if (softPlacement)
    arguments.emplace_back("--soft-placement");
  if (strict)
    arguments.emplace_back("--strict");
  if (!targetCpu.empty())
    arguments.push_back("--target-cpu=" + targetCpu);
  if (!gpuArch.empty())
    arguments.push_back("--gpu-arch=" + gpuArch);
  if (allowTf32)
    arguments.emplace_back("--allow-tf32");
  for (const std::string &type : deviceTypes)
    arguments.push_back("--device-type=" + type);
  for (const std::string &path : compilerPlugins)
    arguments.push_back("--compiler-plugin=" + path);
  return arguments;
}
