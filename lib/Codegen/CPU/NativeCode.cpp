//===- NativeCode.cpp - From LLVM dialect to a library --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Codegen/CPU/NativeCode.h"

#include "CPU/Link.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

using namespace mlir;
using namespace mlir::pdev;

static llvm::Expected<std::unique_ptr<llvm::TargetMachine>>
createTargetMachine(const CpuTarget &target) {
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  std::string error;
  const llvm::Target *backEnd =
      llvm::TargetRegistry::lookupTarget(target.triple, error);
  if (!backEnd)
    return llvm::createStringError(error);
  return std::unique_ptr<llvm::TargetMachine>(
      backEnd->createTargetMachine(target.triple, target.level, "",
                                   llvm::TargetOptions(), llvm::Reloc::PIC_));
}

/// LLVM calls these to round to bf16, and libgcc has them only from version 13.
static void defineBFloatRounding(llvm::Module &module) {
  llvm::IRBuilder<> b(module.getContext());
  for (auto [name, type] : {std::pair("__truncsfbf2", b.getFloatTy()),
                            std::pair("__truncdfbf2", b.getDoubleTy())}) {
    auto *function = llvm::Function::Create(
        llvm::FunctionType::get(b.getBFloatTy(), type, false),
        llvm::Function::WeakAnyLinkage, name, module);
    function->setVisibility(llvm::Function::HiddenVisibility);
    b.SetInsertPoint(
        llvm::BasicBlock::Create(module.getContext(), "", function));
    llvm::Value *value = b.CreateFPCast(function->getArg(0), b.getFloatTy());
    llvm::Value *bits = b.CreateBitCast(value, b.getInt32Ty());
    llvm::Value *isOdd = b.CreateAnd(b.CreateLShr(bits, 16), 1);
    bits = b.CreateAdd(bits, b.CreateAdd(isOdd, b.getInt32(0x7FFF)));
    bits =
        b.CreateSelect(b.CreateFCmpUNO(value, value), b.getInt16(0x7FC0),
                       b.CreateTrunc(b.CreateLShr(bits, 16), b.getInt16Ty()));
    b.CreateRet(b.CreateBitCast(bits, b.getBFloatTy()));
  }
}

static void setAttributes(llvm::Module &module,
                          ArrayRef<std::string> entryPoints,
                          const CpuTarget &target) {
  for (llvm::Function &function : module) {
    function.setDoesNotThrow();
    if (function.isDeclaration())
      continue;
    function.addFnAttr("target-cpu", target.level);
    function.addFnAttr("tune-cpu", target.tuning);
    function.addFnAttr("prefer-vector-width",
                       std::to_string(target.nativeVectorBits));
    // Profilers and debuggers can then unwind through generated code.
    function.setUWTableKind(llvm::UWTableKind::Default);
    if (!llvm::is_contained(entryPoints, function.getName())) {
      function.setLinkage(llvm::Function::InternalLinkage);
      function.addFnAttr(llvm::Attribute::NoInline);
    }
  }
}

static void optimize(llvm::Module &module, llvm::TargetMachine &machine) {
  // The kernels are vectorised and unrolled already.
  llvm::PipelineTuningOptions tuning;
  tuning.LoopVectorization = tuning.LoopInterleaving = false;
  tuning.LoopUnrolling = tuning.SLPVectorization = false;
  llvm::PassBuilder builder(&machine, tuning);
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager callGraph;
  llvm::ModuleAnalysisManager modules;
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(callGraph);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, callGraph, modules);
  builder.buildPerModuleDefaultPipeline(llvm::OptimizationLevel::O2)
      .run(module, modules);
}

FailureOr<std::string> pdev::emitNativeCode(ModuleOp module,
                                            ArrayRef<std::string> entryPoints,
                                            const CpuTarget &target,
                                            NativeFormat format) {
  Location loc = UnknownLoc::get(module.getContext());
  auto machine = createTargetMachine(target);
  if (!machine)
    return emitError(loc, llvm::toString(machine.takeError()));
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> code =
      translateModuleToLLVMIR(module, context, "pdev");
  if (!code)
    return failure();
  code->setTargetTriple(target.triple);
  code->setDataLayout((*machine)->createDataLayout());
  setAttributes(*code, entryPoints, target);
  optimize(*code, **machine);

  SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  if (format == NativeFormat::LLVMAssembly) {
    code->print(stream, nullptr);
    return std::string(bytes);
  }
  defineBFloatRounding(*code);
  llvm::legacy::PassManager backEnd;
  if ((*machine)->addPassesToEmitFile(backEnd, stream, nullptr,
                                      llvm::CodeGenFileType::ObjectFile))
    return emitError(loc, "LLVM cannot write object files for this target");
  backEnd.run(*code);
  llvm::Expected<std::string> library = linkSharedLibrary(bytes);
  if (!library)
    return emitError(loc, "cannot link: ")
           << llvm::toString(library.takeError());
  return std::move(*library);
}
