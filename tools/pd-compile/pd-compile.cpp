//===- pd-compile.cpp - Compiles a program to a .pdx file -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Messages.h"
#include "Options.h"
#include "ParallelDevice/Compiler/Compile.h"
#include "ParallelDevice/Compiler/Crashes.h"
#include "ParallelDevice/Compiler/Registration.h"
#include "ParallelDevice/Compiler/SharedTool.h"
#include "ParallelDevice/Compiler/Source.h"
#include "ParallelDevice/Import/TensorFlow/SingleOp.h"
#include "ParallelDevice/Support/Pdx.h"
#include "ParallelDevice/Support/UserFiles.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BuryPointer.h"
#include "llvm/Support/SourceMgr.h"

#include <csignal>
#include <sys/prctl.h>
#include <unistd.h>

using namespace mlir;
using namespace mlir::pdev;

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
  OwningOpRef<ModuleOp> module = parseProgram(sources, context);
  setCrashReason(nullptr);
  return module;
}

/// Null after an error.
static OwningOpRef<ModuleOp>
readModule(const pd::CommandLine &commandLine, std::string &source,
           llvm::SourceMgr &sources, MLIRContext &context, Messages &messages) {
  auto fail = [&](const pd::Error &error) {
    messages.fail(error);
    return nullptr;
  };
  const std::string &path = commandLine.getFile();
  bool isSingleOp = commandLine.has("--single-op");
  pd::Result<std::string> bytes =
      isSingleOp ? pd::readFile(path) : pd::readProgram(path);
  if (!bytes)
    return fail(bytes.error());
  if (isSingleOp) {
    pd::Result<pd::SingleOp> op = pd::SingleOp::decode(*bytes);
    return op ? buildSingleOpProgram(*op, &context) : fail(op.error());
  }

  source = std::move(*bytes);
  if (pd::pdx::hasMagic(source))
    return fail(pd::invalidArgument("'" + path + "' is compiled already"));
  std::string name = path == "-" ? "<stdin>" : path;
  if (pd::Status status = prepareSource(source, name); !status)
    return fail(status.error());
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(source, name),
                             SMLoc());
  return parse(sources, context);
}

static pd::Status writeOutputs(const pd::CommandLine &commandLine,
                               CompileOutput &output, Messages &messages) {
  for (const auto &[flag, path] : commandLine.getOccurrences())
    if (pd::Status status =
            flag == "--report"
                ? pd::writeFile(path, output.reports.getForFile(path))
                : pd::Status();
        !status)
      return status;
  if (std::optional<std::string> path = commandLine.get("-o"))
    return pd::writeFile(*path, output.bytes);
  if (!messages.wantsReply())
    return {};
  messages.reply.pjrt = std::move(output.pjrt);
  messages.reply.probes = std::move(output.probes);
  messages.reply.reports = std::move(output.reports);
  return messages.sendReply(output.bytes);
}

static int compileFile(const pd::CommandLine &commandLine,
                       CompileOptions &options,
                       std::optional<int> replyDescriptor) {
  DefaultTimingManager timers;
  applyDefaultTimingManagerCLOptions(timers);
  TimingScope timing = timers.getRootScope();
  // What MLIR prints would run into the line of progress.
  Progress progress(!options.usesMlirFlags && !options.printsStatistics &&
                    (commandLine.has("--progress") || isatty(STDERR_FILENO)));
  options.onStage = [&](StringRef stage) { progress.setStage(stage); };
  Messages messages(progress, replyDescriptor);
  if (pd::Status status = readProgramOptions(commandLine, options); !status)
    return messages.fail(status.error());

  TimingScope parsing = timing.nest("Parse");
  DialectRegistry registry;
  registerDialectsWithUpstream(registry);
  // The process ends next, which frees these much faster than they would.
  MLIRContext &context = *new MLIRContext(registry);
  llvm::BuryPointer(&context);
  // An unknown op gets a better message later, with the others of its kind.
  context.allowUnregisteredDialects();
  std::string source;
  llvm::SourceMgr sources;
  messages.listen(context, sources, options.plan.strict);
  ModuleOp module =
      readModule(commandLine, source, sources, context, messages).release();
  parsing.stop();
  // The parser can succeed after its lexer has reported an error.
  if (!module || messages.hasError())
    return pd::exitFailure;

  FailureOr<CompileOutput> output = compile(module, options, timing);
  if (failed(output) && !messages.hasError())
    module->emitError("internal error: a pass failed without a message");
  if (messages.hasError())
    return pd::exitFailure;
  progress.finish();
  pd::Status status = writeOutputs(commandLine, *output, messages);
  return status ? pd::exitSuccess : commandLine.report(status.error());
}

int main(int argc, char **argv) {
  exitOnCrash("pd-compile");
  pd::CommandLine commandLine = createCompilerCommandLine();
  std::vector<const char *> words(argv, argv + argc);
  pd::Result<bool> hasMlirFlags = takeMlirFlags(words);
  if (!hasMlirFlags)
    return commandLine.reportUsage(hasMlirFlags.error().message);
  if (std::optional<int> status =
          commandLine.parse(static_cast<int>(words.size()), words.data()))
    return *status;
  if (commandLine.has("--compiler-plugin"))
    if (pd::Status status = restartOnSharedLibraries(argv); !status)
      return commandLine.report(status.error());
  CompileOptions options;
  options.usesMlirFlags = *hasMlirFlags;
  if (pd::Status usage = readOutputOptions(commandLine, options); !usage)
    return commandLine.reportUsage(usage.error().message);

  std::optional<int> replyDescriptor;
  if (std::optional<std::string> text = commandLine.get("--reply-fd")) {
    if (!llvm::to_integer(*text, replyDescriptor.emplace()))
      return commandLine.reportUsage("--reply-fd takes a number");
    // Nobody would read the reply.
    prctl(PR_SET_PDEATHSIG, SIGTERM);
  }
  return compileFile(commandLine, options, replyDescriptor);
}
