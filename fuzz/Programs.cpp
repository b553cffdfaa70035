//===- Programs.cpp - Fuzzes the dialects' parsers and the importer -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Fuzzer.h"
#include "Mutator.h"
#include "ParallelDevice/Compiler/Pipelines.h"
#include "ParallelDevice/Compiler/Source.h"
#include "ParallelDevice/Dialect/Ops.h"
#include "ParallelDevice/Import/TensorFlow/Passes.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/MemoryBufferRef.h"

using namespace mlir;

namespace {
struct Session {
  /// A context is slow to make, and never frees a type or an attribute.
  static Session &get() {
    static std::unique_ptr<Session> session;
    if (static unsigned uses; uses++ % 1000 == 0)
      session = std::make_unique<Session>();
    session->hasError = false;
    return *session;
  }

  Session() {
    DialectRegistry registry;
    registry.insert<func::FuncDialect, linalg::LinalgDialect, pdev::PdevDialect,
                    scf::SCFDialect>();
    pdev::registerTensorFlowDialects(registry);
    context.appendDialectRegistry(registry);
    context.allowUnregisteredDialects();
    context.printOpOnDiagnostic(false);
    context.getDiagEngine().registerHandler([this](Diagnostic &diagnostic) {
      hasError |= diagnostic.getSeverity() == DiagnosticSeverity::Error;
    });
  }

  OwningOpRef<ModuleOp> parse(std::string text) {
    // The reader of bytecode is not ours.
    if (isBytecode(llvm::MemoryBufferRef(text, "")) ||
        !pdev::prepareSource(text, ""))
      return {};
    return parseSourceString<ModuleOp>(text, &context);
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  bool hasError = false;
};
} // namespace

void fuzz(std::string_view input) {
  Session &session = Session::get();
  OwningOpRef<ModuleOp> module = session.parse(std::string(input));
  if (!module)
    return;
  PassManager passes(&session.context);
  pdev::buildImportPipeline(passes, {});
  require(failed(passes.run(*module)) == session.hasError);
}

// NOLINTBEGIN(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

/// Few changes of bytes get past the parser, so most changes are to the IR.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size,
                                          size_t room, unsigned seed) {
  Session &session = Session::get();
  OwningOpRef<ModuleOp> module =
      seed % 4 == 0 ? nullptr : session.parse({data, data + size});
  if (!module)
    return LLVMFuzzerMutate(data, size, room);
  mutate(*module, seed);
  std::string text;
  llvm::raw_string_ostream stream(text);
  module->print(stream, OpPrintingFlags().printGenericOpForm());
  return text.size() <= room ? text.copy(reinterpret_cast<char *>(data), room)
                             : size;
}

/// MLIR's own libraries are not instrumented, but share its allocators.
extern "C" const char *
__asan_default_options() { // NOLINT(bugprone-reserved-identifier)
  return "allow_user_poisoning=0:detect_container_overflow=0";
}
// NOLINTEND(readability-identifier-naming)
