//===- Factor.h - The operands of a contraction ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_TENSORS_CONTRACTIONS_FACTOR_H
#define PARALLELDEVICE_LIB_CODEGEN_TENSORS_CONTRACTIONS_FACTOR_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace mlir::pdev {

/// A tensor, and how a contraction's loops read it.
struct Factor {
  Type getElementType() const { return getElementTypeOrSelf(value); }
  ArrayRef<int64_t> getShape() const {
    return cast<ShapedType>(value.getType()).getShape();
  }
  /// The loop along the last dimension that has several elements, if it has
  /// one.
  std::optional<unsigned> getInnermostLoop() const;

  /// The same numbers, read from before their transposes, and with `narrows`
  /// from before their widening too. It may build ops that stay unused.
  Factor getSource(ImplicitLocOpBuilder &b, bool narrows) const;
  /// The same numbers in a type that is no narrower.
  Factor widen(ImplicitLocOpBuilder &b, Type element) const;

  Value value;
  AffineMap map;
  bool isUnsigned = false;
};

/// `init + sides[0] * sides[1]`, summed over the loops that `output` lacks.
struct Contraction {
  bool isReduction(unsigned loop) const {
    return !output.isFunctionOfDim(loop);
  }
  /// Whether `loop` indexes the output and one side alone.
  bool isFree(unsigned loop, size_t side) const {
    return !isReduction(loop) && sides[side].map.isFunctionOfDim(loop) &&
           !sides[1 - side].map.isFunctionOfDim(loop);
  }
  /// How often each element of a side is used. A dynamic size counts as large.
  double countReuses(size_t side) const;

  std::array<Factor, 2> sides;
  Value init;
  /// If so, `init` only gives the type and the shape.
  bool startsAtZero;
  AffineMap output;
  /// By loop.
  SmallVector<int64_t> sizes;
};

/// If `concatenation` gives a side that is mostly read once, as a key-value
/// cache is, contracts its parts with `build` and so spares the copy. Returns
/// null if that does not pay.
Value contractParts(ImplicitLocOpBuilder &b, const Contraction &whole,
                    size_t side, Operation *concatenation,
                    function_ref<Value(const Contraction &)> build);

/// Applies `body` to each element.
Value mapElements(ImplicitLocOpBuilder &b, Value tensor, Type element,
                  function_ref<Value(Value)> body);

/// The scalar that a `linalg.fill` or a splat has everywhere, or null.
Attribute getSplat(Value tensor);

/// Makes every named op but a fill a `linalg.generic`.
void generalizeNamedOps(Operation *root);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_CODEGEN_TENSORS_CONTRACTIONS_FACTOR_H
