//===- DevicePasses.cpp - The passes that plugins have added --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "DevicePasses.h"

#include "ParallelDevice/Dialect/Mesh.h"
#include "ParallelDevice/Dialect/Ops.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/Support/DynamicLibrary.h"

using namespace mlir;
using namespace mlir::pdev;

LogicalResult DevicePasses::loadPlugin(const std::string &path,
                                       MLIRContext *context) {
  auto refuse = [&] {
    return emitError(UnknownLoc::get(context))
           << "cannot load the compiler plugin '" << path << "': ";
  };
  // A bare name would be looked for among the system's libraries.
  std::string file = StringRef(path).contains('/') ? path : "./" + path, cause;
  auto library =
      llvm::sys::DynamicLibrary::getPermanentLibrary(file.c_str(), &cause);
  if (!library.isValid())
    return refuse() << cause;
  const auto *info = static_cast<const CompilerPluginInfo *>(
      library.getAddressOfSymbol("pdevCompilerPlugin"));
  if (!info)
    return refuse() << "it does not define pdevCompilerPlugin";
  if (info->abiVersion != PDEV_COMPILER_PLUGIN_ABI_VERSION ||
      info->llvmVersion != LLVM_VERSION_MAJOR)
    return refuse() << "it is built for version " << info->abiVersion
                    << " of the plugin interface and LLVM " << info->llvmVersion
                    << ", and this compiler has version "
                    << PDEV_COMPILER_PLUGIN_ABI_VERSION << " and LLVM "
                    << LLVM_VERSION_MAJOR;
  if (info->registerPasses)
    info->registerPasses(*this);
  return success();
}

void DevicePasses::addPasses(StringRef type,
                             std::function<void(OpPassManager &)> build) {
  builders[type.upper()].push_back(std::move(build));
}

LogicalResult DevicePasses::run(ModuleOp module,
                                const PassRunner &runner) const {
  ExecutableOp executable = *module.getOps<ExecutableOp>().begin();
  SymbolTable symbols(module);
  SmallVector<Attribute> programs(executable.getPrograms().getValue());
  // Devices of several types may share a program, so each type gets a copy.
  std::map<std::pair<std::string, StringRef>, Attribute> copies;
  for (auto [name, program] : llvm::zip_equal(
           executable.getDevices().getAsRange<StringAttr>(), programs)) {
    auto symbol = dyn_cast<FlatSymbolRefAttr>(program);
    auto found = builders.find(*parseDeviceName(name).completed().type);
    if (!symbol || found == builders.end())
      continue;
    Attribute &copy = copies[{found->first, symbol.getValue()}];
    if (!copy) {
      auto function = symbols.lookup<func::FuncOp>(symbol.getAttr()).clone();
      copy = FlatSymbolRefAttr::get(symbols.insert(function));
      FunctionType signature = function.getFunctionType();
      if (failed(runner.run("Plugins", function, PassRunner::Verify::EachPass,
                            [&](OpPassManager &passes) {
                              for (const auto &build : found->second)
                                build(passes);
                            })))
        return failure();
      if (function.getFunctionType() != signature)
        return function.emitError("a plugin's pass for ")
               << found->first << " changed the signature of a program";
    }
    program = copy;
  }

  executable.setProgramsAttr(ArrayAttr::get(module.getContext(), programs));
  for (const auto &[type, original] : llvm::make_first_range(copies))
    if (Operation *function = symbols.lookup(original);
        function &&
        !llvm::is_contained(programs, FlatSymbolRefAttr::get(function)))
      symbols.erase(function);
  return success();
}
