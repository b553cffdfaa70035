//===- Libdevice.cpp - The maths library of a GPU -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "GPU/Libdevice.h"

#include "ParallelDevice/Support/Nvidia.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Support/SourceMgr.h"

using namespace llvm;

/// Null for a function that is more than that.
static Value *buildSimple(IRBuilder<> &b, StringRef name,
                          ArrayRef<Value *> arguments) {
  Value *x = arguments.front();
  if (x->getType()->isIntegerTy())
    return name == "abs"
               ? b.CreateBinaryIntrinsic(Intrinsic::abs, x, b.getFalse())
               : nullptr;
  if (x->getType()->isFloatTy())
    name.consume_back("f");
  if (FPClassTest test = StringSwitch<FPClassTest>(name)
                             .Cases({"isnan", "isnand"}, fcNan)
                             .Cases({"isinf", "isinfd"}, fcInf)
                             .Cases({"finite", "isfinited"}, fcFinite)
                             .Default(fcNone))
    return b.CreateZExt(b.createIsFPClass(x, test), b.getInt32Ty());
  if (name == "rsqrt")
    return b.CreateFDiv(ConstantFP::get(x->getType(), 1),
                        b.CreateUnaryIntrinsic(Intrinsic::sqrt, x));
  Intrinsic::ID id = StringSwitch<Intrinsic::ID>(name)
                         .Case("ceil", Intrinsic::ceil)
                         .Case("copysign", Intrinsic::copysign)
                         .Case("fabs", Intrinsic::fabs)
                         .Case("floor", Intrinsic::floor)
                         .Case("fma", Intrinsic::fma)
                         .Case("fmax", Intrinsic::maxnum)
                         .Case("fmin", Intrinsic::minnum)
                         .Case("rint", Intrinsic::roundeven)
                         .Case("round", Intrinsic::round)
                         .Case("sqrt", Intrinsic::sqrt)
                         .Case("trunc", Intrinsic::trunc)
                         .Default(Intrinsic::not_intrinsic);
  return id ? b.CreateIntrinsic(id, x->getType(), arguments) : nullptr;
}

void mlir::pdev::inlineSimpleMath(Module &module) {
  for (Function &function : make_early_inc_range(module)) {
    StringRef name = function.getName();
    if (!name.consume_front(libdevicePrefix))
      continue;
    for (User *user : make_early_inc_range(function.users())) {
      auto *call = cast<CallInst>(user);
      IRBuilder<> b(call);
      if (llvm::Value *result =
              buildSimple(b, name, SmallVector<llvm::Value *>(call->args()))) {
        call->replaceAllUsesWith(result);
        call->eraseFromParent();
      }
    }
    if (function.use_empty())
      function.eraseFromParent();
  }
}

static std::string listUndefined(const Module &module) {
  SmallVector<StringRef> names;
  for (const Function &function : module)
    if (function.isDeclaration() && !function.isIntrinsic() &&
        !function.use_empty() && function.getName() != "__nvvm_reflect")
      names.push_back(function.getName());
  return join(names, ", ");
}

Error mlir::pdev::linkLibdevice(Module &module) {
  std::string wanted = listUndefined(module);
  if (wanted.empty())
    return Error::success();
  pd::Result<std::string> found = pd::findLibdevice();
  if (!found)
    return createStringError("the GPU's kernels call " + wanted + ", and " +
                             found.error().message);
  const std::string &path = *found;
  SMDiagnostic problem;
  std::unique_ptr<Module> library =
      getLazyIRFileModule(path, problem, module.getContext());
  if (!library)
    return createStringError("cannot read '" + path +
                             "': " + problem.getMessage());
  library->setTargetTriple(module.getTargetTriple());
  library->setDataLayout(module.getDataLayout());
  if (Linker::linkModules(module, std::move(library), Linker::LinkOnlyNeeded))
    return createStringError("cannot link '" + path + "'");
  if (std::string missing = listUndefined(module); !missing.empty())
    return createStringError("'" + path + "' does not define " + missing);
  return Error::success();
}
