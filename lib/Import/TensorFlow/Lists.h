//===- Lists.h - TensorLists as a buffer and a length ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A list's items are the leading slices of one tensor. Those beyond its
// capacity are zeros, and until an item shows their shape there is no tensor at
// all. An optional is a list of at most one item. A list of lists is padded to
// the longest, and keeps their lengths in tensors that are stored in the same
// way.
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_IMPORT_TENSORFLOW_LISTS_H
#define PARALLELDEVICE_LIB_IMPORT_TENSORFLOW_LISTS_H

#include "TensorBuilder.h"

namespace mlir::pdev::tf {

Tensor makeList(Value storage, Value length);

/// One that `list` lacks has no storage.
Tensor getAlternative(const Tensor &list, size_t branch);

/// Gives a list without storage some of `type`, which must be the storage of a
/// list that it may become.
Tensor addStorage(TensorBuilder &builder, const Tensor &list,
                  RankedTensorType type);

} // namespace mlir::pdev::tf

#endif // PARALLELDEVICE_LIB_IMPORT_TENSORFLOW_LISTS_H
