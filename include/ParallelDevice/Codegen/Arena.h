//===- Arena.h - The size of a program's arena ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_CODEGEN_ARENA_H
#define PARALLELDEVICE_CODEGEN_ARENA_H

#include "ParallelDevice/Dialect/Exec/ExecOps.h"
#include "ParallelDevice/Support/ProgramABI.h"
#include "mlir/IR/Builders.h"

namespace mlir::pdev {

inline int64_t getArenaBytes(Operation *program) {
  auto bytes =
      program->getAttrOfType<IntegerAttr>(exec::ExecDialect::arenaAttrName);
  return bytes ? bytes.getInt() : 0;
}

/// Makes the arena at least this large.
inline void reserveArenaBytes(Operation *program, int64_t bytes) {
  program->setAttr(
      exec::ExecDialect::arenaAttrName,
      Builder(program->getContext())
          .getI64IntegerAttr(std::max(bytes, getArenaBytes(program))));
}

/// The bytes that an element takes in memory.
inline int64_t getByteWidth(Type type) {
  return type.isIndex()
             ? 8
             : llvm::PowerOf2Ceil((type.getIntOrFloatBitWidth() + 7) / 8);
}

/// The room that a static buffer takes among others.
inline int64_t getBufferBytes(MemRefType type) {
  return llvm::alignTo(type.getNumElements() *
                           getByteWidth(type.getElementType()),
                       PDEV_BUFFER_ALIGNMENT);
}

} // namespace mlir::pdev

#endif // PARALLELDEVICE_CODEGEN_ARENA_H
