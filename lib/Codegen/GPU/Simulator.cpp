//===- Simulator.cpp - The same kernels for the host ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// It starts from the LLVM IR that the NVPTX back end gets. Special registers,
// barriers and shuffles become calls to the simulator, and so does the address
// of every access.
//
//===----------------------------------------------------------------------===//

#include "GPU/Libdevice.h"
#include "ParallelDevice/Codegen/GPU/DeviceCode.h"
#include "ParallelDevice/Support/GpuABI.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicsNVPTX.h"
#include "llvm/IR/ReplaceConstant.h"

using namespace llvm;

namespace {
/// Turns one kernel into a `pdev_sim_kernel_t`. The functions that it calls
/// only compute.
class Retargeter {
public:
  explicit Retargeter(Function &kernel)
      : kernel(kernel), b(kernel.getContext()) {}
  Error run();

private:
  Value *loadField(Type *type, size_t offset) {
    return b.CreateLoad(type,
                        b.CreateConstGEP1_64(b.getInt8Ty(), self, offset));
  }
  Value *callBack(size_t offset, Type *result, ArrayRef<Value *> operands);
  void translate(Use &pointer, Type *accessed, Align alignment);
  /// Null for an intrinsic that kernels are not expected to use.
  Value *replace(CallInst &call);
  Error rewrite(Instruction &instruction);
  void countSteps(BasicBlock &block);

  Function &kernel;
  IRBuilder<> b;
  Value *self = nullptr;
  bool synchronizes = false;
};
} // namespace

Value *Retargeter::callBack(size_t offset, Type *result,
                            ArrayRef<Value *> operands) {
  SmallVector<Value *> all = {self};
  append_range(all, operands);
  auto types =
      map_to_vector(all, [](Value *value) { return value->getType(); });
  return b.CreateCall(FunctionType::get(result, types, false),
                      loadField(b.getPtrTy(), offset), all);
}

void Retargeter::translate(Use &pointer, Type *accessed, Align alignment) {
  uint64_t bytes = kernel.getDataLayout().getTypeStoreSize(accessed);
  pointer.set(
      callBack(offsetof(pdev_sim_thread_t, translate), b.getPtrTy(),
               {b.CreatePtrToInt(pointer, b.getInt64Ty()), b.getInt32(bytes),
                b.getInt32(std::min(alignment.value(), bytes))}));
}

Value *Retargeter::replace(CallInst &call) {
  switch (call.getIntrinsicID()) {
  case Intrinsic::nvvm_read_ptx_sreg_tid_x:
    return loadField(b.getInt32Ty(), offsetof(pdev_sim_thread_t, thread));
  case Intrinsic::nvvm_read_ptx_sreg_ctaid_x:
    return loadField(b.getInt32Ty(), offsetof(pdev_sim_thread_t, block));
  case Intrinsic::nvvm_barrier_cta_sync_aligned_all:
    synchronizes = true;
    return callBack(offsetof(pdev_sim_thread_t, barrier), b.getVoidTy(), {});
  case Intrinsic::nvvm_shfl_sync_bfly_i32:
    synchronizes = true;
    return callBack(offsetof(pdev_sim_thread_t, shuffle), b.getInt32Ty(),
                    {call.getArgOperand(1), call.getArgOperand(2)});
  default:
    return nullptr;
  }
}

Error Retargeter::rewrite(Instruction &instruction) {
  b.SetInsertPoint(&instruction);
  Value *replacement = nullptr;
  if (auto *load = dyn_cast<LoadInst>(&instruction)) {
    translate(load->getOperandUse(0), load->getType(), load->getAlign());
  } else if (auto *store = dyn_cast<StoreInst>(&instruction)) {
    translate(store->getOperandUse(1), store->getValueOperand()->getType(),
              store->getAlign());
  } else if (auto *atomic = dyn_cast<AtomicRMWInst>(&instruction)) {
    translate(atomic->getOperandUse(0), atomic->getType(), atomic->getAlign());
  } else if (isa<AddrSpaceCastInst>(instruction)) {
    replacement = loadField(b.getPtrTy(), offsetof(pdev_sim_thread_t, shared));
  } else if (auto *call = dyn_cast<CallInst>(&instruction);
             call && call->getCalledFunction()->isTargetIntrinsic()) {
    if (replacement = replace(*call); !replacement)
      return createStringError("the simulator has no " +
                               call->getCalledFunction()->getName());
  }
  if (replacement) {
    instruction.replaceAllUsesWith(replacement);
    instruction.eraseFromParent();
  }
  return Error::success();
}

void Retargeter::countSteps(BasicBlock &block) {
  size_t count = block.size();
  b.SetInsertPoint(block.getTerminator());
  Value *steps = b.CreateConstGEP1_64(b.getInt8Ty(), self,
                                      offsetof(pdev_sim_thread_t, steps));
  b.CreateStore(
      b.CreateAdd(b.CreateLoad(b.getInt64Ty(), steps), b.getInt64(count)),
      steps);
}

Error Retargeter::run() {
  Module &module = *kernel.getParent();
  SmallVector<Instruction *> original(make_pointer_range(instructions(kernel)));
  Function *entry = Function::Create(
      FunctionType::get(b.getVoidTy(), {b.getPtrTy(), b.getPtrTy()}, false),
      Function::InternalLinkage, kernel.getName() + ".run", module);
  entry->splice(entry->end(), &kernel);
  self = entry->getArg(0);
  for (BasicBlock &block : *entry)
    countSteps(block);
  b.SetInsertPoint(entry->front().begin());
  for (Argument &argument : kernel.args())
    argument.replaceAllUsesWith(
        b.CreateLoad(argument.getType(),
                     b.CreateConstGEP1_64(b.getInt64Ty(), entry->getArg(1),
                                          argument.getArgNo())));
  for (Instruction *instruction : original)
    if (Error error = rewrite(*instruction))
      return error;

  static_assert(sizeof(pdev_sim_kernel_t) ==
                sizeof(void *) + 2 * sizeof(int32_t));
  Constant *record = ConstantStruct::getAnon(
      {entry, b.getInt32(kernel.arg_size()), b.getInt32(synchronizes)});
  auto *exported = cast<GlobalVariable>(module.getOrInsertGlobal(
      (kernel.getName() + ".record").str(), record->getType()));
  exported->setInitializer(record);
  exported->setConstant(true);
  exported->takeName(&kernel);
  kernel.eraseFromParent();
  return Error::success();
}

Expected<std::string>
mlir::pdev::emitSimulatorLibrary(Module &code, ArrayRef<std::string> kernels,
                                 const CpuTarget &target) {
  inlineSimpleMath(code);
  // The one global is the shared memory, which kernels reach by a cast.
  for (GlobalVariable &shared : code.globals())
    convertUsersOfConstantsToInstructions({&shared});
  for (const std::string &name : kernels)
    if (Error error = Retargeter(*code.getFunction(name)).run())
      return error;
  // What is left of libdevice has the names of libm.
  for (Function &function : code)
    if (StringRef name = function.getName();
        name.consume_front(libdevicePrefix))
      function.setName(name.str());
  return emitNativeCode(code, {}, target, NativeFormat::SharedLibrary);
}
