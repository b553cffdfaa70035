//===- Ptx.cpp - Kernels through the NVPTX back end -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "GPU/Libdevice.h"
#include "Optimize.h"
#include "ParallelDevice/Codegen/GPU/DeviceCode.h"
#include "ParallelDevice/Support/GpuABI.h"
#include "llvm/Config/Targets.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

using namespace mlir;
using namespace mlir::pdev;

static llvm::Expected<std::unique_ptr<llvm::TargetMachine>>
createTargetMachine(StringRef architecture) {
#if LLVM_HAS_NVPTX_TARGET
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
#endif
  llvm::Triple triple("nvptx64-nvidia-cuda");
  std::string error;
  const llvm::Target *backEnd =
      llvm::TargetRegistry::lookupTarget(triple, error);
  if (!backEnd)
    return llvm::createStringError(
        "this LLVM has no back end for NVIDIA's GPUs");
  // Older GPUs have no bf16, and need all threads of a warp to run in step.
  constexpr int oldest = 75;
  constexpr std::array knownToPtx78 = {75, 80, 86, 87, 89, 90};
  int number = 0;
  std::unique_ptr<llvm::MCSubtargetInfo> known(
      backEnd->createMCSubtargetInfo(triple, "", ""));
  StringRef rest = architecture;
  if (!known->isCPUStringValid(architecture) || !rest.consume_front("sm_") ||
      rest.consumeInteger(10, number) || number < oldest)
    return llvm::createStringError(
        "unknown GPU architecture '" + architecture +
        "'; use sm_75 or a later one, such as sm_80 or sm_90");
  return std::unique_ptr<llvm::TargetMachine>(backEnd->createTargetMachine(
      triple, architecture,
      llvm::is_contained(knownToPtx78, number) && rest.empty() ? "+ptx78" : "",
      llvm::TargetOptions(), std::nullopt));
}

llvm::Expected<std::string> pdev::emitPtx(llvm::Module &code,
                                          ArrayRef<std::string> kernels,
                                          StringRef architecture) {
  auto machine = createTargetMachine(architecture);
  if (!machine)
    return machine.takeError();
  code.setTargetTriple((*machine)->getTargetTriple());
  code.setDataLayout((*machine)->createDataLayout());
  inlineSimpleMath(code);
  if (llvm::Error error = linkLibdevice(code))
    return error;
  for (llvm::GlobalValue &value : code.global_values())
    if (!value.isDeclaration())
      value.setLinkage(llvm::GlobalValue::InternalLinkage);
  for (const std::string &name : kernels) {
    llvm::Function *kernel = code.getFunction(name);
    kernel->setLinkage(llvm::GlobalValue::ExternalLinkage);
    kernel->setCallingConv(llvm::CallingConv::PTX_Kernel);
    kernel->addFnAttr("nvvm.maxntid", std::to_string(PDEV_GPU_BLOCK_THREADS));
    // Otherwise ptxas spills registers to fit more blocks.
    kernel->addFnAttr("nvvm.minctasm", "1");
  }
  optimize(code, **machine, "default<O2>");
  llvm::Expected<std::string> ptx =
      emitFile(code, **machine, llvm::CodeGenFileType::AssemblyFile);
  // The back end may add calls of its own.
  if (size_t found = ptx ? ptx->find(".extern .func") : std::string::npos;
      found != std::string::npos)
    return llvm::createStringError(
        "a GPU has no definition of " +
        StringRef(*ptx).substr(found).split('\n').first);
  return ptx;
}
