//===- SplitModule.cpp - Parts of a module, to compile in parallel --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "CPU/SplitModule.h"

#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/Transforms/Utils/Cloning.h"

#include <map>

using namespace llvm;

/// A smaller part would spend much of its time on setting up the back end.
constexpr size_t instructionsPerPart = 1200, maxParts = 32;

/// The largest function first, each into the smallest part. Exported ones are
/// in part 0, with the constants that they use.
static DenseMap<const GlobalValue *, size_t> assignParts(Module &module,
                                                         size_t count) {
  std::vector<size_t> sizes(count);
  std::multimap<size_t, Function *, std::greater<>> movable;
  for (Function &function : module) {
    if (function.hasLocalLinkage())
      movable.emplace(function.getInstructionCount(), &function);
    else
      sizes[0] += function.getInstructionCount();
  }
  DenseMap<const GlobalValue *, size_t> parts;
  for (auto [size, function] : movable)
    sizes[parts[function] = min_element(sizes) - sizes.begin()] += size;
  return parts;
}

std::vector<SmallVector<char, 0>> mlir::pdev::splitModule(Module &module) {
  size_t movable = count_if(module, std::mem_fn(&Function::hasLocalLinkage));
  size_t count = std::min({module.getInstructionCount() / instructionsPerPart,
                           movable + 1, maxParts});
  if (count < 2)
    return {};
  DenseMap<const GlobalValue *, size_t> parts = assignParts(module, count);
  auto share = [](GlobalValue &value) {
    value.setLinkage(GlobalValue::ExternalLinkage);
    value.setVisibility(GlobalValue::HiddenVisibility);
  };
  for (GlobalValue &value : module.global_values())
    if (value.hasLocalLinkage() &&
        any_of(value.users(), [&, own = parts.lookup(&value)](User *user) {
          // A constant may be part of anything.
          auto *instruction = dyn_cast<Instruction>(user);
          return !instruction ||
                 parts.lookup(instruction->getFunction()) != own;
        }))
      share(value);

  std::vector<SmallVector<char, 0>> bitcodes(count - 1);
  for (auto [index, bitcode] : enumerate(bitcodes)) {
    ValueToValueMapTy mapping;
    std::unique_ptr<Module> part = CloneModule(
        module, mapping, [&, index = index](const GlobalValue *value) {
          return parts.lookup(value) == index + 1;
        });
    for (GlobalVariable &global : make_early_inc_range(part->globals()))
      if (global.use_empty())
        global.eraseFromParent();
    raw_svector_ostream stream(bitcode);
    WriteBitcodeToFile(*part, stream);
  }
  for (Function &function : module)
    if (parts.lookup(&function) != 0)
      function.deleteBody();
  return bitcodes;
}
