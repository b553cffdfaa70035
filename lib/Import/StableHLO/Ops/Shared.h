//===- Shared.h - What several families of ops share ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_IMPORT_STABLEHLO_OPS_SHARED_H
#define PARALLELDEVICE_LIB_IMPORT_STABLEHLO_OPS_SHARED_H

#include "Regions.h"

namespace mlir::pdev::hlo {

/// A rule whose formula works on decoded numbers.
OpRule numeric(StringRef name, StringRef signature, TypeSet types,
               std::function<Number(ArrayRef<Number>)> formula);
/// Adds CHLO's forms of the binary ops, which broadcast.
OpFamily addBroadcastForms(OpFamily family, ArrayRef<StringRef> names);

/// The operands of an op that has N inputs and then N initial values.
struct Reducer {
  static FailureOr<Reducer> get(OpImporter &op);

  /// Whether combining the initial value with another gives that other.
  bool startsNeutral(OpImporter &op, Combiner combiner) const;
  /// Combines the initial values with these, as the first arguments.
  Tensors addInitial(OpImporter &op, ArrayRef<Tensor> totals) const;
  SmallVector<Scalar> getInitial(OpImporter &op) const;
  /// A formula for `accumulateAll`, which has the totals last.
  SmallVector<Scalar> operator()(ArrayRef<Scalar> x) const;

  Computation computation;
  Tensors inputs, initial;
};

/// Combines the elements along sorted `axes`, starting from the reducer's
/// initial values.
Tensors reduceWith(OpImporter &op, const Reducer &reducer,
                   ArrayRef<int64_t> axes);

/// Sorts tensors of one shape along `axis`, and keeps equal elements in order.
Tensors sortWith(OpImporter &op, const Computation &comparator,
                 ArrayRef<Tensor> inputs, int64_t axis);
Lowered findTopK(OpImporter &op, int64_t count);

/// The box of these sizes at the starts, which are moved so that it fits.
Box clampBox(OpImporter &op, const Tensor &tensor, ArrayRef<Scalar> starts,
             ArrayRef<int64_t> sizes);
Tensor reverseDims(OpImporter &op, const Tensor &tensor,
                   ArrayRef<int64_t> dims);

/// The dimension numbers that a gather and a scatter have in common. The window
/// dimensions are those of the result or the updates that walk a slice.
struct SliceMap {
  /// The names of the attributes, in the order of the fields.
  static FailureOr<SliceMap> get(OpImporter &op, const Tensor &operand,
                                 const Tensor &indices,
                                 ArrayRef<StringRef> names);

  Shape windowDims, droppedDims, operandBatch, indicesBatch, indexedDims;
  /// The operand's dimensions that the window dimensions walk.
  Shape keptDims;
  /// The shape of the indices without the dimension of coordinates.
  Shape listShape;
  /// A tensor of that shape for each of `indexedDims`.
  Tensors starts;
  /// The dimensions of the result or the updates that walk that shape.
  Shape listDims;
};

/// Combines slices of `updates` with those of `inputs`, as `stablehlo.scatter`
/// does. A slice that does not fit is dropped whole.
Tensors scatterWith(OpImporter &op, const Computation &computation,
                    const SliceMap &map, ArrayRef<Tensor> inputs,
                    ArrayRef<Tensor> updates, bool isUnique);

/// These fail if a size is too large.
FailureOr<int64_t> getPaddedSize(OpImporter &op, int64_t size, int64_t dilation,
                                 int64_t low, int64_t high);
FailureOr<int64_t> countWindows(OpImporter &op, int64_t padded, int64_t size,
                                int64_t dilation, int64_t stride);

} // namespace mlir::pdev::hlo

#endif // PARALLELDEVICE_LIB_IMPORT_STABLEHLO_OPS_SHARED_H
