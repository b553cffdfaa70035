//===- Shared.h - What the rules of several ops build ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_TRANSFORMS_SHARDING_RULES_SHARED_H
#define PARALLELDEVICE_LIB_TRANSFORMS_SHARDING_RULES_SHARED_H

#include "ParallelDevice/Transforms/Sharding/FactorRule.h"

namespace mlir::pdev::sharding {

using Sizes = SmallVector<OpFoldResult>;
using Box = SmallVector<std::optional<Span>>;
using Values = SmallVector<Value>;

/// The base of the interface's model for one op.
template <typename Model, typename OpTy>
struct Rule : PartitionableOpInterface::ExternalModel<Rule<Model, OpTy>, OpTy> {
  void declareFactors(Operation *op, FactorRule &rule) const {
    Model::declare(cast<OpTy>(op), rule);
  }
  Values buildPiece(Operation *op, PieceBuilder &b) const {
    if constexpr (requires { Model::build(cast<OpTy>(op), b); })
      return Model::build(cast<OpTy>(op), b);
    else
      return b.cloneOnPieces(op)->getResults();
  }
};

template <typename Model, typename... OpTys>
void attachRule(MLIRContext *context) {
  (OpTys::template attachInterface<Rule<Model, OpTys>>(*context), ...);
}

// One for each file in Rules/.
void registerCollectiveRules(DialectRegistry &registry);
void registerConvolutionRules(DialectRegistry &registry);
void registerLinalgRules(DialectRegistry &registry);
void registerShapeRules(DialectRegistry &registry);
void registerSliceRules(DialectRegistry &registry);
void registerStructuredRules(DialectRegistry &registry);

Sizes getSizes(PieceBuilder &b, Value tensor);
Value reshape(PieceBuilder &b, Value tensor, ArrayRef<OpFoldResult> sizes);
bool hasSpan(ArrayRef<std::optional<Span>> box);
bool isEmpty(Type type);

/// Combining it with any value gives that value.
TypedAttr getNeutral(PieceBuilder &b, Reduction reduction, Type element);
/// The constant that a tensor is filled with, or null.
TypedAttr getFiller(Value tensor);

/// Whether that is 0, of either sign.
bool isZeros(Value tensor);

/// A tensor, and the loop that walks each of its dimensions.
struct Walk {
  Value tensor;
  SmallVector<int64_t> loops;
};
Walk walkAll(Value tensor);

/// A linalg op over `numLoops` loops, of which those that `output` lacks
/// reduce. `formula` gets an element of each input, and then of the output.
Value generate(PieceBuilder &b, ArrayRef<Walk> inputs, const Walk &output,
               size_t numLoops, function_ref<Value(ValueRange)> formula);
Value mapElements(PieceBuilder &b, Value tensor, Type element,
                  function_ref<Value(Value)> formula);

} // namespace mlir::pdev::sharding

#endif // PARALLELDEVICE_LIB_TRANSFORMS_SHARDING_RULES_SHARED_H
