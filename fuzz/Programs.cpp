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
#include "ParallelDevice/Import/StableHLO/Passes.h"
#include "ParallelDevice/Import/TensorFlow/Passes.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/MemoryBufferRef.h"
#include "llvm/Support/xxhash.h"
#include <random>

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
    // A dialect that a pass loads later would free the names of its ops.
    registerAllDialects(registry);
    registerAllExtensions(registry);
    registry.insert<pdev::PdevDialect>();
    pdev::registerStablehloDialects(registry);
    pdev::registerTensorFlowDialects(registry);
    context.appendDialectRegistry(registry);
    context.allowUnregisteredDialects();
    context.printOpOnDiagnostic(false);
    context.getDiagEngine().registerHandler([this](Diagnostic &diagnostic) {
      hasError |= diagnostic.getSeverity() == DiagnosticSeverity::Error;
    });
  }

  OwningOpRef<ModuleOp> parse(std::string text) {
    if (!pdev::prepareSource(text, ""))
      return {};
    ParserConfig config(&context);
    pdev::configureBytecodeReader(config, text.size());
    // The parser can succeed after its lexer has reported an error.
    OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(text, config);
    return hasError ? nullptr : std::move(module);
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  bool hasError = false;
};
} // namespace

/// libFuzzer mutates only the inputs that have shown it something new. In a
/// build without coverage, that is an op that no other valid input has.
[[gnu::section("__libfuzzer_extra_counters"),
  gnu::used]] static uint8_t seenOps[4096];

void fuzz(std::string_view input) {
  Session &session = Session::get();
  OwningOpRef<ModuleOp> module = session.parse(std::string(input));
  if (!module)
    return;
  SmallVector<uint64_t> ops;
  module->walk([&](Operation *op) {
    if (op->getDialect())
      ops.push_back(llvm::xxh3_64bits(op->getName().getStringRef()));
  });
  PassManager passes(&session.context);
  pdev::buildImportPipeline(passes, {});
  require(failed(passes.run(*module)) == session.hasError);
  if (!session.hasError)
    for (uint64_t op : ops)
      seenOps[op % std::size(seenOps)] = 1;
}

/// The section of bytecode that holds the attributes and types, which our
/// dialects read. MLIR's reader trusts the counts in the others.
static MutableArrayRef<uint8_t> findAttributes(MutableArrayRef<uint8_t> rest) {
  constexpr uint8_t wanted = 2;
  rest = rest.drop_until([](uint8_t byte) { return byte == 0; });
  for (rest = rest.drop_front(); rest.size() > 9;) {
    // An id, and a number whose trailing zeros count its further bytes.
    unsigned width = std::min(llvm::countr_zero(rest[1]) + 1, 7);
    uint64_t length = (llvm::support::endian::read64le(&rest[1]) &
                       llvm::maskTrailingOnes<uint64_t>(8 * width)) >>
                      width;
    if (length + 1 + width > rest.size())
      break;
    if (rest[0] == wanted)
      return rest.slice(1 + width, length);
    rest = rest.drop_front(1 + width + length);
  }
  return {};
}

// NOLINTBEGIN(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

/// Few changes of bytes get past the parser, so most changes are to the IR.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size,
                                          size_t room, unsigned seed) {
  Session &session = Session::get();
  std::string text(data, data + size);
  if (isBytecode(llvm::MemoryBufferRef(text, ""))) {
    std::minstd_rand random(seed);
    if (MutableArrayRef<uint8_t> bytes = findAttributes({data, size});
        !bytes.empty())
      bytes[random() % bytes.size()] ^= 1 << random() % 8;
    return size;
  }
  // The parsers of linalg's ops are not ours, and some crash after an error.
  bool keepsSyntax = StringRef(text).contains(" linalg.");
  OwningOpRef<ModuleOp> module =
      seed % 4 == 0 && !keepsSyntax ? nullptr : session.parse(text);
  if (!module)
    return keepsSyntax ? size : LLVMFuzzerMutate(data, size, room);
  mutate(*module, seed);
  text.clear();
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
