//===- NativeCode.cpp - From LLVM dialect to a library --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Codegen/CPU/NativeCode.h"

#include "CPU/Link.h"
#include "CPU/SplitModule.h"
#include "Optimize.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/Analysis/CFG.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Support/ThreadPool.h"
#include "llvm/Target/TargetMachine.h"
#include <set>

using namespace mlir;
using namespace mlir::pdev;

static llvm::Expected<std::unique_ptr<llvm::TargetMachine>>
createTargetMachine(const CpuTarget &target) {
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

static bool usesBFloat(const llvm::Function &function) {
  return llvm::any_of(
      llvm::instructions(function), [](const llvm::Instruction &instruction) {
        return instruction.getType()->getScalarType()->isBFloatTy();
      });
}

/// The feature beyond the level that `function` needs, or the empty string.
static StringRef getFeature(const llvm::Function &function,
                            const CpuTarget &target) {
  for (const llvm::Instruction &instruction : llvm::instructions(function)) {
    const auto *call = dyn_cast<llvm::IntrinsicInst>(&instruction);
    StringRef name = call ? call->getCalledFunction()->getName() : "";
    if (name.contains(".vpdpbusd."))
      return target.hasAvx512Vnni ? "avx512vnni" : "avxvnni";
    if (name.contains(".dpbf16ps."))
      return "avx512bf16";
  }
  return "";
}

std::string pdev::getNeededLevel(const llvm::Module &code,
                                 const CpuTarget &target) {
  std::set<StringRef> features;
  for (const llvm::Function &function : code)
    features.insert(getFeature(function, target));
  features.insert("");
  return target.level + llvm::join(features, "+");
}

static void setAttributes(llvm::Module &module,
                          ArrayRef<std::string> entryPoints,
                          const CpuTarget &target) {
  for (llvm::Function &function : module) {
    function.setDoesNotThrow();
    if (function.isDeclaration())
      continue;
    function.addFnAttr("target-cpu", target.level);
    if (StringRef feature = getFeature(function, target); !feature.empty())
      function.addFnAttr("target-features", ("+" + feature).str());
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

/// Kernels arrive vectorised and unrolled, and nothing is inlined. So one round
/// of O2's scalar passes gives code as fast, in much less time.
static constexpr StringLiteral cpuPipeline =
    "function(early-cse,simplifycfg),ipsccp,"
    "function(sroa,instcombine<no-verify-fixpoint>,simplifycfg,reassociate,"
    "loop-mssa(loop-rotate,licm,simple-loop-unswitch),"
    "loop(loop-idiom,indvars,loop-deletion),early-cse<memssa>,"
    "correlated-propagation,vector-combine,simplifycfg,"
    "instcombine<no-verify-fixpoint>,loop-mssa(licm),adce,simplifycfg),"
    "globaldce";

/// An entry point without loops runs each instruction once, and then starts
/// kernels. Optimising it would take far longer than all its calls could gain.
static void spareStraightCode(llvm::Module &code) {
  for (llvm::Function &function : code) {
    if (function.isDeclaration() ||
        function.hasFnAttribute(llvm::Attribute::NoInline))
      continue;
    SmallVector<std::pair<const llvm::BasicBlock *, const llvm::BasicBlock *>>
        backEdges;
    llvm::FindFunctionBackedges(function, backEdges);
    if (!backEdges.empty())
      continue;
    function.addFnAttr(llvm::Attribute::NoInline);
    function.addFnAttr(llvm::Attribute::OptimizeNone);
  }
}

static llvm::Expected<std::string> emitObject(llvm::Module &code,
                                              llvm::TargetMachine &machine) {
  optimize(code, machine, cpuPipeline);
  if (llvm::any_of(code, usesBFloat))
    defineBFloatRounding(code);
  return emitFile(code, machine, llvm::CodeGenFileType::ObjectFile);
}

static llvm::Expected<std::string> emitPart(ArrayRef<char> bitcode,
                                            const CpuTarget &target) {
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  auto code = llvm::parseBitcodeFile(
      {StringRef(bitcode.data(), bitcode.size()), "part"}, context);
  if (!code)
    return code.takeError();
  auto machine = createTargetMachine(target);
  return machine ? emitObject(**code, **machine) : machine.takeError();
}

static llvm::Expected<std::vector<std::string>>
emitObjects(llvm::Module &code, llvm::TargetMachine &machine,
            const CpuTarget &target) {
  std::vector<SmallVector<char, 0>> parts = splitModule(code);
  std::vector<std::optional<llvm::Expected<std::string>>> results(parts.size() +
                                                                  1);
  auto emit = [&](size_t index) {
    results[index].emplace(index == 0 ? emitObject(code, machine)
                                      : emitPart(parts[index - 1], target));
  };
  if (parts.empty()) {
    emit(0);
  } else {
    llvm::DefaultThreadPool threads;
    for (size_t index : llvm::seq(results.size()))
      threads.async(emit, index);
    threads.wait();
  }

  std::vector<std::string> objects;
  llvm::Error errors = llvm::Error::success();
  for (auto &result : results)
    errors = llvm::joinErrors(
        std::move(errors), std::move(*result).moveInto(objects.emplace_back()));
  if (errors)
    return errors;
  return objects;
}

llvm::Expected<std::string>
pdev::emitNativeCode(llvm::Module &code, ArrayRef<std::string> entryPoints,
                     const CpuTarget &target, NativeFormat format) {
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  auto machine = createTargetMachine(target);
  if (!machine)
    return machine.takeError();
  code.setTargetTriple(target.triple);
  code.setDataLayout((*machine)->createDataLayout());
  setAttributes(code, entryPoints, target);
  spareStraightCode(code);

  if (format == NativeFormat::LLVMAssembly) {
    optimize(code, **machine, cpuPipeline);
    std::string text;
    llvm::raw_string_ostream(text) << code;
    return text;
  }
  llvm::Expected<std::vector<std::string>> objects =
      emitObjects(code, **machine, target);
  if (!objects)
    return objects.takeError();
  llvm::Expected<std::string> library = linkSharedLibrary(*objects);
  if (!library)
    return llvm::createStringError("cannot link: " +
                                   llvm::toString(library.takeError()));
  return library;
}

FailureOr<std::string> pdev::translateAndEmit(
    Operation *module,
    function_ref<llvm::Expected<std::string>(llvm::Module &)> emit) {
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> code =
      translateModuleToLLVMIR(module, context, "pdev");
  if (!code)
    return failure();
  llvm::Expected<std::string> bytes = emit(*code);
  if (!bytes)
    return emitError(UnknownLoc::get(module->getContext()),
                     llvm::toString(bytes.takeError()));
  return std::move(*bytes);
}
