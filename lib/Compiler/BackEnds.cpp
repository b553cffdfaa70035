//===- BackEnds.cpp - Each program to the code of its device --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "BackEnds.h"

#include "ParallelDevice/Codegen/GPU/DeviceCode.h"
#include "ParallelDevice/Compiler/Pipelines.h"
#include "ParallelDevice/Dialect/Exec/ExecOps.h"
#include "ParallelDevice/Support/ProgramABI.h"
#include "Signature.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/ADT/StringSet.h"

#include <map>

using namespace mlir;
using namespace mlir::pdev;
using pd::pdx::CodeKind;

/// Devices of different kinds that share a program each get their own.
void BackEnds::assignUnits(pd::pdx::File &file) {
  std::vector<pd::pdx::Program> shared = std::exchange(file.programs, {});
  std::map<std::pair<CodeKind, uint32_t>, uint32_t> programs;
  for (pd::pdx::Device &device : file.devices) {
    if (!device.program)
      continue;
    bool isReal = device.name.type == "GPU",
         isSimulated = device.name.type == "SIMGPU";
    CodeKind kind =
        isReal || isSimulated ? CodeKind::Cuda : CodeKind::HostLibrary;
    auto unit = llvm::find_if(
        units, [&](const Unit &unit) { return unit.kind == kind; });
    if (unit == units.end())
      unit = units.insert(unit, {kind});
    unit->hasRealGpu |= isReal;
    unit->hasSimulator |= isSimulated;
    auto [index, isNew] =
        programs.try_emplace({kind, *device.program}, file.programs.size());
    if (isNew) {
      unit->entryPoints.push_back(shared[*device.program].symbol);
      file.programs.push_back({static_cast<uint32_t>(unit - units.begin()),
                               unit->entryPoints.back()});
    }
    device.program = index->second;
  }
}

LogicalResult BackEnds::bufferize(Unit &unit) {
  CpuOptions cpu;
  cpu.targetCpu = plan.targetCpu;
  // Packed weights are second copies, for which a limit may leave no room.
  cpu.prepareWeights = plan.memoryLimit == 0;
  GpuOptions gpu;
  gpu.allowTf32 = plan.allowTf32;
  // Folding may still make sizes static that a program's ops do not fit.
  return runner.run("Bufferize", *unit.host, PassRunner::Verify::AtEnd,
                    [&](OpPassManager &passes) {
                      if (unit.kind == CodeKind::HostLibrary)
                        buildBufferizePipeline(passes, cpu);
                      else
                        buildGpuPipeline(passes, gpu);
                    });
}

LogicalResult BackEnds::lower(pd::pdx::File &file) {
  CpuOptions cpu;
  cpu.targetCpu = plan.targetCpu;
  for (Unit &unit : units) {
    bool isGpu = unit.kind == CodeKind::Cuda;
    if (isGpu) {
      unit.kernels =
          (*unit.host->getOps<gpu::GPUModuleOp>().begin()).getOperation();
      unit.kernels->remove();
    }
    if (failed(runner.run("Lower", *unit.host, PassRunner::Verify::Never,
                          [&](OpPassManager &passes) {
                            (isGpu ? buildHostPipeline
                                   : buildCpuPipeline)(passes, cpu);
                          })))
      return failure();
  }
  SmallVector<Operation *> programs;
  for (const pd::pdx::Program &program : file.programs)
    programs.push_back(units[program.code].host->lookupSymbol(program.symbol));
  describeMemory(programs, file);
  return success();
}

void BackEnds::print(raw_ostream &stream) const {
  for (const Unit &unit : units) {
    stream << *unit.host << '\n';
    if (unit.kernels)
      stream << **unit.kernels << '\n';
  }
}

FailureOr<pd::pdx::File> BackEnds::bufferize(ModuleOp module) {
  FailureOr<pd::pdx::File> file = describeExecutable(module);
  if (failed(file))
    return failure();
  if (failed(markWeights(module, *file, plan.weights)))
    return failure();
  context = module.getContext();
  assignUnits(*file);
  for (Unit &unit : units) {
    unit.host = ModuleOp::create(module.getLoc());
    llvm::StringSet<> own(llvm::from_range, unit.entryPoints);
    for (auto program :
         llvm::make_early_inc_range(module.getOps<func::FuncOp>())) {
      if (!own.contains(program.getName()))
        continue;
      if (&unit == &units.back())
        program->remove();
      unit.host->push_back(&unit == &units.back() ? program : program.clone());
    }
    if (failed(bufferize(unit)))
      return failure();
  }
  for (pd::pdx::Program &program : file->programs) {
    Unit &unit = units[program.code];
    program.preparations =
        describePreparations(unit.host->lookupSymbol(program.symbol));
    for (pd::pdx::Preparation &preparation : program.preparations) {
      // Levels may round a function differently.
      preparation.key += target.level;
      if (!llvm::is_contained(unit.entryPoints, preparation.symbol))
        unit.entryPoints.push_back(preparation.symbol);
    }
  }
  return file;
}

static SmallVector<std::string> getKernelNames(Operation *kernels) {
  SmallVector<std::string> names;
  for (auto function : kernels->getRegion(0).getOps<LLVM::LLVMFuncOp>())
    if (function.isPublic() && !function.isExternal())
      names.push_back(function.getName().str());
  return names;
}

FailureOr<std::string> BackEnds::emitPtxOf(const Unit &unit) const {
  return translateAndEmit(*unit.kernels, [&](llvm::Module &code) {
    return emitPtx(code, getKernelNames(*unit.kernels),
                   plan.gpuArch.empty() ? "sm_80" : plan.gpuArch);
  });
}

LogicalResult BackEnds::emitKernels(const Unit &unit,
                                    pd::pdx::Code &code) const {
  code.constants =
      unit.kernels.get()
          ->getAttrOfType<StringAttr>(exec::ExecDialect::constantsAttrName)
          .str();
  FailureOr<std::string> ptx = std::string(), library = std::string();
  if (unit.hasRealGpu || !plan.gpuArch.empty())
    ptx = emitPtxOf(unit);
  if (unit.hasSimulator && succeeded(ptx))
    library = translateAndEmit(*unit.kernels, [&](llvm::Module &kernels) {
      return emitSimulatorLibrary(kernels, getKernelNames(*unit.kernels),
                                  target);
    });
  if (failed(ptx) || failed(library))
    return failure();
  code.ptx = std::move(*ptx);
  code.simulatorLibrary = std::move(*library);
  return success();
}

FailureOr<std::string> BackEnds::emit(pd::pdx::File file, OutputFormat format) {
  TimingScope timer = runner.timing.nest("Generate native code");
  std::string text;
  for (const Unit &unit : units) {
    if (format == OutputFormat::Ptx) {
      if (unit.kind == CodeKind::Cuda)
        return emitPtxOf(unit);
      continue;
    }
    std::string level;
    FailureOr<std::string> host =
        translateAndEmit(*unit.host, [&](llvm::Module &code) {
          level = getNeededLevel(code, target);
          return emitNativeCode(code, unit.entryPoints, target,
                                format == OutputFormat::Llvm
                                    ? NativeFormat::LLVMAssembly
                                    : NativeFormat::SharedLibrary);
        });
    if (failed(host))
      return failure();
    if (format == OutputFormat::Llvm) {
      text += *host;
      continue;
    }
    file.code.push_back({unit.kind, target.triple.getArchName().str(), level,
                         PDEV_PROGRAM_ABI_VERSION, std::move(*host)});
    if (unit.kind == CodeKind::Cuda &&
        failed(emitKernels(unit, file.code.back())))
      return failure();
  }
  if (format == OutputFormat::Ptx)
    return emitError(UnknownLoc::get(context),
                     "there is no PTX, since no program runs on a GPU; "
                     "name one with --devices");
  if (format == OutputFormat::Llvm)
    return text;
  if (pd::Status valid = pd::pdx::verify(file); !valid)
    return emitError(UnknownLoc::get(context), valid.error().message);
  return pd::pdx::write(file);
}
