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
#include "ParallelDevice/Transforms/Passes.h"
#include "Probes.h"
#include "Report.h"
#include "RoundingNoise.h"
#include "Seeds.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::pdev;

namespace {
class Compiler {
public:
  Compiler(ModuleOp module, const CompileOptions &options, CpuTarget target,
           const DevicePasses &devicePasses)
      : module(module), options(options), plan(options.plan),
        target(std::move(target)), devicePasses(devicePasses) {
    for (const pd::DeviceName &device : plan.devices)
      devices.push_back(device.str());
  }
  FailureOr<Compilation> run();

private:
  LogicalResult runPasses(function_ref<void(PassManager &)> build) {
    PassManager passes(module.getContext());
    build(passes);
    return passes.run(module);
  }
  LogicalResult import();
  /// `memoryBudget` bounds the partitioner's estimate, unless it is 0.
  LogicalResult distribute(int64_t memoryBudget);
  LogicalResult outline() {
    return success(succeeded(runPasses(buildOutlinePipeline)) &&
                   succeeded(devicePasses.run(module)));
  }
  FailureOr<int64_t> measurePeakBytes(int64_t memoryBudget) const;
  int64_t findMemoryBudget() const;
  /// Returns the file, without its code.
  FailureOr<pd::pdx::File> lowerToLlvm() { return backEnds.lower(module); }
  LogicalResult checkMemory(const pd::pdx::File &file) const;
  void instrument(func::FuncOp function, Compilation &result) const;

  ModuleOp module;
  const CompileOptions &options;
  const pd::Plan &plan;
  CpuTarget target;
  const DevicePasses &devicePasses;
  BackEnds backEnds{plan, target};
  SmallVector<std::string> devices;
  std::string fingerprint;
};
} // namespace

LogicalResult Compiler::import() {
  ImportOptions import;
  import.function = plan.function;
  import.replicate = plan.replicate;
  import.ignoreDevices = plan.ignoreDevices;
  import.devices = ArrayRef(devices);
  for (const std::vector<pd::TensorSpec> &types : options.inputs)
    import.types.push_back(llvm::join(
        llvm::map_range(types,
                        [](const pd::TensorSpec &type) { return type.str(); }),
        "|"));
  if (failed(runPasses(
          [&](PassManager &passes) { addEntrySelection(passes, import); })))
    return failure();
  fingerprint = getFingerprint(module);
  return runPasses([&](PassManager &passes) {
    addEntryImport(passes, import);
    passes.addPass(
        createReadLayoutsPass({plan.mesh, llvm::to_vector(plan.shards), devices,
                               plan.replicate, plan.oneDevice}));
  });
}

LogicalResult Compiler::distribute(int64_t memoryBudget) {
  PartitionOptions partition;
  partition.chooseLayouts = llvm::is_contained(plan.shards, "auto");
  partition.memoryLimit = memoryBudget;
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
  return runPasses([&](PassManager &passes) {
    if (llvm::any_of(module.getOps<func::FuncOp>(), [](func::FuncOp function) {
          return function->hasAttr(PdevDialect::meshAttrName);
        }))
      buildPartitionPipeline(passes, partition);
    buildDistributePipeline(passes, distribute);
  });
}

LogicalResult Compiler::checkMemory(const pd::pdx::File &file) const {
  int64_t peak = *llvm::max_element(getPeakBytes(file));
  // What a comparison adds to the program is not held against it.
  if (plan.memoryLimit == 0 || peak <= plan.memoryLimit || options.probe ||
      options.fixedSeeds)
    return success();
  InFlightDiagnostic error = emitError(module->getLoc(), "a device needs ")
                             << peak << " bytes, and the memory limit is "
                             << plan.memoryLimit;
  error.attachNote() << "raise the limit, add devices, or split more arguments";
  return error;
}

FailureOr<int64_t> Compiler::measurePeakBytes(int64_t memoryBudget) const {
  ScopedDiagnosticHandler quiet(module->getContext(),
                                [](Diagnostic &) { return success(); });
  OwningOpRef<ModuleOp> copy = cast<ModuleOp>(module->clone());
  Compiler trial(*copy, options, target, devicePasses);
  if (failed(trial.distribute(memoryBudget)) || failed(trial.outline()))
    return failure();
  FailureOr<pd::pdx::File> file = trial.lowerToLlvm();
  if (failed(file))
    return failure();
  return *llvm::max_element(getPeakBytes(*file));
}

/// The partitioner cannot foresee fusion and buffer reuse, so ever smaller
/// budgets are tried until the real plan fits.
int64_t Compiler::findMemoryBudget() const {
  if (plan.memoryLimit == 0)
    return 0;
  std::pair<int64_t, int64_t> leanest(INT64_MAX, 0);
  for (double share : {0.0, 1.0, 0.8, 0.5, 1e-9}) {
    auto budget = static_cast<int64_t>(std::ceil(
        share *
        static_cast<double>(std::min(plan.memoryLimit, INT64_MAX / 2))));
    FailureOr<int64_t> peak = measurePeakBytes(budget);
    if (failed(peak) || *peak <= plan.memoryLimit)
      return budget;
    leanest = std::min(leanest, {*peak, budget});
  }
  return leanest.second;
}

void Compiler::instrument(func::FuncOp function, Compilation &result) const {
  if (options.probe)
    result.probes = addProbes(function);
  if (options.fixedSeeds)
    fixSeeds(function);
  if (options.roundingNoise)
    addRoundingNoise(function, plan.allowTf32);
}

FailureOr<Compilation> Compiler::run() {
  Compilation result;
  options.onStage("importing (1 of 5)");
  if (failed(import()))
    return failure();
  for (auto function : module.getOps<func::FuncOp>())
    if (function.isPublic() && !function.isExternal())
      instrument(function, result);
  options.onStage("distributing (2 of 5)");
  if (failed(distribute(findMemoryBudget())))
    return failure();

  Report report;
  if (options.report)
    report.addTraffic(module);
  options.onStage("specialising (3 of 5)");
  if (failed(outline()))
    return failure();
  if (options.report)
    report.addWork(module);
  if (options.format == OutputFormat::Mlir) {
    llvm::raw_string_ostream(result.output) << module << '\n';
    if (!options.report && plan.memoryLimit == 0)
      return result;
  }

  options.onStage("fusing and emitting kernels (4 of 5)");
  FailureOr<pd::pdx::File> file = lowerToLlvm();
  if (failed(file) || failed(checkMemory(*file)))
    return failure();
  if (options.report) {
    report.peakBytes = getPeakBytes(*file);
    result.textReport = report.toText();
    result.jsonReport = report.toJson();
    result.htmlReport = report.toHtml();
  }
  if (options.format == OutputFormat::Mlir)
    return result;
  file->fingerprint = fingerprint;
  options.onStage("generating native code (5 of 5)");
  FailureOr<std::string> output =
      backEnds.emit(std::move(*file), options.format);
  if (failed(output))
    return failure();
  result.output = std::move(*output);
  return result;
}

FailureOr<Compilation> pdev::compile(ModuleOp module,
                                     const CompileOptions &options) {
  FailureOr<CpuTarget> target =
      CpuTarget::get(options.plan.targetCpu, module.getContext());
  if (failed(target))
    return failure();
  DevicePasses devicePasses;
  for (const std::string &path : options.plan.compilerPlugins)
    if (failed(devicePasses.loadPlugin(path, module.getContext())))
      return failure();
  return Compiler(module, options, *target, devicePasses).run();
}
