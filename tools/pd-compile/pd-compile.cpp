//===- pd-compile.cpp - Compiles a program to a .pdx file -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Messages.h"
#include "ParallelDevice/Compiler/Compile.h"
#include "ParallelDevice/Compiler/Registration.h"
#include "ParallelDevice/Import/TensorFlow/Passes.h"
#include "ParallelDevice/Support/Files.h"
#include "ParallelDevice/Support/Npy.h"
#include "ParallelDevice/Support/Pdx.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/Signals.h"
#include "llvm/Support/SourceMgr.h"

#include <csignal>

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
  commandLine.add({"--input", "FILES", "The same, read from .npy files", true});
  commandLine.add({"--emit", "FORMAT", "pdx (the default), mlir, llvm or ptx"});
  commandLine.add({"--probe", "FILE",
                   "For pd-run --verify: also return every op's results, and "
                   "list them in FILE"});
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
    if (name != "--input" && name != "--input-type")
      continue;
    std::vector<pd::TensorSpec> &types = options.inputs.emplace_back();
    for (const std::string &item : pd::splitList(value)) {
      pd::Result<pd::TensorSpec> type = name == "--input"
                                            ? pd::readNpyType(item)
                                            : pd::TensorSpec::parse(item);
      if (!type)
        return type.error();
      types.push_back(*type);
    }
  }
  return {};
}

static FailureOr<Compilation> compileSource(StringRef source, StringRef name,
                                            const CompileOptions &options) {
  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry);
  // An unknown op gets a better message later, with the others of its kind.
  context.allowUnregisteredDialects();
  llvm::SourceMgr sources;
  source.consume_front("\xEF\xBB\xBF");
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(source, name),
                             SMLoc());
  MessagePrinter messages(&context, sources, options.plan.strict);
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(sources, &context);
  if (!module)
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

/// A fault in the compiler is still reported by a message and an exit status.
static void exitOnCrash() {
  llvm::sys::AddSignalHandler(
      [](void *) {
        llvm::errs()
            << "pd-compile: error: internal error; please report it with the "
               "program and this trace\n";
        llvm::sys::PrintStackTrace(llvm::errs());
        std::_Exit(pd::exitFailure);
      },
      nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

int main(int argc, char **argv) {
  exitOnCrash();
  pd::CommandLine commandLine = createCommandLine();
  if (std::optional<int> status = commandLine.parse(argc, argv))
    return *status;
  if (!commandLine.has("-o") && !commandLine.has("--report"))
    return commandLine.reportUsage("name the output with -o");

  if (pd::Status usage = pd::Plan::checkUsage(commandLine); !usage)
    return commandLine.reportUsage(usage.error().message);
  CompileOptions options;
  options.probe = commandLine.has("--probe");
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
  pd::Result<std::string> source = pd::readFile(path);
  if (!source)
    return commandLine.report(source.error());
  if (pd::pdx::hasMagic(*source))
    return commandLine.report(
        pd::invalidArgument("'" + path + "' is compiled already"));
  repackBooleanConstants({source->data(), source->size()});
  FailureOr<Compilation> output =
      compileSource(*source, path == "-" ? "<stdin>" : path, options);
  if (failed(output))
    return pd::exitFailure;
  if (pd::Status status = writeOutputs(commandLine, *output); !status)
    return commandLine.report(status.error());
  return pd::exitSuccess;
}
