//===- Program.cpp - A compiled program -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Program.h"

#include "Hooks.h"
#include "ParallelDevice/Support/Hash.h"
#include "Protos.h"

#include <algorithm>
#include <nlohmann/json.hpp>

using namespace pd;
using namespace pd::pjrt;
using runtime::Compilation;

/// XLA's text for a row-major layout, such as `{1,0}`.
static std::string getRowMajor(size_t rank) {
  std::string text = "{";
  while (rank-- > 0)
    text += strCat(rank, rank > 0 ? "," : "");
  return text + '}';
}

void Signature::add(const pdx::Parameter &parameter, std::vector<size_t> own,
                    std::string_view memoryKind) {
  const TensorSpec &type =
      types.emplace_back(parameter.components.front().type);
  shardings.push_back(
      writeSharding(parameter, partitions.emplace_back(std::move(own))));
  layouts.push_back(getRowMajor(type.shape.size()));
  typeNumbers.push_back(getTypeNumber(type.elementType));
  dims.insert(dims.end(), type.shape.begin(), type.shape.end());
  lend(kinds.emplace_back(), kindSizes.emplace_back(), memoryKind);
  ranks.push_back(type.shape.size());
  bytes += static_cast<int64_t>(*type.getByteSize());
}

void Signature::finish() {
  for (size_t i = 0; i < types.size(); ++i) {
    lend(shardingTexts.emplace_back(), shardingSizes.emplace_back(),
         shardings[i]);
    layoutPointers.push_back(&layouts[i]);
  }
}

Result<Compilation> Source::compile(const std::vector<uint32_t> &weights,
                                    const runtime::Limits &limits) const {
  runtime::CompileRequest all{.path = "-",
                              .source = code,
                              .plan = {},
                              .inputTypes = {},
                              .limits = limits,
                              .pjrt = request};
  for (Device *device : devices)
    all.plan.devices.push_back(device->own->getName());
  all.plan.weights = weights;
  Result<Compilation> compiled =
      runtime::compile(client->context, std::move(all));
  return !compiled || compiled->file ? std::move(compiled)
                                     : compiled->getError();
}

Result<runtime::Executable> Source::load(pdx::File file) const {
  // A donated buffer is gone whether its call succeeds or not.
  for (pdx::Parameter &argument : file.arguments)
    if (argument.needsBackup())
      argument.update = pdx::Update::AfterCommit;
  return runtime::Executable::load(client->context, std::move(file));
}

static Status findDevices(Source &source) {
  Result<std::vector<int>> ids = readDeviceIds(source.options);
  if (!ids)
    return ids.error();
  for (int id : *ids) {
    if (id < 0 || id >= std::ssize(source.client->devices))
      return invalidArgument(strCat("the program needs device ", id,
                                    ", which PDEV_DEVICES does not list"));
    source.devices.push_back(source.client->devices[id]);
  }
  return {};
}

/// The parameter that stands for each of the source's results.
static std::vector<const pdx::Parameter *> getResults(const pdx::File &file,
                                                      const PjrtReply &traits) {
  std::vector<const pdx::Parameter *> results;
  results.reserve(traits.aliases.size());
  size_t fresh = 0;
  for (int64_t alias : traits.aliases)
    results.push_back(alias < 0 ? &file.results.at(fresh++)
                                : &file.arguments.at(alias));
  return results;
}

static Result<Compilation> compileEvenly(Source &source) {
  for (std::vector<uint32_t> &whole = source.request.wholeResults;;) {
    Result<Compilation> compiled = source.compile();
    if (!compiled)
      return compiled;
    size_t known = whole.size();
    auto results = getResults(*compiled->file, compiled->reply.pjrt);
    for (uint32_t i = 0; i < results.size(); ++i)
      if (!isEven(*results[i]) && std::ranges::count(whole, i) == 0)
        whole.push_back(i);
    if (whole.size() == known)
      return compiled;
  }
}

static Status describe(Program &program, const pdx::Parameter &parameter,
                       std::string_view memoryKind, Signature &signature) {
  const std::vector<Device *> &devices = program.source.devices;
  std::vector<size_t> partitions;
  for (const runtime::DeviceRef &device :
       program.executable.getDevices(parameter))
    partitions.push_back(std::ranges::find(devices, device, &Device::own) -
                         devices.begin());
  if (partitions.size() != devices.size() ||
      std::ranges::max(partitions) >= devices.size() || !isEven(parameter))
    return Error{ErrorCode::Unsupported,
                 "each argument and result must have equal pieces on all the "
                 "program's devices",
                 parameter.location};
  signature.add(parameter, std::move(partitions),
                devices.front()->getMemory(memoryKind).getKind());
  return {};
}

static void addCosts(Program &program, const Reports &reports) {
  auto add = [&](std::string_view name, double value) {
    program.costs.push_back({{sizeof(abi::NamedValue), nullptr},
                             name.data(),
                             name.size(),
                             abi::NamedValue_kFloat,
                             {.float_value = static_cast<float>(value)},
                             1});
  };
  auto report = nlohmann::json::parse(reports.json);
  double flops = 0, moved = 0;
  for (const auto &own : report["flops_per_device"])
    flops = std::max(flops, own.get<double>());
  for (const auto &layer : report["layers"])
    moved = std::max(moved, layer["moved_bytes"].get<double>());
  add("flops", flops);
  add("bytes exchanged", moved);
}

static Status loadProgram(Source source, Compilation compiled,
                          ProgramRef *&loaded) {
  size_t codeBytes = 0;
  for (const pdx::Code &code : compiled.file->code)
    codeBytes += code.bytes.size() + code.ptx.size() + code.constants.size();
  Result<runtime::Executable> executable =
      source.load(std::move(*compiled.file));
  if (!executable)
    return executable.error();
  auto program = std::make_shared<Program>(std::move(source), *executable);
  program->traits = compiled.reply.pjrt;
  program->callbacks = holdCallbacks(program->traits.callbacks);
  program->codeBytes = static_cast<int64_t>(codeBytes);
  program->fingerprint =
      fingerprint(program->source.code) + fingerprint(program->source.options);
  addCosts(*program, compiled.reply.reports);
  for (int partition = 0; partition < std::ssize(program->source.devices);
       ++partition)
    program->logicalIds.push_back({0, partition});
  const pdx::File &file = executable->getFile();
  program->traits.memoryKinds.resize(file.arguments.size() +
                                     program->traits.aliases.size());
  auto memoryKind = program->traits.memoryKinds.begin();
  for (const pdx::Parameter &argument : file.arguments)
    if (Status status =
            describe(*program, argument, *memoryKind++, program->arguments);
        !status)
      return status;
  for (const pdx::Parameter *result : getResults(file, program->traits))
    if (Status status =
            describe(*program, *result, *memoryKind++, program->results);
        !status)
      return status;
  for (int64_t index : program->traits.emptyArguments)
    program->arguments.shardings.at(index) = writeManualSharding();
  program->arguments.finish();
  program->results.finish();
  loaded = new ProgramRef{std::move(program)};
  return {};
}

static Status compileProgram(abi::Client_Compile &args) {
  if (std::string_view(args.program->format, args.program->format_size) !=
      "mlir")
    return unsupported("a program must be StableHLO");
  Source source{args.client,
                {args.program->code, args.program->code_size},
                {args.compile_options, args.compile_options_size}};
  Status status = findDevices(source);
  Result<Compilation> compiled =
      status ? compileEvenly(source) : status.error();
  return compiled ? loadProgram(std::move(source), std::move(*compiled),
                                args.executable)
                  : compiled.error();
}

/// The source comes along, since weights and other devices need a new compile.
static Result<std::string> serialize(const Source &source) {
  // A loaded program has dropped its code, and the compile cache still has it.
  Result<Compilation> compiled = source.compile();
  if (!compiled)
    return compiled.error();
  std::string bytes;
  nlohmann::json::to_cbor(
      {source.client->version, source.code, source.options,
       source.request.wholeResults,
       compiled->reply.encode() + pdx::write(*compiled->file)},
      bytes);
  return bytes;
}

static Status deserialize(abi::Executable_DeserializeAndLoad &args) {
  std::string version, rest;
  Source source{args.client, {}, {}};
  try {
    auto fields = nlohmann::json::from_cbor(std::string_view(
        args.serialized_executable, args.serialized_executable_size));
    auto targets = std::tie(version, source.code, source.options,
                            source.request.wholeResults, rest);
    targets = fields.get<std::tuple<std::string, std::string, std::string,
                                    std::vector<uint32_t>, std::string>>();
  } catch (const nlohmann::json::exception &) {
    return invalidArgument("this is no executable of pdev's, or it is damaged");
  }
  if (args.overridden_serialized_compile_options_size > 0)
    source.options.assign(args.overridden_serialized_compile_options,
                          args.overridden_serialized_compile_options_size);
  if (Status status = findDevices(source); !status)
    return status;
  std::string_view bytes = rest;
  Result<CompileReply> reply = CompileReply::decode(bytes);
  Result<pdx::File> file = reply ? pdx::read(bytes) : reply.error();
  bool fits =
      file && version == args.client->version &&
      std::ranges::equal(file->devices, source.devices, {}, &pdx::Device::name,
                         [](Device *device) { return device->own->getName(); });
  Result<Compilation> compiled =
      fits ? Compilation{std::move(*file), std::move(*reply)}
           : compileEvenly(source);
  return compiled ? loadProgram(std::move(source), std::move(*compiled),
                                args.loaded_executable)
                  : compiled.error();
}

static void describeMemory(abi::Executable_GetCompiledMemoryStats &args) {
  const Program &program = *args.executable->program;
  auto *start = reinterpret_cast<char *>(&args.generated_code_size_in_bytes);
  std::fill(start, reinterpret_cast<char *>(&args) + args.struct_size, 0);
  args.generated_code_size_in_bytes = program.codeBytes;
  args.argument_size_in_bytes = program.arguments.bytes;
  args.output_size_in_bytes = program.results.bytes;
  for (int64_t alias : program.traits.aliases)
    if (alias >= 0)
      args.alias_size_in_bytes +=
          static_cast<int64_t>(*program.arguments.types[alias].getByteSize());
  for (const pdx::Program &own : program.executable.getFile().programs)
    args.temp_size_in_bytes =
        std::max(args.temp_size_in_bytes, static_cast<int64_t>(own.arenaBytes));
  args.peak_memory_in_bytes = args.total_size_in_bytes =
      args.argument_size_in_bytes + args.output_size_in_bytes -
      args.alias_size_in_bytes + args.temp_size_in_bytes;
}

void pjrt::addProgramCalls(Table &table) {
  table.add<abi::Client_Compile>(
      [](auto &args) { return compileProgram(args); });
  table.add<abi::Executable_DeserializeAndLoad>(
      [](auto &args) { return deserialize(args); });
  table.add<abi::Executable_Serialize>([](auto &args) -> Status {
    Result<std::string> bytes = serialize(args.executable->program->source);
    if (!bytes)
      return bytes.error();
    give(args.serialized_bytes, args.serialized_bytes_size,
         args.serialized_executable, args.serialized_executable_deleter,
         std::move(*bytes));
    return {};
  });
  table.add<abi::Executable_GetCompileOptions>([](auto &args) {
    give(args.serialized_bytes, args.serialized_bytes_size,
         args.serialized_compile_options,
         args.serialized_compile_options_deleter,
         args.executable->program->source.options);
  });
  // JAX shows it as HLO, which only the source can be turned into.
  table.add<abi::Executable_OptimizedProgram>([](auto &args) {
    const std::string &code = args.executable->program->source.code;
    static constexpr std::string_view format = "mlir";
    lend(args.program->format, args.program->format_size, format);
    args.program->code_size =
        args.program->code
            ? code.copy(args.program->code, args.program->code_size)
            : code.size();
  });
  table.add<abi::Executable_Destroy>(
      [](auto &args) { delete args.executable; });
  table.add<abi::Executable_Name>([](auto &args) {
    lend(args.executable_name, args.executable_name_size,
         args.executable->program->executable.getFile().functionName);
  });
  table.add<abi::Executable_NumReplicas>(
      [](auto &args) { args.num_replicas = 1; });
  table.add<abi::Executable_NumPartitions>([](auto &args) {
    args.num_partitions = args.executable->program->source.devices.size();
  });
  table.add<abi::Executable_NumOutputs>([](auto &args) {
    args.num_outputs = args.executable->program->results.types.size();
  });
  table.add<abi::Executable_SizeOfGeneratedCodeInBytes>([](auto &args) {
    args.size_in_bytes = args.executable->program->codeBytes;
  });
  table.add<abi::Executable_GetCostAnalysis>([](auto &args) {
    lend(args.properties, args.num_properties, args.executable->program->costs);
  });
  table.add<abi::Executable_GetCompiledMemoryStats>(
      [](auto &args) { describeMemory(args); });
  table.add<abi::Executable_Fingerprint>([](auto &args) {
    lend(args.executable_fingerprint, args.executable_fingerprint_size,
         args.executable->program->fingerprint);
  });
  table.add<abi::Executable_OutputElementTypes>([](auto &args) {
    lend(args.output_types, args.num_output_types,
         args.executable->program->results.typeNumbers);
  });
  table.add<abi::Executable_OutputDimensions>([](auto &args) {
    lend(args.dim_sizes, args.num_outputs,
         args.executable->program->results.ranks);
    args.dims = args.executable->program->results.dims.data();
  });
  table.add<abi::Executable_OutputMemoryKinds>([](auto &args) {
    lend(args.memory_kinds, args.num_outputs,
         args.executable->program->results.kinds);
    args.memory_kind_sizes = args.executable->program->results.kindSizes.data();
  });
  table.add<abi::Executable_ParameterMemoryKinds>([](auto &args) {
    lend(args.memory_kinds, args.num_parameters,
         args.executable->program->arguments.kinds);
    args.memory_kind_sizes =
        args.executable->program->arguments.kindSizes.data();
  });
  table.add<abi::LoadedExecutable_Destroy>(
      [](auto &args) { delete args.executable; });
  table.add<abi::LoadedExecutable_Delete>(
      [](auto &args) { args.executable->isDeleted = true; });
  table.add<abi::LoadedExecutable_IsDeleted>(
      [](auto &args) { args.is_deleted = args.executable->isDeleted; });
  table.add<abi::LoadedExecutable_GetExecutable>([](auto &args) {
    args.executable = new ProgramRef{args.loaded_executable->program};
  });
  table.add<abi::LoadedExecutable_AddressableDevices>([](auto &args) {
    lend(args.addressable_devices, args.num_addressable_devices,
         args.executable->program->source.devices);
  });
  table.add<abi::LoadedExecutable_AddressableDeviceLogicalIds>([](auto &args) {
    lend(args.addressable_device_logical_ids,
         args.num_addressable_device_logical_ids,
         args.executable->program->logicalIds);
  });
  table.add<abi::LoadedExecutable_GetDeviceAssignment>([](auto &args) {
    give(args.serialized_bytes, args.serialized_bytes_size,
         args.serialized_device_assignment,
         args.serialized_device_assignment_deleter,
         writeAssignment(
             *readDeviceIds(args.executable->program->source.options)));
  });
}

/// A layout is its text.
void pjrt::addLayoutCalls(Table &table) {
  table.add<abi::Layouts_MemoryLayout_Destroy>(
      [](auto &args) { delete args.layout; });
  table.add<abi::Layouts_MemoryLayout_Serialize>([](auto &args) {
    give(args.serialized_bytes, args.serialized_bytes_size,
         args.serialized_layout, args.serialized_layout_deleter, *args.layout);
  });
  table.add<abi::Layouts_PJRT_Client_GetDefaultLayout>([](auto &args) {
    args.layout = new std::string(getRowMajor(args.num_dims));
  });
  table.add<abi::Layouts_PJRT_Buffer_MemoryLayout>([](auto &args) {
    args.layout = new std::string(getRowMajor(args.buffer->type.shape.size()));
  });
  table.add<abi::Layouts_PJRT_Executable_GetOutputLayouts>([](auto &args) {
    lend(args.layouts, args.num_outputs,
         args.executable->program->results.layoutPointers);
  });
  table.add<abi::Layouts_PJRT_Executable_GetParameterLayouts>([](auto &args) {
    lend(args.layouts, args.num_parameters,
         args.executable->program->arguments.layoutPointers);
  });
}

void pjrt::addShardingCalls(Table &table) {
  table.add<abi::Shardings_PJRT_Executable_ParameterShardings>([](auto &args) {
    lend(args.shardings, args.num_parameters,
         args.executable->program->arguments.shardingTexts);
    args.sharding_sizes =
        args.executable->program->arguments.shardingSizes.data();
  });
  table.add<abi::Shardings_PJRT_Executable_OutputShardings>([](auto &args) {
    lend(args.shardings, args.num_outputs,
         args.executable->program->results.shardingTexts);
    args.sharding_sizes =
        args.executable->program->results.shardingSizes.data();
  });
}
