//===- DevicePasses.h - The passes that plugins have added ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_COMPILER_DEVICEPASSES_H
#define PARALLELDEVICE_LIB_COMPILER_DEVICEPASSES_H

#include "ParallelDevice/Compiler/Plugin.h"
#include "PassRunner.h"

#include <map>

namespace mlir::pdev {

class DevicePasses final : public DevicePassRegistry {
public:
  /// The library stays loaded for good.
  LogicalResult loadPlugin(const std::string &path, MLIRContext *context);

  void addPasses(StringRef type,
                 std::function<void(OpPassManager &)> build) override;

  SmallVector<std::string> getTypes() const {
    return SmallVector<std::string>(llvm::make_first_range(builders));
  }

  /// On a `pdev.executable` and its programs.
  LogicalResult run(ModuleOp module, const PassRunner &runner) const;

private:
  std::map<std::string, std::vector<std::function<void(OpPassManager &)>>>
      builders;
};

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_COMPILER_DEVICEPASSES_H
