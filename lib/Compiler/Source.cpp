//===- Source.cpp - From the bytes of a file to what MLIR can parse -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Compiler/Source.h"

#include "ParallelDevice/Import/StableHLO/Passes.h"
#include "ParallelDevice/Import/TensorFlow/Passes.h"
#include "ParallelDevice/Support/Strings.h"
#include "mlir/AsmParser/AsmParser.h"
#include "mlir/AsmParser/AsmParserState.h"
#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/BuiltinDialect.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MemoryBufferRef.h"

using namespace mlir;

static constexpr size_t maxDepth = 512, maxOperators = 1024;
/// Beyond the length of the text.
static constexpr size_t maxAliasBytes = 16 << 20;

namespace {
/// The parser recurses on brackets and on the operators of an affine
/// expression. Whatever visits or prints an alias recurses into those in it.
class Scanner {
public:
  explicit Scanner(StringRef text) : text(text), rest(text) {}

  /// Stops at the first problem, and gives it.
  std::string findProblem();
  size_t getOffset() const { return text.size() - rest.size(); }

private:
  /// As if those inside it were written out.
  struct Alias {
    size_t depth = 0, bytes = 0;
  };

  StringRef takeToken();
  void matchBracket(char c);
  void followAliases(StringRef token);

  StringRef text, rest;
  SmallVector<char> closers;
  size_t operators = 0;
  llvm::StringMap<Alias> aliases;
  /// The one whose line this is, or null.
  Alias *defined = nullptr;
};
} // namespace

StringRef Scanner::takeToken() {
  auto isWord = [](char c) {
    return llvm::isAlnum(c) || StringRef("_$.").contains(c);
  };
  size_t length = 1;
  if (rest.starts_with("//")) {
    length = rest.find_first_of("\r\n");
  } else if (rest.starts_with("->") || rest.starts_with("<=")) {
    length = 2;
  } else if (rest.front() == '"') {
    while (length < rest.size() && rest[length] != '"')
      length += rest[length] == '\\' ? 2 : 1;
    ++length;
  } else if (StringRef("#!%^").contains(rest.front())) {
    length = rest.find_if_not([&](char c) { return isWord(c) || c == '-'; }, 1);
  } else if (isWord(rest.front())) {
    length = rest.find_if_not(isWord);
  }
  StringRef token = rest.take_front(length);
  rest = rest.drop_front(token.size());
  return token;
}

void Scanner::matchBracket(char c) {
  constexpr StringLiteral opening = "([{<", closing = ")]}>";
  if (size_t kind = opening.find(c); kind != StringRef::npos)
    closers.push_back(closing[kind]);
  // Other things are written with a `>` too.
  else if (!closers.empty() && closers.back() == c)
    closers.pop_back();
}

void Scanner::followAliases(StringRef token) {
  bool isName = token.front() == '#' || token.front() == '!';
  if (isName && closers.empty() && rest.ltrim().starts_with("=")) {
    defined = &aliases[token];
    rest = rest.ltrim().drop_front().ltrim();
  } else if (token == "\n" && closers.empty()) {
    defined = nullptr;
  } else if (defined) {
    Alias inner = isName ? aliases.lookup(token) : Alias();
    defined->depth = std::max(defined->depth, closers.size() + inner.depth);
    defined->bytes += std::max(token.size(), inner.bytes);
  }
}

std::string Scanner::findProblem() {
  while (!rest.empty()) {
    StringRef token = takeToken();
    if (token.size() == 1)
      matchBracket(token.front());
    followAliases(token);
    if (token == "," || token == ":" || token == "=")
      operators = 0;
    else if (token == "+" || token == "-" || token == "*" || token == "mod" ||
             token == "floordiv" || token == "ceildiv")
      ++operators;

    if (closers.size() > maxDepth || (defined && defined->depth > maxDepth))
      return pd::strCat("brackets are nested more than ", maxDepth, " deep");
    if (operators > maxOperators)
      return pd::strCat("an expression has more than ", maxOperators,
                        " operators");
    if (defined && defined->bytes > text.size() + maxAliasBytes)
      return pd::strCat("an alias stands for more than ", maxAliasBytes >> 20,
                        " MiB of text");
  }
  return {};
}

pd::Status pdev::prepareSource(std::string &source, const std::string &name) {
  if (std::optional<std::string> problem = unwrapPortableArtifact(source))
    return pd::Error{pd::ErrorCode::Unsupported, *problem, name};
  if (isBytecode(llvm::MemoryBufferRef(source, name)))
    return {};
  if (constexpr StringLiteral mark = "\xEF\xBB\xBF"; source.starts_with(mark))
    source.erase(0, mark.size());

  Scanner scanner(source);
  if (std::string problem = scanner.findProblem(); !problem.empty()) {
    StringRef before = StringRef(source).take_front(scanner.getOffset());
    return pd::Error{pd::ErrorCode::InvalidArgument, problem,
                     pd::strCat(name, ':', before.count('\n') + 1, ':',
                                before.size() - (before.rfind('\n') + 1))};
  }
  repackBooleanConstants({source.data(), source.size()});
  return {};
}

void pdev::configureBytecodeReader(ParserConfig &config, size_t size) {
  // An entry is read again for each deeply nested one that it refers to.
  auto count = [left = std::make_shared<size_t>(8 * size)](
                   DialectBytecodeReader &reader) -> LogicalResult {
    if (*left == 0)
      return reader.emitError("an attribute or a type contains itself");
    --*left;
    return success();
  };
  config.getBytecodeReaderConfig().attachAttributeCallback(
      [count](DialectBytecodeReader &reader, StringRef, Attribute &) {
        return count(reader);
      });
  config.getBytecodeReaderConfig().attachTypeCallback(
      [count](DialectBytecodeReader &reader, StringRef dialect, Type &type) {
        if (dialect == BuiltinDialect::getDialectNamespace())
          type = readNewerBuiltinType(reader);
        return count(reader);
      });
}

OwningOpRef<ModuleOp> pdev::parseProgram(const llvm::SourceMgr &sources,
                                         MLIRContext &context) {
  const llvm::MemoryBuffer &file =
      *sources.getMemoryBuffer(sources.getMainFileID());
  if (isBytecode(file) || !file.getBuffer().contains("loc(")) {
    ParserConfig config(&context);
    configureBytecodeReader(config, file.getBufferSize());
    return parseSourceFile<ModuleOp>(sources, config);
  }

  // The parser would verify the ops before they have their places.
  Block block;
  AsmParserState state;
  if (failed(parseAsmSourceFile(
          sources, &block, ParserConfig(&context, /*verifyAfterParse=*/false),
          &state)))
    return nullptr;
  auto locate = [&](Location own, SMLoc place) -> Location {
    if (own->findInstanceOf<FileLineColLoc>() || !place.isValid())
      return own;
    auto [line, column] = sources.getLineAndColumn(place);
    return FusedLoc::get(
        &context,
        {own, FileLineColLoc::get(&context, file.getBufferIdentifier(), line,
                                  column)});
  };
  block.walk([&](Operation *op) {
    if (const AsmParserState::OperationDefinition *own = state.getOpDef(op))
      op->setLoc(locate(op->getLoc(), own->loc.Start));
    for (Region &region : op->getRegions())
      for (BlockArgument argument : region.getArguments())
        if (!argument.getLoc()->findInstanceOf<FileLineColLoc>())
          if (auto line = op->getLoc()->findInstanceOf<FileLineColLoc>())
            argument.setLoc(FusedLoc::get(&context, {argument.getLoc(), line}));
  });
  OwningOpRef<ModuleOp> module =
      detail::constructContainerOpForParserIfNecessary<ModuleOp>(
          &block, &context,
          FileLineColLoc::get(&context, file.getBufferIdentifier(), 0, 0));
  return module && succeeded(verify(*module)) ? std::move(module) : nullptr;
}
