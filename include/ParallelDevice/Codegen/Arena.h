//===- Arena.h - The size of a program's arena ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_CODEGEN_ARENA_H
#define PARALLELDEVICE_CODEGEN_ARENA_H

#include "ParallelDevice/Codegen/ExecOps.h"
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

} // namespace mlir::pdev

#endif // PARALLELDEVICE_CODEGEN_ARENA_H
