//===- Evaluator.h - Elements that are known at compile time --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_IMPORT_COMMON_EVALUATOR_H
#define PARALLELDEVICE_LIB_IMPORT_COMMON_EVALUATOR_H

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/IR/BuiltinAttributeInterfaces.h"
#include "mlir/IR/Value.h"

namespace mlir::pdev::frontend {

struct Element {
  Value tensor;
  SmallVector<int64_t> indices;
};

/// Evaluates single elements of the imported IR. No op needs a folder of its
/// own, and the static entries of a partly dynamic shape are still known.
class Evaluator {
public:
  /// Null if the element depends on the inputs, or takes too long.
  TypedAttr getElement(Value tensor, ArrayRef<int64_t> indices);
  TypedAttr getScalar(Value value);

  /// For an op that only moves elements: the one that it has put there.
  std::optional<Element> findSource(Value tensor, ArrayRef<int64_t> indices);
  /// The iterations that compute an element, unless they are many.
  static std::optional<SmallVector<SmallVector<int64_t>>>
  getIterations(linalg::LinalgOp op, ArrayRef<int64_t> indices);

private:
  /// One iteration of a linalg body.
  struct Iteration {
    Iteration(Operation *op, ArrayRef<int64_t> indices)
        : op(op), indices(indices) {}

    Operation *op;
    ArrayRef<int64_t> indices;
    DenseMap<Value, TypedAttr> values;
  };

  TypedAttr computeElement(Value tensor, ArrayRef<int64_t> indices);
  TypedAttr runLinalg(linalg::LinalgOp op, ArrayRef<int64_t> indices);
  TypedAttr getScalar(Value value, Iteration &iteration);
  TypedAttr computeScalar(Value value, Iteration &iteration);

  /// By tensor and row-major position.
  DenseMap<std::pair<Value, int64_t>, TypedAttr> elements;
  unsigned depth = 0;
};

} // namespace mlir::pdev::frontend

#endif // PARALLELDEVICE_LIB_IMPORT_COMMON_EVALUATOR_H
