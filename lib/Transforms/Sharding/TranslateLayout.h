//===- TranslateLayout.h - A layout on another mesh -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_TRANSFORMS_SHARDING_TRANSLATELAYOUT_H
#define PARALLELDEVICE_LIB_TRANSFORMS_SHARDING_TRANSLATELAYOUT_H

#include "ParallelDevice/Dialect/Mesh.h"

namespace mlir::pdev::sharding {

/// The same layout on `to`: by the axes' names where those agree, else by the
/// devices' positions, and else by the number of pieces. Warns at `loc` if `to`
/// cannot give that many.
LayoutAttr translateLayout(LayoutAttr layout, MeshOp from, MeshOp to,
                           Location loc);

} // namespace mlir::pdev::sharding

#endif // PARALLELDEVICE_LIB_TRANSFORMS_SHARDING_TRANSLATELAYOUT_H
