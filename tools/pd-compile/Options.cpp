//===- Options.cpp - pd-compile's flags -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Options.h"

#include "ParallelDevice/Compiler/Registration.h"
#include "ParallelDevice/Support/Strings.h"
#include "ParallelDevice/Support/UserFiles.h"
#include "mlir/IR/AsmState.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Process.h"

using namespace mlir;
using namespace mlir::pdev;

pd::CommandLine pdev::createCompilerCommandLine() {
  pd::CommandLine commandLine(
      "pd-compile", "FILE [options] -o OUT",
      "Compiles TensorFlow's MLIR, or linalg with pdev ops, for a set of "
      "devices.",
      "pd-compile step.mlir --replicate --devices CPU:0,CPU:1 "
      "--input-type 8x4xf32 --input w.npy -o step.pdx");
  pd::Plan::addOptions(commandLine);
  commandLine.add(
      {"--input-type", "TYPES",
       "The next argument's type, such as 8x4xf32, or one per device", true});
  commandLine.add(
      {"--input", "FILES", "The same, read from .npy or .npz files", true});
  commandLine.add({"--emit", "FORMAT", "pdx (the default), mlir, llvm or ptx"});
  commandLine.add({"--stop-after", "PHASE",
                   "Write the IR that a phase leaves: import, partition, "
                   "distribute, outline, bufferize or lower"});
  commandLine.add(
      {"--verify-each", "",
       "Verify the IR after every pass. PDEV_VERIFY_EACH=1 does the same"});
  commandLine.add({"--mlir-pass-statistics", "",
                   "Print how many ops each pass finds and leaves"});
  commandLine.add({"--mlir-...", "",
                   "As for mlir-opt: --mlir-timing, "
                   "--mlir-print-ir-before=PASS, --mlir-print-ir-after-all, "
                   "--mlir-pass-pipeline-crash-reproducer=FILE and others"});
  commandLine.add({"--progress", "",
                   "Show a long compile's stages on the terminal, even if "
                   "standard error is redirected"});
  commandLine.add({"--reply-fd", "N",
                   "For the runtime: write the messages, the report and the "
                   "program to this descriptor"});
  commandLine.add(
      {"--single-op", "", "For the runtime: FILE describes one op"});
  commandLine.add(
      {"--probe", "", "For pd-run --verify: also return every op's results"});
  commandLine.add({"--fixed-seeds", "",
                   "For pd-run --verify: unseeded random ops draw the same "
                   "numbers in every run"});
  commandLine.add({"--rounding-noise", "",
                   "For pd-run --verify: perturb how floats round, as a last, "
                   "added variable decides"});
  commandLine.add({"--pjrt", "",
                   "For the PJRT plugin: update donated arguments in place, "
                   "and put every tensor on all devices"});
  commandLine.add({"--whole-result", "K",
                   "With --pjrt: do not split this result",
                   /*repeatable=*/true});
  commandLine.add(
      {"-o", "OUT",
       "The file to write; - is standard output. Optional with --report"});
  return commandLine;
}

pd::Status pdev::readProgramOptions(const pd::CommandLine &commandLine,
                                    CompileOptions &options) {
  pd::Result<pd::Plan> plan = pd::Plan::fromCommandLine(commandLine);
  if (!plan)
    return plan.error();
  options.plan = *plan;
  for (const auto &[name, value] : commandLine.getOccurrences()) {
    if (name == "--input") {
      pd::Result<std::vector<pd::Input>> inputs = pd::readInputs({&value, 1});
      if (!inputs)
        return inputs.error();
      for (const pd::Input &input : *inputs)
        options.inputs.push_back(input.getTypes());
    } else if (name == "--input-type") {
      std::vector<pd::TensorSpec> &types = options.inputs.emplace_back();
      for (const std::string &item : pd::splitList(value)) {
        pd::Result<pd::TensorSpec> type = pd::TensorSpec::parse(item);
        if (!type)
          return type.error();
        types.push_back(*type);
      }
    }
  }
  return {};
}

pd::Result<bool> pdev::takeMlirFlags(std::vector<const char *> &words) {
  auto isMlirFlag = [](StringRef word) {
    return (word.starts_with("--mlir-") || word.starts_with("-mlir-")) &&
           word != "--mlir-pass-statistics";
  };
  // Registering takes time that a small program would notice.
  if (llvm::none_of(words, isMlirFlag))
    return false;
  registerPasses();
  registerUpstreamPassesInPipelines();
  registerAsmPrinterCLOptions();
  registerDefaultTimingManagerCLOptions();
  registerMLIRContextCLOptions();
  registerPassManagerCLOptions();

  std::vector<const char *> own, taken = {words.front()};
  for (size_t i = 0; i < words.size(); ++i) {
    StringRef word = words[i];
    (isMlirFlag(word) ? taken : own).push_back(words[i]);
    llvm::cl::Option *option =
        isMlirFlag(word)
            ? llvm::cl::getRegisteredOptions().lookup(word.ltrim('-'))
            : nullptr;
    if (option && option->getValueExpectedFlag() == llvm::cl::ValueRequired &&
        i + 1 < words.size())
      taken.push_back(words[++i]);
  }
  words = std::move(own);
  if (!llvm::cl::ParseCommandLineOptions(static_cast<int>(taken.size()),
                                         taken.data(), "", &llvm::errs()))
    return pd::invalidArgument("MLIR does not take these flags");
  return true;
}

pd::Status pdev::readOutputOptions(const pd::CommandLine &commandLine,
                                   CompileOptions &options) {
  options.report =
      commandLine.has("--report") ||
      (commandLine.has("--reply-fd") && !commandLine.has("--stop-after"));
  if (!commandLine.has("-o") && !options.report &&
      !commandLine.has("--reply-fd"))
    return pd::invalidArgument("name the output with -o");
  options.instrumentation = {commandLine.has("--probe"),
                             commandLine.has("--fixed-seeds"),
                             commandLine.has("--rounding-noise")};
  if (commandLine.has("--pjrt")) {
    options.pjrt.emplace();
    for (const auto &[name, value] : commandLine.getOccurrences())
      if (name == "--whole-result" &&
          StringRef(value).getAsInteger(
              10, options.pjrt->wholeResults.emplace_back()))
        return pd::invalidArgument("--whole-result needs a number");
  }
  options.printsStatistics = commandLine.has("--mlir-pass-statistics");
  options.verifiesEachPass =
      commandLine.has("--verify-each") ||
      llvm::sys::Process::GetEnv("PDEV_VERIFY_EACH") == "1";

  std::string format = commandLine.get("--emit").value_or("pdx");
  if (format == "mlir")
    options.lastPhase = Phase::Outline;
  else if (format == "llvm")
    options.format = OutputFormat::Llvm;
  else if (format == "ptx")
    options.format = OutputFormat::Ptx;
  else if (format != "pdx")
    return pd::invalidArgument("--emit takes pdx, mlir, llvm or ptx");

  if (std::optional<std::string> phase = commandLine.get("--stop-after")) {
    if (commandLine.has("--emit") && format != "mlir")
      return pd::invalidArgument("--stop-after writes MLIR, and not " + format);
    options.lastPhase = llvm::StringSwitch<std::optional<Phase>>(*phase)
                            .Case("import", Phase::Import)
                            .Case("partition", Phase::Partition)
                            .Case("distribute", Phase::Distribute)
                            .Case("outline", Phase::Outline)
                            .Case("bufferize", Phase::Bufferize)
                            .Case("lower", Phase::Lower)
                            .Default(std::nullopt);
    if (!options.lastPhase)
      return pd::invalidArgument("--stop-after takes import, partition, "
                                 "distribute, outline, bufferize or lower");
  }
  return pd::Plan::checkUsage(commandLine);
}
