//===- Source.h - From the bytes of a file to what MLIR can parse ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_COMPILER_SOURCE_H
#define PARALLELDEVICE_COMPILER_SOURCE_H

#include "ParallelDevice/Support/Result.h"

#include "mlir/IR/AsmState.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/SourceMgr.h"
#include <string>

namespace mlir::pdev {

/// Drops a byte order mark, and respells what a newer TensorFlow prints. It
/// refuses text that would exhaust MLIR's parser. Bytecode stays as it is.
pd::Status prepareSource(std::string &source, const std::string &name);

/// Prepares for a file of `size` bytes. MLIR's reader does not know the types
/// of its later versions, and would never finish damaged bytecode in which an
/// attribute or a type contains itself.
void configureBytecodeReader(ParserConfig &config, size_t size);

/// Parses the main file of `sources`. An op or an argument whose own location
/// names no file gets its place in that one. Null after an error.
OwningOpRef<ModuleOp> parseProgram(const llvm::SourceMgr &sources,
                                   MLIRContext &context);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_COMPILER_SOURCE_H
