//===- TensorBuilder.h - Building linalg on tensors -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_IMPORT_COMMON_TENSORBUILDER_H
#define PARALLELDEVICE_LIB_IMPORT_COMMON_TENSORBUILDER_H

#include "Common/Scalar.h"
#include "ParallelDevice/Dialect/Ops.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace mlir::pdev::frontend {

/// A ranked tensor of signless elements, a variable, a list or a string.
struct Tensor {
  Value value;
  bool isUnsigned = false;
  /// Set for a list, whose `value` is its storage; see Lists.h.
  Value length = {};
  /// Where its tensors may differ in shape: their sizes plus one, or 0 until
  /// they are written.
  Value itemShapes = {};
  /// Set where all its items are known to be this constant.
  DenseElementsAttr commonItem = {};
  /// For a list of lists: the lengths of its items, then those of theirs.
  SmallVector<Value, 0> innerLengths = {};
  /// For optionals that branches fill with different types: a list for each
  /// branch, and how many lists are around those optionals.
  std::vector<Tensor> alternatives = {};
  int alternativeDepth = 0;
  /// Set for a string, which has no `value`. It is a constant, or the pieces
  /// around `formatted`, of which `edge` elements show at each end.
  Attribute text = {};
  std::vector<Tensor> formatted = {};
  int64_t edge = 0;

  operator Value() const { return value; }
  RankedTensorType getType() const {
    return cast<RankedTensorType>(value.getType());
  }
  ArrayRef<int64_t> getShape() const { return getType().getShape(); }
  int64_t getRank() const { return getType().getRank(); }
  /// With its signedness.
  Type getElementType() const;
  Tensor like(Value other) const { return {other, isUnsigned}; }
};

using Sizes = SmallVector<OpFoldResult>;

/// In `Access::loops`: a dimension of size 1 that no loop walks.
inline constexpr int64_t noLoop = -1;

/// A tensor, and the loop that walks each of its dimensions.
struct Access {
  Tensor tensor;
  SmallVector<int64_t> loops;
};

enum class Combiner { Sum, Product, Max, Min };

Scalar combine(Combiner combiner, const Scalar &x, const Scalar &y);
Reduction getReduction(Combiner combiner, const Tensor &tensor);

/// A strided box within a tensor. A stride may be negative.
struct Box {
  Sizes starts, sizes;
  SmallVector<int64_t> strides;
};

class TensorBuilder : public ImplicitLocOpBuilder {
public:
  /// Failed checks name `source`.
  TensorBuilder(Operation *source, const OpBuilder &builder)
      : ImplicitLocOpBuilder(source->getLoc(), builder),
        sourceName(source->getName()) {}
  using Formula = function_ref<Scalar(ArrayRef<Scalar>)>;

  /// Ends the call at run time unless `condition` holds.
  void check(const Scalar &condition, StringRef message,
             ValueRange values = {});

  /// Index arithmetic. Its results fold when its operands are constants.
  Scalar size(OpFoldResult value);
  Scalar size(int64_t value) { return size(getIndexAttr(value)); }
  Scalar product(ArrayRef<OpFoldResult> sizes);
  /// Inside a formula: the position along a loop.
  Scalar position(int64_t loop);
  /// The same for the first `count` loops.
  SmallVector<Value> getPositions(int64_t count);

  /// A number as an element of a tensor like `tensor`.
  Scalar constant(const Tensor &tensor, double value);
  Scalar extract(const Tensor &tensor, ValueRange indices);

  Sizes getSizes(Value tensor);
  Sizes toSizes(ArrayRef<int64_t> shape) {
    return getAsIndexOpFoldResult(getContext(), shape);
  }
  /// Whether two sizes are equal whatever the inputs.
  static bool isSameSize(OpFoldResult lhs, OpFoldResult rhs);

  /// A tensor whose elements `formula` computes from those of `inputs`.
  Tensor generate(ArrayRef<OpFoldResult> sizes, ArrayRef<Access> inputs,
                  Formula formula);
  /// The same, for inputs that all have the first one's shape.
  Tensor map(ArrayRef<Tensor> inputs, Formula formula);
  Tensor fill(ArrayRef<OpFoldResult> sizes, const Scalar &value);
  Tensor convert(const Tensor &input, Type elementType);

  /// The shape that NumPy's rules give, unless static sizes contradict them.
  std::optional<Sizes> getBroadcastSizes(ArrayRef<Tensor> inputs);
  /// Reads `input` as if it had these sizes, which broadcasting gave.
  Access broadcast(const Tensor &input, ArrayRef<OpFoldResult> sizes);

  /// The same bits as elements of another width. The narrower type has a last
  /// dimension for the parts, the lowest first.
  Tensor regroupBits(const Tensor &input, int64_t fromWidth, int64_t toWidth,
                     Type type);

  /// Drops the sorted `axes`.
  Tensor reduce(const Tensor &input, ArrayRef<int64_t> axes, Combiner combiner);
  Tensor reshape(const Tensor &input, ArrayRef<OpFoldResult> sizes);

  /// Dimension `i` of the result is dimension `order[i]` of the input.
  Tensor transpose(const Tensor &input, ArrayRef<int64_t> order);
  /// Moves one dimension, and keeps the others in their order.
  Tensor moveDim(const Tensor &input, int64_t from, int64_t to);
  /// Sums products along the loops past those of the result.
  Tensor contract(ArrayRef<OpFoldResult> sizes, const Access &lhs,
                  const Access &rhs);

  Tensor insertUnitDim(const Tensor &input, int64_t axis);

  /// The box that holds all of a tensor.
  Box getBox(const Tensor &tensor);
  Tensor slice(const Tensor &input, const Box &box);
  /// The same, for a range of one axis.
  Tensor slice(const Tensor &input, int64_t axis, OpFoldResult start,
               OpFoldResult size);
  /// `dest` with `source` in `box`.
  Tensor insert(const Tensor &source, const Tensor &dest, const Box &box);
  /// `x + y` for equal shapes, if one of them is zeros but for a slice at a
  /// varying position. That is the gradient of indexing, which a loop must not
  /// pay for in full in each turn.
  std::optional<Tensor> addToSlice(const Tensor &x, const Tensor &y);
  /// A tensor whose elements are those of `input` at the coordinates that
  /// `locate` gives for each axis and position along it.
  Tensor remap(const Tensor &input, ArrayRef<OpFoldResult> sizes,
               function_ref<Scalar(int64_t, const Scalar &)> locate);

  /// The values and the positions of `pdev.sort`.
  std::pair<Tensor, Tensor> sort(const Tensor &input, int64_t axis,
                                 bool isDescending);
  /// `pdev.gather`, which clamps the indices.
  Tensor gather(const Tensor &source, const Tensor &indices, int64_t axis,
                int64_t batch);
  /// `pdev.scatter`. Without a combiner, the updates replace.
  Tensor scatter(const Tensor &dest, const Tensor &indices,
                 const Tensor &updates, std::optional<Combiner> combiner,
                 bool isBatched = false);
  Tensor scan(const Tensor &input, int64_t axis, Combiner combiner,
              bool isExclusive, bool isReverse);

  static SmallVector<int64_t> getLoops(int64_t first, int64_t end) {
    return llvm::to_vector(llvm::seq(first, end));
  }

private:
  OperationName sourceName;
};

} // namespace mlir::pdev::frontend

#endif // PARALLELDEVICE_LIB_IMPORT_COMMON_TENSORBUILDER_H
