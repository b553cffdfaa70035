//===- Compile.cpp - From a module to an executable -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Compiler/Compile.h"

#include "BackEnds.h"
#include "DevicePasses.h"
#include "Fingerprint.h"
#include "ParallelDevice/Compiler/Pipelines.h"
#include "ParallelDevice/Import/StableHLO/Passes.h"
#include "ParallelDevice/Support/MeshFlags.h"
#include "ParallelDevice/Transforms/Passes.h"
#include "Probes.h"
#include "Report.h"
#include "RoundingNoise.h"
#include "Seeds.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::pdev;

namespace {
class Compiler {
public:
  Compiler(ModuleOp module, const PassRunner &runner, CpuTarget target,
           const DevicePasses &devicePasses)
      : module(module), runner(runner), options(runner.options),
        plan(options.plan), target(std::move(target)),
        devicePasses(devicePasses) {
    for (const pd::DeviceName &device : plan.devices)
      devices.push_back(device.str());
  }
  FailureOr<CompileOutput> run();

private:
  using Verify = PassRunner::Verify;

  LogicalResult import();
  /// What the partitioner does to save memory. 0 stands for nothing.
  struct Savings {
    /// It bounds the partitioner's estimate.
    int64_t budget = 0;
    int64_t microbatches = 0;
  };

  LogicalResult partition(Savings savings);
  LogicalResult distribute();
  LogicalResult outline() {
    return success(succeeded(runner.run("Outline", module, Verify::AtEnd,
                                        buildOutlinePipeline)) &&
                   succeeded(devicePasses.run(module, runner)));
  }
  LogicalResult runPhase(Phase phase);
  FailureOr<int64_t> measurePeakBytes(Savings savings) const;
  Savings findSavings() const;
  LogicalResult checkMemory() const;
  LogicalResult instrument(func::FuncOp function);

  ModuleOp module;
  const PassRunner &runner;
  const CompileOptions &options;
  const pd::Plan &plan;
  CpuTarget target;
  const DevicePasses &devicePasses;
  BackEnds backEnds{runner, target};
  SmallVector<std::string> devices;
  std::string fingerprint;
  /// Without its code.
  pd::pdx::File file;
  Report report;
  CompileOutput result;
};
} // namespace

/// The caller of a function of plain tensors passes and gets whole values.
static LogicalResult verifyWholeSignature(func::FuncOp function) {
  for (ArrayAttr all : {function.getArgAttrsAttr(), function.getResAttrsAttr()})
    for (Attribute own : all ? all.getValue() : ArrayRef<Attribute>())
      if (auto layout = cast<DictionaryAttr>(own).getAs<LayoutAttr>(
              PdevDialect::layoutAttrName);
          layout && !layout.getPartialAxes().empty())
        return function.emitError(
            "an argument or a result has a partial layout; to pass a term for "
            "each device, give it a !pdev.tensor type");
  return success();
}

LogicalResult Compiler::import() {
  ImportOptions import;
  import.function = plan.function;
  import.replicate = plan.replicate;
  import.ignoreDevices = plan.ignoreDevices;
  import.replacesMesh = !plan.mesh.empty() || plan.oneDevice || plan.replicate;
  import.devices = ArrayRef(devices);
  import.isForPjrt = options.pjrt.has_value();
  if (options.pjrt)
    import.wholeResults = ArrayRef(options.pjrt->wholeResults);
  for (const std::vector<pd::TensorSpec> &types : options.inputs)
    import.types.push_back(llvm::join(
        llvm::map_range(types,
                        [](const pd::TensorSpec &type) { return type.str(); }),
        "|"));
  if (failed(runner.run(
          "Select the entry", module, Verify::AtEnd,
          [&](OpPassManager &passes) { addEntrySelection(passes, import); })))
    return failure();
  for (auto function : module.getOps<func::FuncOp>())
    if (failed(verifyWholeSignature(function)))
      return failure();
  fingerprint = getFingerprint(module);
  // These passes give the user's ops their actual types, and the verifier finds
  // those that do not fit them.
  return runner.run(
      "Import", module, Verify::EachPass, [&](OpPassManager &passes) {
        addEntryImport(passes, import);
        if (plan.oneDevice)
          passes.addPass(createReadLayoutsPass({.oneDevice = true}));
        if (plan.oneDevice && plan.microbatches == 0)
          return;
        passes.addPass(createReadLayoutsPass(
            {.mesh = plan.mesh,
             .shard = llvm::to_vector(plan.shards),
             .devices = SmallVector<std::string>(
                 ArrayRef(devices).take_front(plan.oneDevice ? 1 : SIZE_MAX)),
             .replicate = plan.replicate,
             .pipeline = plan.pipeline,
             .stage = llvm::to_vector(plan.stages),
             .microbatches = plan.microbatches,
             .batch = llvm::to_vector(plan.batch)}));
      });
}

LogicalResult Compiler::partition(Savings savings) {
  if (llvm::none_of(module.getOps<func::FuncOp>(), [](func::FuncOp function) {
        return function->hasAttr(PdevDialect::meshAttrName);
      }))
    return success();
  for (auto function : module.getOps<func::FuncOp>())
    if (savings.microbatches > 0 &&
        function->hasAttr(PdevDialect::meshAttrName))
      function->setAttr(
          PdevDialect::microbatchesAttrName,
          Builder(function).getI64IntegerAttr(savings.microbatches));
  PartitionOptions partition;
  partition.chooseLayouts = llvm::is_contained(plan.shards, "auto");
  partition.memoryLimit = savings.budget;
  return runner.run("Partition", module, Verify::AtEnd,
                    [&](OpPassManager &passes) {
                      buildPartitionPipeline(passes, partition);
                    });
}

LogicalResult Compiler::distribute() {
  DistributeOptions distribute;
  distribute.replicate = plan.replicate;
  distribute.softPlacement = plan.softPlacement;
  distribute.devices = ArrayRef(devices);
  SmallVector<std::string> deviceTypes = devicePasses.getTypes();
  llvm::append_range(deviceTypes, plan.deviceTypes);
  distribute.deviceTypes = ArrayRef(deviceTypes);
  for (const std::vector<pd::TensorSpec> &types : options.inputs)
    if (types.size() > 1)
      distribute.count = std::ssize(types);
  return runner.run("Distribute", module, Verify::AtEnd,
                    [&](OpPassManager &passes) {
                      buildDistributePipeline(passes, distribute);
                    });
}

LogicalResult Compiler::checkMemory() const {
  int64_t peak = *llvm::max_element(report.peakBytes);
  // What a comparison adds to the program is not held against it.
  if (plan.memoryLimit == 0 || peak <= plan.memoryLimit ||
      options.instrumentation.probe || options.instrumentation.fixedSeeds)
    return success();
  InFlightDiagnostic error = emitError(module->getLoc(), "a device needs ")
                             << peak << " bytes, and the memory limit is "
                             << plan.memoryLimit;
  error.attachNote()
      << "raise the limit, add devices, split more arguments, or "
         "give --microbatches and --batch";
  return error;
}

FailureOr<int64_t> Compiler::measurePeakBytes(Savings savings) const {
  ScopedDiagnosticHandler quiet(module->getContext(),
                                [](Diagnostic &) { return success(); });
  OwningOpRef<ModuleOp> copy = cast<ModuleOp>(module->clone());
  Compiler trial(*copy, runner, target, devicePasses);
  if (failed(trial.partition(savings)) || failed(trial.distribute()))
    return failure();
  trial.report.addTraffic(*copy);
  if (failed(trial.outline()))
    return failure();
  FailureOr<pd::pdx::File> file = trial.backEnds.bufferize(*copy);
  if (failed(file) || failed(trial.backEnds.lower(*file)))
    return failure();
  trial.report.addMemory(*file);
  return *llvm::max_element(trial.report.peakBytes);
}

/// The partitioner cannot foresee fusion and buffer reuse, so ever smaller
/// budgets are tried until the real plan fits, and then ever more microbatches.
Compiler::Savings Compiler::findSavings() const {
  if (plan.memoryLimit == 0)
    return {};
  Savings leanest;
  int64_t leastPeak = INT64_MAX;
  auto measure = [&](Savings savings) {
    int64_t peak = measurePeakBytes(savings).value_or(INT64_MAX);
    if (peak < leastPeak) {
      leanest = savings;
      leastPeak = peak;
    }
    return peak;
  };
  for (double share : {0.0, 1.0, 0.8, 0.5, 1e-9}) {
    auto budget = static_cast<int64_t>(std::ceil(
        share *
        static_cast<double>(std::min(plan.memoryLimit, INT64_MAX / 2))));
    if (int64_t peak = measure({budget});
        peak == INT64_MAX || peak <= plan.memoryLimit)
      return {budget};
  }
  bool isAutomatic = llvm::is_contained(plan.shards, "auto") ||
                     (plan.shards.empty() && !plan.mesh.empty());
  if (plan.microbatches > 0 || !isAutomatic)
    return leanest;

  // The accumulators come first, so two microbatches may still save nothing.
  int64_t last = INT64_MAX, leanBudget = leanest.budget;
  for (int64_t count = 2; count <= pd::maxMicrobatches; count *= 2) {
    int64_t peak = measure({0, count});
    if (peak > plan.memoryLimit && peak != INT64_MAX && leanBudget != 0)
      peak = std::min(peak, measure({leanBudget, count}));
    if (peak <= plan.memoryLimit || peak > last - last / 64)
      break;
    last = peak;
  }
  return leanest;
}

LogicalResult Compiler::instrument(func::FuncOp function) {
  if (options.instrumentation.probe)
    result.probes = addProbes(function);
  if (options.instrumentation.fixedSeeds)
    fixSeeds(function);
  if (!options.instrumentation.roundingNoise)
    return success();
  // The noise comes from a variable, which a manual region could not read.
  if (failed(runner.run("Unroll", module, Verify::AtEnd,
                        [](OpPassManager &passes) {
                          passes.addPass(createUnrollManualPass());
                        })))
    return failure();
  addRoundingNoise(function, plan.allowTf32);
  return success();
}

static pd::PjrtReply describeForPjrt(ModuleOp module) {
  auto take = [&](StringRef name) {
    auto list = dyn_cast_or_null<DenseI64ArrayAttr>(module->removeAttr(name));
    return list ? list.asArrayRef().vec() : std::vector<int64_t>();
  };
  pd::PjrtReply reply{.aliases = take(aliasesAttrName),
                      .emptyArguments = take(emptyArgumentsAttrName),
                      .isBounded = true};
  if (auto kinds =
          dyn_cast_or_null<ArrayAttr>(module->removeAttr(memoryKindsAttrName)))
    for (StringRef kind : kinds.getAsValueRange<StringAttr>())
      reply.memoryKinds.push_back(kind.str());
  module.walk([&](Operation *op) {
    if (auto call = dyn_cast<HostCallOp>(op))
      reply.callbacks.push_back(call.getIdAttr().getInt());
    reply.isBounded &= !isa<HostCallOp, scf::WhileOp>(op);
    reply.multiplies |= isa<ConvolutionOp, linalg::ContractOp>(op);
  });
  return reply;
}

LogicalResult Compiler::runPhase(Phase phase) {
  switch (phase) {
  case Phase::Import:
    options.onStage("importing (1 of 5)");
    if (failed(import()))
      return failure();
    if (options.pjrt)
      result.pjrt = describeForPjrt(module);
    report.addGivenLayouts(module);
    for (auto function : llvm::to_vector(module.getOps<func::FuncOp>()))
      if (function.isPublic() && !function.isExternal() &&
          failed(instrument(function)))
        return failure();
    return success();
  case Phase::Partition:
    options.onStage("distributing (2 of 5)");
    return partition(findSavings());
  case Phase::Distribute:
    if (failed(distribute()))
      return failure();
    report.addTraffic(module);
    return success();
  case Phase::Outline:
    options.onStage("specialising (3 of 5)");
    if (failed(outline()))
      return failure();
    report.addWork(module);
    return success();
  case Phase::Bufferize: {
    options.onStage("fusing and emitting kernels (4 of 5)");
    FailureOr<pd::pdx::File> described = backEnds.bufferize(module);
    if (failed(described))
      return failure();
    file = std::move(*described);
    return success();
  }
  case Phase::Lower:
    if (failed(backEnds.lower(file)))
      return failure();
    report.addMemory(file);
    return checkMemory();
  }
  llvm_unreachable("every phase has a case");
}

FailureOr<CompileOutput> Compiler::run() {
  Phase last = options.lastPhase.value_or(Phase::Lower);
  // The report and the memory limit need the kernels' memory too.
  if (options.report || (plan.memoryLimit > 0 && last == Phase::Outline))
    last = Phase::Lower;
  for (Phase phase : llvm::enum_seq_inclusive(
           Phase::Import, last, llvm::force_iteration_on_noniterable_enum)) {
    if (failed(runPhase(phase)))
      return failure();
    if (phase != options.lastPhase)
      continue;
    llvm::raw_string_ostream stream(result.bytes);
    if (phase < Phase::Bufferize)
      stream << module << '\n';
    else
      backEnds.print(stream);
  }
  if (options.report)
    result.reports = {report.toText(), report.toJson(), report.toHtml()};
  if (options.lastPhase)
    return std::move(result);

  file.fingerprint = fingerprint;
  options.onStage("generating native code (5 of 5)");
  FailureOr<std::string> output =
      backEnds.emit(std::move(file), options.format);
  if (failed(output))
    return failure();
  result.bytes = std::move(*output);
  return std::move(result);
}

FailureOr<CompileOutput> pdev::compile(ModuleOp module,
                                       const CompileOptions &options,
                                       TimingScope &timing) {
  FailureOr<CpuTarget> target =
      CpuTarget::get(options.plan.targetCpu, module.getContext());
  if (failed(target))
    return failure();
  DevicePasses devicePasses;
  for (const std::string &path : options.plan.compilerPlugins)
    if (failed(devicePasses.loadPlugin(path, module.getContext())))
      return failure();
  PassRunner runner(options, timing);
  return Compiler(module, runner, *target, devicePasses).run();
}
