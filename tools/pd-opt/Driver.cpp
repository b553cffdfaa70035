//===- Driver.cpp - Parses a file, runs passes and prints -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Driver.h"

#include "Messages.h"
#include "ParallelDevice/Compiler/Source.h"
#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/Dialect/IRDL/IR/IRDL.h"
#include "mlir/Dialect/IRDL/IRDLLoading.h"
#include "mlir/IR/AsmState.h"
#include "mlir/IR/Remarks.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Remark/RemarkStreamer.h"
#include "mlir/Support/Timing.h"
#include "mlir/Tools/ParseUtilities.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;

static LogicalResult loadDialects(MLIRContext &context,
                                  const MlirOptMainConfig &config) {
  context.allowUnregisteredDialects(config.shouldAllowUnregisteredDialects());
  if (config.getIrdlFile().empty())
    return success();
  context.loadDialect<irdl::IRDLDialect>();
  auto module = parseSourceFile<ModuleOp>(config.getIrdlFile(), &context);
  return module ? irdl::loadDialects(*module) : failure();
}

static bool isHidden(DiagnosticSeverity severity,
                     const MlirOptMainConfig &config) {
  VerbosityLevel level = config.getDiagnosticVerbosityLevel();
  if (severity == DiagnosticSeverity::Warning)
    return level < VerbosityLevel::ErrorsAndWarnings;
  if (severity == DiagnosticSeverity::Remark)
    return level < VerbosityLevel::ErrorsWarningsAndRemarks;
  return severity == DiagnosticSeverity::Note && !config.shouldShowNotes();
}

static LogicalResult enableRemarks(MLIRContext &context,
                                   const MlirOptMainConfig &config) {
  if (!config.shouldEmitRemarks())
    return success();
  remark::RemarkCategories categories{
      config.getRemarksAllFilter(), config.getRemarksPassedFilter(),
      config.getRemarksMissedFilter(), config.getRemarksAnalyseFilter(),
      config.getRemarksFailedFilter()};
  std::unique_ptr<remark::detail::RemarkEmittingPolicyBase> policy;
  if (config.getRemarkPolicy() == RemarkPolicy::REMARK_POLICY_FINAL)
    policy = std::make_unique<remark::RemarkEmittingPolicyFinal>();
  else
    policy = std::make_unique<remark::RemarkEmittingPolicyAll>();
  if (config.getRemarkFormat() == RemarkFormat::REMARK_FORMAT_STDOUT)
    return remark::enableOptimizationRemarks(context, nullptr,
                                             std::move(policy), categories,
                                             /*printAsEmitRemarks=*/true);
  bool isYaml = config.getRemarkFormat() == RemarkFormat::REMARK_FORMAT_YAML;
  std::string path = config.getRemarksOutputFile();
  if (path.empty())
    path = isYaml ? "mlir-remarks.yaml" : "mlir-remarks.bitstream";
  return remark::enableOptimizationRemarksWithLLVMStreamer(
      context, path,
      isYaml ? llvm::remarks::Format::YAML : llvm::remarks::Format::Bitstream,
      std::move(policy), categories);
}

/// Writes `op`, and checks that a new context reads the same op back.
static LogicalResult verifyRoundTrip(Operation *op, bool asBytecode,
                                     const MlirOptMainConfig &config) {
  // An op's own syntax may leave out locations.
  auto print = [](Operation *root) {
    std::string text;
    llvm::raw_string_ostream stream(text);
    root->print(stream,
                OpPrintingFlags().printGenericOpForm().enableDebugInfo());
    return text;
  };
  std::string written;
  llvm::raw_string_ostream stream(written);
  if (!asBytecode)
    written = print(op);
  else if (failed(writeBytecodeToFile(op, stream)))
    return failure();

  MLIRContext context(op->getContext()->getDialectRegistry());
  InFlightDiagnostic error =
      emitError(op->getLoc(), "the program changes when it is written as ")
      << (asBytecode ? "bytecode" : "text") << " and read back";
  ScopedDiagnosticHandler reasons(&context, [&](Diagnostic &reason) {
    error.attachNote() << reason.str();
  });
  if (failed(loadDialects(context, config)))
    return error;
  FallbackAsmResourceMap resources;
  OwningOpRef<Operation *> copy = parseSourceString(
      written,
      ParserConfig(&context, config.shouldVerifyOnParsing(), &resources));
  if (!copy || print(*copy) != print(op))
    return error;
  error.abandon();
  return success();
}

static LogicalResult writeProgram(Operation *op, raw_ostream &output,
                                  FallbackAsmResourceMap &resources,
                                  const MlirOptMainConfig &config) {
  std::optional<int64_t> version = config.bytecodeVersionToEmit();
  if (config.shouldEmitBytecode()) {
    BytecodeWriterConfig writer(resources);
    if (version)
      writer.setDesiredBytecodeVersion(*version);
    writer.setElideResourceDataFlag(
        config.shouldElideResourceDataFromBytecode());
    return writeBytecodeToFile(op, output, writer);
  }
  if (version)
    return emitError(UnknownLoc::get(op->getContext()),
                     "--emit-bytecode-version needs --emit-bytecode");
  AsmState state(op, OpPrintingFlags(), /*locationMap=*/nullptr, &resources);
  op->print(output, state);
  output << '\n';
  return success();
}

static LogicalResult runPasses(const std::shared_ptr<llvm::SourceMgr> &sources,
                               raw_ostream &output, MLIRContext &context,
                               const MlirOptMainConfig &config) {
  if (failed(loadDialects(context, config)))
    return failure();
  tracing::InstallDebugHandler debugger(context, config.getDebugConfig());
  DefaultTimingManager timer;
  applyDefaultTimingManagerCLOptions(timer);
  TimingScope total = timer.getRootScope();

  FallbackAsmResourceMap resources;
  ParserConfig parser(&context, config.shouldVerifyOnParsing(), &resources);
  pdev::configureBytecodeReader(
      parser,
      sources->getMemoryBuffer(sources->getMainFileID())->getBufferSize());
  PassReproducerOptions reproducer;
  if (config.shouldRunReproducer())
    reproducer.attachResourceParser(parser);
  TimingScope parsing = total.nest("Parser");
  OwningOpRef<Operation *> op = parseSourceFileForTool(
      sources, parser, !config.shouldUseExplicitModule());
  parsing.stop();
  if (!op)
    return failure();
  if (config.shouldVerifyRoundtrip())
    for (bool asBytecode : {false, true})
      if (failed(verifyRoundTrip(*op, asBytecode, config)))
        return failure();

  PassManager passes(op->getName(), PassManager::Nesting::Implicit);
  passes.enableVerifier(config.shouldVerifyPasses());
  if (failed(enableRemarks(context, config)) ||
      failed(applyPassManagerCLOptions(passes)))
    return failure();
  passes.enableTiming(total);
  if ((config.shouldRunReproducer() && failed(reproducer.apply(passes))) ||
      failed(config.setupPassPipeline(passes)) || failed(passes.run(*op)))
    return failure();
  if (!config.getReproducerFilename().empty())
    makeReproducer(passes.getAnyOpAnchorName(), passes.getPasses(), *op,
                   config.getReproducerFilename());
  TimingScope writing = total.nest("Output");
  return writeProgram(*op, output, resources, config);
}

LogicalResult pdev::optimizeFile(llvm::MemoryBufferRef file,
                                 raw_ostream &output,
                                 const DialectRegistry &registry,
                                 const MlirOptMainConfig &config) {
  // One verifier sees all parts of the file, each of which has its own context.
  MLIRContext outer(MLIRContext::Threading::DISABLED);
  std::shared_ptr<llvm::SourceMgr> whole = createSourceManager(file);
  std::optional<SourceMgrDiagnosticVerifierHandler> verifier;
  if (config.shouldVerifyDiagnostics())
    verifier.emplace(*whole, &outer, getMessageStream(),
                     config.verifyDiagnosticsLevel());

  bool isDone = true;
  auto optimizePart = [&](StringRef part) {
    // The parser reads the last buffer, and counts lines in the first.
    std::shared_ptr<llvm::SourceMgr> sources = createSourceManager(file);
    sources->AddNewSourceBuffer(
        llvm::MemoryBuffer::getMemBuffer(part, file.getBufferIdentifier(),
                                         /*RequiresNullTerminator=*/false),
        SMLoc());
    MLIRContext context(registry);
    SourceMgrDiagnosticHandler printer(*sources, &context, getMessageStream());
    ScopedDiagnosticHandler filter(&context, [&](Diagnostic &diagnostic) {
      return success(isHidden(diagnostic.getSeverity(), config));
    });
    if (verifier) {
      verifier->registerInContext(&context);
      context.printOpOnDiagnostic(false);
    }
    isDone &= succeeded(runPasses(sources, output, context, config));
    // Remarks that were held back come now, while there is a handler.
    context.setRemarkEngine(nullptr);
  };
  if (StringRef marker = config.inputSplitMarker(); marker.empty())
    optimizePart(file.getBuffer());
  else
    llvm::interleave(llvm::split(file.getBuffer(), marker), optimizePart,
                     [&] { output << config.outputSplitMarker() << '\n'; });
  return verifier ? verifier->verify() : success(isDone);
}
