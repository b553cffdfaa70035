//===- pd-compile.cpp - Compiles a program to a .pdx file -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Messages.h"
#include "ParallelDevice/Compiler/Compile.h"
#include "ParallelDevice/Compiler/Crashes.h"
#include "ParallelDevice/Compiler/Registration.h"
#include "ParallelDevice/Compiler/Source.h"
#include "ParallelDevice/Support/Pdx.h"
#include "ParallelDevice/Support/UserFiles.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/SourceMgr.h"

#include <unistd.h>

using namespace mlir;
using namespace mlir::pdev;

static pd::CommandLine createCommandLine() {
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
  commandLine.add({"--progress", "",
                   "Show a long compile's stages on the terminal, even if "
                   "standard error is redirected"});
  commandLine.add({"--probe", "FILE",
                   "For pd-run --verify: also return every op's results, and "
                   "list them in FILE"});
  commandLine.add({"--fixed-seeds", "",
                   "For pd-run --verify: unseeded random ops draw the same "
                   "numbers in every run"});
  commandLine.add({"--rounding-noise", "",
                   "For pd-run --verify: perturb how floats round, as a last, "
                   "added variable decides"});
  commandLine.add(
      {"-o", "OUT",
       "The file to write; - is standard output. Optional with --report"});
  return commandLine;
}

static pd::Status readOptions(const pd::CommandLine &commandLine,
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

/// MLIR's reader trusts much of what bytecode says, and the parsers of some of
/// its ops go on after an error. So a fault here is blamed on the input.
static OwningOpRef<ModuleOp> parse(const llvm::SourceMgr &sources,
                                   MLIRContext &context) {
  setCrashReason(
      isBytecode(*sources.getMemoryBuffer(sources.getMainFileID()))
          ? "the bytecode is damaged; write it again, or give the text"
          : nullptr);
  ScopedDiagnosticHandler watcher(&context, [](Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() == DiagnosticSeverity::Error)
      setCrashReason("the program cannot be read past that error");
    return failure();
  });
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(sources, &context);
  setCrashReason(nullptr);
  return module;
}

static FailureOr<Compilation> compileSource(StringRef source, StringRef name,
                                            CompileOptions options,
                                            bool showsProgress) {
  Progress progress(showsProgress);
  options.onStage = [&](StringRef stage) { progress.setStage(stage); };
  DialectRegistry registry;
  registerDialectsWithUpstream(registry);
  MLIRContext context(registry);
  // An unknown op gets a better message later, with the others of its kind.
  context.allowUnregisteredDialects();
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(source, name),
                             SMLoc());
  MessagePrinter messages(&context, sources, progress, options.plan.strict);
  OwningOpRef<ModuleOp> module = parse(sources, context);
  // The parser can succeed after its lexer has reported an error.
  if (!module || messages.hasPrintedError())
    return failure();
  FailureOr<Compilation> output = compile(*module, options);
  if (failed(output) && !messages.hasPrintedError())
    module->emitError("internal error: a pass failed without a message");
  if (messages.hasPrintedError())
    return failure();
  return output;
}

static pd::Status writeOutputs(const pd::CommandLine &commandLine,
                               const Compilation &result) {
  for (const auto &[flag, path] : commandLine.getOccurrences()) {
    if (flag != "--report" && flag != "--probe")
      continue;
    const std::string &bytes = flag == "--probe"         ? result.probes
                               : path.ends_with(".json") ? result.jsonReport
                               : path.ends_with(".html") ? result.htmlReport
                                                         : result.textReport;
    if (pd::Status status = pd::writeFile(path, bytes); !status)
      return status;
  }
  std::optional<std::string> path = commandLine.get("-o");
  return path ? pd::writeFile(*path, result.output) : pd::Status();
}

int main(int argc, char **argv) {
  exitOnCrash("pd-compile");
  pd::CommandLine commandLine = createCommandLine();
  if (std::optional<int> status = commandLine.parse(argc, argv))
    return *status;
  if (!commandLine.has("-o") && !commandLine.has("--report"))
    return commandLine.reportUsage("name the output with -o");

  if (pd::Status usage = pd::Plan::checkUsage(commandLine); !usage)
    return commandLine.reportUsage(usage.error().message);
  CompileOptions options;
  options.probe = commandLine.has("--probe");
  options.fixedSeeds = commandLine.has("--fixed-seeds");
  options.roundingNoise = commandLine.has("--rounding-noise");
  options.report = commandLine.has("--report");
  std::string format = commandLine.get("--emit").value_or("pdx");
  if (format == "mlir")
    options.format = OutputFormat::Mlir;
  else if (format == "llvm")
    options.format = OutputFormat::Llvm;
  else if (format == "ptx")
    options.format = OutputFormat::Ptx;
  else if (format != "pdx")
    return commandLine.reportUsage("--emit takes pdx, mlir, llvm or ptx");
  if (pd::Status status = readOptions(commandLine, options); !status)
    return commandLine.report(status.error());

  const std::string &path = commandLine.getFile();
  pd::Result<std::string> source = pd::readProgram(path);
  if (!source)
    return commandLine.report(source.error());
  if (pd::pdx::hasMagic(*source))
    return commandLine.report(
        pd::invalidArgument("'" + path + "' is compiled already"));
  std::string name = path == "-" ? "<stdin>" : path;
  if (pd::Status status = prepareSource(*source, name); !status)
    return commandLine.report(status.error());

  FailureOr<Compilation> output =
      compileSource(*source, name, options,
                    commandLine.has("--progress") || isatty(STDERR_FILENO));
  if (failed(output))
    return pd::exitFailure;
  if (pd::Status status = writeOutputs(commandLine, *output); !status)
    return commandLine.report(status.error());
  return pd::exitSuccess;
}
