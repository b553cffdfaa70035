//===- Dialects.h - StableHLO's dialects, as far as reading needs them ----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The ops stay unregistered, and the importer checks what a verifier would. All
// attributes are read as builtin ones: an enumerator is a string, and a
// structure is a dictionary. So text and bytecode give the same IR.
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_IMPORT_STABLEHLO_DIALECTS_H
#define PARALLELDEVICE_LIB_IMPORT_STABLEHLO_DIALECTS_H

#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/IR/OpImplementation.h"

namespace mlir::pdev::hlo {

bool isStablehloOp(Operation *op);
bool isNamed(Operation *op, StringRef name);
bool isToken(Type type);

/// An op in its pretty syntax.
ParseResult parseOp(OpAsmParser &parser, OperationState &state);

/// What follows `#stablehlo`, `#chlo` or `#sdy`. Null after an error.
Attribute parseDialectAttribute(DialectAsmParser &parser);
/// A field's value: a number, a word, a list, a structure, or any attribute.
Attribute parseValue(AsmParser &parser);
/// `[b, 0, f]x[0, i, o]->[b, 0, f]`
Attribute parseConvolutionDims(AsmParser &parser);
/// `<@mesh, [{"x"}, {?}]>`
Attribute parseSharding(AsmParser &parser);
/// A list of those.
Attribute parseShardings(AsmParser &parser);
/// `<["x"=2], device_ids=[1, 0]>`
Attribute parseMesh(AsmParser &parser);
/// `{"x", "y"}`
Attribute parseManualAxes(AsmParser &parser);

/// These read the bytecode of `vhlo` and `sdy`.
Type readVersionedType(DialectBytecodeReader &reader);
Attribute readVersionedAttribute(DialectBytecodeReader &reader);
Attribute readShardyAttribute(DialectBytecodeReader &reader);
/// Tells the reader which attributes each op of a dialect has.
void attachPropertyReaders(Dialect *dialect);

} // namespace mlir::pdev::hlo

#endif // PARALLELDEVICE_LIB_IMPORT_STABLEHLO_DIALECTS_H
