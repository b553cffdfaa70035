//===- Optimize.cpp - LLVM's optimiser and back ends ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Optimize.h"

#include "llvm/IR/LegacyPassManager.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Passes/StandardInstrumentations.h"
#include "llvm/Target/TargetMachine.h"

using namespace mlir;

void pdev::optimize(llvm::Module &module, llvm::TargetMachine &machine,
                    llvm::StringRef pipeline) {
  // It skips the functions that are `optnone`.
  llvm::PassInstrumentationCallbacks callbacks;
  llvm::OptNoneInstrumentation skipper(/*DebugLogging=*/false);
  skipper.registerCallbacks(callbacks);
  llvm::PassBuilder builder(&machine, {}, std::nullopt, &callbacks);
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager callGraph;
  llvm::ModuleAnalysisManager modules;
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(callGraph);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, callGraph, modules);
  llvm::ModulePassManager passes;
  llvm::cantFail(builder.parsePassPipeline(passes, pipeline));
  passes.run(module, modules);
}

llvm::Expected<std::string> pdev::emitFile(llvm::Module &module,
                                           llvm::TargetMachine &machine,
                                           llvm::CodeGenFileType type) {
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  llvm::legacy::PassManager backEnd;
  if (machine.addPassesToEmitFile(backEnd, stream, nullptr, type))
    return llvm::createStringError(
        "LLVM cannot write such a file for this target");
  backEnd.run(module);
  return std::string(bytes);
}
