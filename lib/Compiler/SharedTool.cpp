//===- SharedTool.cpp - Plugins and statically linked tools ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Compiler/SharedTool.h"

#include "ParallelDevice/Support/Files.h"
#include "llvm/Support/FileSystem.h"

#include <unistd.h>

/// Only cmake/StaticTools.cmake defines it.
extern "C" [[gnu::weak]] void pdevToolIsStatic();

pd::Status mlir::pdev::restartOnSharedLibraries(char **argv) {
  if (!pdevToolIsStatic)
    return {};
  std::string twin =
      llvm::sys::fs::getMainExecutable(argv[0], nullptr) + "-shared";
  execv(twin.c_str(), argv);
  return pd::systemError("run", twin);
}
