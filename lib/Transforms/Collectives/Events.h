//===- Events.h - The collectives of a body, in order ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_TRANSFORMS_COLLECTIVES_EVENTS_H
#define PARALLELDEVICE_LIB_TRANSFORMS_COLLECTIVES_EVENTS_H

#include "ParallelDevice/Dialect/Mesh.h"

namespace mlir::pdev {

/// The partitioner's own are left out: all its conditions come from whole
/// values.
bool isCollective(Operation *op);

/// Those in `root`, and in the functions that it calls.
SmallVector<Operation *> findCollectives(Operation *root);

/// A collective, or an op with some inside, in the order of a body.
struct Event {
  Operation *op;
  llvm::hash_code hash;
};
using Events = SmallVector<Event>;

Events getEvents(Region &body, MeshOp mesh);

inline bool isSameEvent(const Event &x, const Event &y) {
  return x.hash == y.hash;
}

/// For two collectives of one kind. What only the data decides is checked at
/// run time.
bool canTypesAgree(Operation *x, Operation *y);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_TRANSFORMS_COLLECTIVES_EVENTS_H
