//===- Homes.h - The stages of what is outside the layers -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_TRANSFORMS_PIPELINING_HOMES_H
#define PARALLELDEVICE_LIB_TRANSFORMS_PIPELINING_HOMES_H

#include "Pipelining/Dataflow.h"

namespace mlir::pdev::pipelining {

/// Gives every argument and every op outside the loops a stage, and so keeps an
/// optimizer's state and its update with the weight. `stages` has the ops of
/// the layers, and gets the others. `weights` are the stages that those should
/// have.
void chooseHomes(func::FuncOp function, const Dataflow &flow,
                 ArrayRef<std::pair<Value, int64_t>> weights,
                 DenseMap<Operation *, int64_t> &stages);

} // namespace mlir::pdev::pipelining

#endif // PARALLELDEVICE_LIB_TRANSFORMS_PIPELINING_HOMES_H
