//===- pd-opt.cpp - Runs passes on a program ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Compiler/Registration.h"
#include "ParallelDevice/Import/TensorFlow/Passes.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/ToolOutputFile.h"

/// MlirOptMain, on text that this MLIR can read.
static mlir::LogicalResult optimize(llvm::StringRef inputPath,
                                    llvm::StringRef outputPath,
                                    mlir::DialectRegistry &registry,
                                    const mlir::MlirOptMainConfig &config) {
  std::string error;
  std::unique_ptr<llvm::MemoryBuffer> input =
      mlir::openInputFile(inputPath, &error);
  std::unique_ptr<llvm::ToolOutputFile> output =
      input ? mlir::openOutputFile(outputPath, &error) : nullptr;
  if (!output) {
    llvm::errs() << error << '\n';
    return mlir::failure();
  }
  std::string text = input->getBuffer().str();
  mlir::pdev::repackBooleanConstants({text.data(), text.size()});
  if (failed(MlirOptMain(
          output->os(),
          llvm::MemoryBuffer::getMemBuffer(text, input->getBufferIdentifier()),
          registry, config)))
    return mlir::failure();
  output->keep();
  return mlir::success();
}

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
  auto config = mlir::MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return mlir::asMainReturnCode(
        mlir::MlirOptMain(argc, argv, input, output, registry));
  llvm::InitLLVM initialized(argc, argv);
  return mlir::asMainReturnCode(optimize(input, output, registry, config));
}
