//===- Ops.h - The ops of pdev --------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_DIALECT_OPS_H
#define PARALLELDEVICE_DIALECT_OPS_H

#include "ParallelDevice/Dialect/Dialect.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace mlir::pdev {

/// The other devices, as what communication reads and writes.
struct PeerResource : SideEffects::Resource::Base<PeerResource> {
  StringRef getName() final { return "Peers"; }
};

/// The status of the call, which a check writes.
struct FailureResource : SideEffects::Resource::Base<FailureResource> {
  StringRef getName() final { return "Failure"; }
};

} // namespace mlir::pdev

#include "ParallelDevice/Dialect/Interfaces.h.inc"

#define GET_OP_CLASSES
#include "ParallelDevice/Dialect/Ops.h.inc"

#endif // PARALLELDEVICE_DIALECT_OPS_H
