//===- Lists.h - How a TensorList is stored -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A list's items are the leading slices of one tensor. Those beyond its
// capacity are zeros, and until an item shows their shape there is no tensor at
// all. Items that may differ in shape are padded to the largest, and so are the
// lists in a list; further tensors keep their shapes and lengths. An optional
// is a list of at most one item.
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_IMPORT_TENSORFLOW_LISTS_H
#define PARALLELDEVICE_LIB_IMPORT_TENSORFLOW_LISTS_H

#include "OpImporter.h"

namespace mlir::pdev::tf {

Tensor makeList(Value storage, Value length);

/// Whether it is a list that is known to have no items.
bool isEmpty(const Tensor &list);

/// One that `list` lacks has no storage.
Tensor getAlternative(const Tensor &list, size_t branch);

/// Gives a list without storage some of `type`, which must be the storage of a
/// list that it may become.
Tensor addStorage(TensorBuilder &b, const Tensor &list, RankedTensorType type);

/// The sizes that the items are padded to.
Sizes getItemSizes(TensorBuilder &b, Value storage);

/// The `itemShapes` of a list with storage, made now if it has needed none.
Value getItemShapes(TensorBuilder &b, const Tensor &list);

/// Requires a list of tensors of this rank and type.
LogicalResult verifyItems(OpImporter &op, const Tensor &list, int64_t rank,
                          Type element);

/// `list` with a tensor or a list at `index`, and a new length.
FailureOr<Tensor> setItem(OpImporter &op, Tensor list, const Scalar &index,
                          const Tensor &item, const Scalar &length);

/// An item of a list with storage.
Tensor getTensor(OpImporter &op, const Tensor &list, const Scalar &index);
Tensor getInnerList(OpImporter &op, const Tensor &list, const Scalar &index);

/// Items that this adds are zeros. Shrinking takes no time.
Tensor resize(OpImporter &op, Tensor list, const Scalar &length);

/// The index and the item, if one has been set in a list of zeros.
std::optional<std::pair<Scalar, Tensor>> findOnlyItem(OpImporter &op,
                                                      const Tensor &list);

/// For an op that adds lists.
Scalar addElements(OpImporter &op, const Scalar &x, const Scalar &y);
/// The sum of two lists of one length, of which at least one has `itemShapes`.
Tensor addPadded(OpImporter &op, const Tensor &x, const Tensor &y);

struct Stack {
  Tensor items;
  /// A row of sizes for each item, or no value if none is padded.
  Tensor shapes;
};

/// The first `count` items. Only their first `numUneven` sizes may differ.
Stack stack(OpImporter &op, const Tensor &list, OpFoldResult count,
            const Sizes &sizes, Type element, size_t numUneven = 0);

} // namespace mlir::pdev::tf

#endif // PARALLELDEVICE_LIB_IMPORT_TENSORFLOW_LISTS_H
