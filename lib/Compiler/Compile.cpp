//===- Compile.cpp - From a module to an executable -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Compiler/Compile.h"

#include "ParallelDevice/Codegen/Arena.h"
#include "ParallelDevice/Codegen/CPU/NativeCode.h"
#include "ParallelDevice/Compiler/Pipelines.h"
#include "ParallelDevice/Support/ProgramABI.h"
#include "Signature.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::pdev;

static LogicalResult makePrograms(ModuleOp module,
                                  const CompileOptions &options) {
  const pd::Plan &plan = options.plan;
  ImportOptions import;
  import.function = plan.function;
  import.replicate = plan.replicate;
  DistributeOptions distribute;
  distribute.replicate = plan.replicate;
  import.ignoreDevices = plan.ignoreDevices;
  distribute.softPlacement = plan.softPlacement;
  for (const pd::DeviceName &device : plan.devices) {
    import.devices.push_back(device.str());
    distribute.devices.push_back(device.str());
  }
  for (const std::vector<pd::TensorSpec> &types : options.inputs) {
    import.types.push_back(llvm::join(
        llvm::map_range(types,
                        [](const pd::TensorSpec &type) { return type.str(); }),
        "|"));
    if (types.size() > 1)
      distribute.count = std::ssize(types);
  }

  PassManager passes(module.getContext());
  buildImportPipeline(passes, import);
  buildDistributePipeline(passes, distribute);
  buildOutlinePipeline(passes);
  return passes.run(module);
}

static LogicalResult lowerToLlvm(ModuleOp module, const pd::Plan &plan) {
  CpuOptions cpu;
  cpu.targetCpu = plan.targetCpu;
  PassManager passes(module.getContext());
  buildBufferizePipeline(passes);
  buildCpuPipeline(passes, cpu);
  return passes.run(module);
}

FailureOr<std::string> pdev::compile(ModuleOp module,
                                     const CompileOptions &options) {
  FailureOr<CpuTarget> target =
      CpuTarget::get(options.plan.targetCpu, module.getContext());
  if (failed(target) || failed(makePrograms(module, options)))
    return failure();
  if (options.format == OutputFormat::Mlir) {
    std::string text;
    llvm::raw_string_ostream(text) << module << '\n';
    return text;
  }

  FailureOr<pd::pdx::File> file = describeExecutable(module);
  if (failed(file) || failed(lowerToLlvm(module, options.plan)))
    return failure();
  SmallVector<std::string> entryPoints;
  for (pd::pdx::Program &program : file->programs) {
    program.arenaBytes = getArenaBytes(module.lookupSymbol(program.symbol));
    entryPoints.push_back(program.symbol);
  }
  if (options.format == OutputFormat::Llvm)
    return emitNativeCode(module, entryPoints, *target,
                          NativeFormat::LLVMAssembly);

  FailureOr<std::string> library =
      emitNativeCode(module, entryPoints, *target, NativeFormat::SharedLibrary);
  if (failed(library))
    return failure();
  file->code.push_back({pd::pdx::CodeKind::HostLibrary,
                        target->triple.getArchName().str(), target->level,
                        PDEV_PROGRAM_ABI_VERSION, std::move(*library)});
  if (pd::Status valid = pd::pdx::verify(*file); !valid)
    return module.emitError(valid.error().message);
  return pd::pdx::write(*file);
}
