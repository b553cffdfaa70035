//===- Mesh.h - What each device of a mesh holds --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_DIALECT_MESH_H
#define PARALLELDEVICE_DIALECT_MESH_H

#include "ParallelDevice/Dialect/Ops.h"
#include "ParallelDevice/Support/DeviceName.h"
#include "ParallelDevice/Support/SplitRule.h"

namespace mlir::pdev {

/// A name that a verifier has accepted.
pd::DeviceName parseDeviceName(StringAttr name);

/// The mesh of verified IR that `name` refers to.
MeshOp getMesh(Operation *user, FlatSymbolRefAttr name);

/// A row per group, holding mesh positions in rank order. `axes` and `groups`
/// are a collective's, and may both be null.
DenseIntElementsAttr getGroups(MeshOp mesh, ArrayAttr axes,
                               DenseIntElementsAttr groups);

/// `devices`, in rows of `groupSize`.
DenseIntElementsAttr getGroupsAttr(MLIRContext *context,
                                   ArrayRef<int64_t> devices,
                                   int64_t groupSize);

/// The partial axes, the varying ones, then those of each split.
SmallVector<StringAttr> getNamedAxes(ParallelTensorType type);
SmallVector<StringAttr> getNamedAxes(LayoutAttr layout);

/// The part of each dimension that the device at `position` holds. A dynamic
/// dimension is whole, with a dynamic size.
SmallVector<pd::Interval> getPieces(ParallelTensorType type, MeshOp mesh,
                                    int64_t position);

/// What the device at `position` sees of a parallel tensor or variable.
Type getLocalType(Type type, MeshOp mesh, int64_t position);

/// The most precise type that covers what every device sees.
Type getLocalType(Type type, MeshOp mesh);

/// The type of unrelated values. `components` has one entry, or one per device.
ParallelTensorType getVaryingType(MeshOp mesh, ArrayRef<TensorType> components);

/// C1 and C2 of `pdev.constrain`. `mesh` may be null.
LogicalResult verifyLayout(function_ref<InFlightDiagnostic()> emitError,
                           LayoutAttr layout, int64_t rank, MeshOp mesh);

/// Looks up the mesh of `type`, and checks that the type fits it.
FailureOr<MeshOp> verifyOnMesh(ParallelTensorType type, Operation *user,
                               SymbolTableCollection &symbols);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_DIALECT_MESH_H
