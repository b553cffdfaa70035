//===- Syntax.h - Pieces of syntax that ops and types share ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_DIALECT_SYNTAX_H
#define PARALLELDEVICE_LIB_DIALECT_SYNTAX_H

#include "mlir/IR/OpImplementation.h"

namespace mlir::pdev {

/// `[data, model]`
ParseResult parseAxes(AsmParser &parser, SmallVectorImpl<StringAttr> &axes);
void printAxes(AsmPrinter &printer, ArrayRef<StringAttr> axes);

/// `<data = 2, model = 2>`
ParseResult parseMeshAxes(OpAsmParser &parser, ArrayAttr &names,
                          DenseI64ArrayAttr &sizes);
void printMeshAxes(OpAsmPrinter &printer, Operation *, ArrayAttr names,
                   DenseI64ArrayAttr sizes);

/// `[0, 1]`, appended to `values`.
ParseResult parseIntegers(AsmParser &parser, SmallVectorImpl<int64_t> &values);

/// `over [data]`, `groups [[0, 1], [2, 3]]`, or nothing.
ParseResult parseGroups(OpAsmParser &parser, ArrayAttr &axes,
                        DenseIntElementsAttr &groups);
void printGroups(OpAsmPrinter &printer, Operation *, ArrayAttr axes,
                 DenseIntElementsAttr groups);

/// `"CPU:1"` or `1`
ParseResult parsePeer(OpAsmParser &parser, Attribute &peer);
void printPeer(OpAsmPrinter &printer, Operation *, Attribute peer);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_DIALECT_SYNTAX_H
