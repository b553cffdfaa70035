//===- pd-opt.cpp - Runs passes, as mlir-opt does -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Driver.h"
#include "Help.h"
#include "ParallelDevice/Compiler/Crashes.h"
#include "ParallelDevice/Compiler/Registration.h"
#include "ParallelDevice/Compiler/SharedTool.h"
#include "ParallelDevice/Compiler/Source.h"
#include "ParallelDevice/Import/StableHLO/Passes.h"
#include "ParallelDevice/Import/TensorFlow/Passes.h"
#include "ParallelDevice/Support/CommandLine.h"
#include "ParallelDevice/Support/Files.h"
#include "ParallelDevice/Support/Pdx.h"
#include "ParallelDevice/Support/Strings.h"
#include "ParallelDevice/Support/UserFiles.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

using namespace mlir;

static int optimize(const pd::CommandLine &tool, const std::string &inputPath,
                    const std::string &outputPath, DialectRegistry &registry,
                    const MlirOptMainConfig &config) {
  std::string name = inputPath == "-" ? "<stdin>" : inputPath;
  pd::Result<std::string> source = pd::readProgram(inputPath);
  if (source && pd::pdx::hasMagic(*source))
    return tool.report(pd::invalidArgument(
        pd::quote(name) + " is already compiled; give it to pd-run"));
  if (pd::Status status =
          source ? pdev::prepareSource(*source, name) : source.error();
      !status)
    return tool.report(status.error());

  std::string output;
  llvm::raw_string_ostream stream(output);
  bool isDone =
      succeeded(pdev::optimizeFile({*source, name}, stream, registry, config));
  // With --split-input-file, some parts may have succeeded.
  if (isDone || outputPath == "-")
    if (pd::Status status = pd::writeFile(outputPath, output); !status)
      return tool.report(status.error());
  return isDone ? pd::exitSuccess : pd::exitFailure;
}

int main(int argc, char **argv) {
  pdev::exitOnCrash("pd-opt");
  registerAllPasses();
  pdev::registerPasses();
  DialectRegistry registry;
  pdev::registerDialectsWithUpstream(registry);

  llvm::cl::opt<bool> showOps(
      "show-tensorflow-ops",
      llvm::cl::desc("List the supported TensorFlow ops"));
  llvm::cl::opt<bool> showStablehloOps(
      "show-stablehlo-ops", llvm::cl::desc("List the supported StableHLO ops"));
  llvm::cl::opt<bool> showPasses(
      "show-passes", llvm::cl::desc("List ParallelDevice's passes"));
  std::string overview =
      registerCLIOptions("ParallelDevice's optimizer driver\n", registry);
  pd::CommandLine tool = pdev::describeTool();
  for (const char *word : ArrayRef(argv, argc).drop_front())
    if (llvm::is_contained<StringRef>({"--help", "-h", "--version"}, word))
      return *tool.parse(2, std::array<const char *, 2>{argv[0], word}.data());

  for (StringRef word : ArrayRef(argv, argc).drop_front())
    if (word.starts_with('-') && word.ltrim('-').starts_with("load-"))
      if (pd::Status status = pdev::restartOnSharedLibraries(argv); !status)
        return tool.report(status.error());
  auto [input, output] = parseCLIOptions(argc, argv, overview);
  if (showPasses) {
    pdev::printPasses(llvm::outs());
    return pd::exitSuccess;
  }
  if (showOps || showStablehloOps) {
    (showOps ? pdev::printTensorFlowOps
             : pdev::printStablehloOps)(llvm::outs());
    return pd::exitSuccess;
  }
  auto config = MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return asMainReturnCode(MlirOptMain(argc, argv, input, output, registry));
  return optimize(tool, input, output, registry, config);
}
