//===- pd-opt.cpp - Runs passes on a program ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Compiler/Registration.h"
#include "ParallelDevice/Import/TensorFlow/Passes.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

int main(int argc, char **argv) {
  mlir::registerAllPasses();
  mlir::pdev::registerPasses();
  mlir::DialectRegistry registry;
  mlir::pdev::registerDialects(registry);
  llvm::cl::opt<bool> showOps(
      "show-tensorflow-ops",
      llvm::cl::desc("Print the supported TensorFlow ops"));
  auto [input, output] = mlir::registerAndParseCLIOptions(
      argc, argv, "ParallelDevice's optimizer driver\n", registry);
  if (showOps) {
    mlir::pdev::printTensorFlowOps(llvm::outs());
    return EXIT_SUCCESS;
  }
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, input, output, registry));
}
