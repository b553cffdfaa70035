//===- FactorRule.cpp - Which dimensions of an op are split together ------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Transforms/Sharding/FactorRule.h"

#include "Utils/Devices.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::sharding;

#include "ParallelDevice/Transforms/Sharding/Interfaces.cpp.inc"

void FactorRule::add(Value value, OpOperand *use) {
  if (!hasLayout(value.getType()))
    return;
  tensors.push_back({value, use, DimRules(getShape(value.getType()).size())});
  numOperands += use ? 1 : 0;
}

DimRule FactorRule::addFactor(Factor factor) {
  factors.push_back(factor);
  return {static_cast<int>(factors.size() - 1)};
}

DimRules FactorRule::addFactors(size_t count) {
  DimRules dims;
  while (dims.size() < count)
    dims.push_back(addFactor());
  return dims;
}

void FactorRule::tieAll() {
  if (tensors.empty() ||
      !llvm::all_equal(llvm::map_range(tensors, [](const TensorRule &tensor) {
        return tensor.dims.size();
      })))
    return;
  DimRules dims = addFactors(tensors.front().dims.size());
  for (TensorRule &tensor : tensors)
    tensor.dims = dims;
}

TensorRule &FactorRule::operator[](OpOperand &use) {
  return *llvm::find_if(
      tensors, [&](const TensorRule &tensor) { return tensor.use == &use; });
}

TensorRule &FactorRule::operator[](Value result) {
  return *llvm::find_if(tensors, [&](const TensorRule &tensor) {
    return tensor.value == result;
  });
}

void FactorRule::finish() {
  for (const TensorRule &tensor : tensors) {
    llvm::SmallDenseSet<int, 8> seen;
    for (auto [dim, size] :
         llvm::zip_equal(tensor.dims, getShape(tensor.value.getType()))) {
      if (dim.factor == DimRule::none)
        continue;
      Factor &factor = (*this)[dim];
      // An axis cannot split two dimensions of one tensor.
      factor.isWhole |=
          ShapedType::isDynamic(size) ||
          (dim.isTied() && (size == 0 || !seen.insert(dim.factor).second));
      if (dim.isTied() && dim.scale == 1)
        factor.size = size;
    }
  }
  for (TensorRule &tensor : tensors)
    for (DimRule &dim : tensor.dims)
      if (dim.factor != DimRule::none && (*this)[dim].isWhole)
        dim = {};
}

FactorRule FactorRule::get(Operation *op) {
  FactorRule rule;
  for (OpOperand *use : getInputs(op))
    rule.add(use->get(), use);
  for (Value result : op->getResults())
    rule.add(result, nullptr);
  if (rule.tensors.empty())
    return rule;
  if (auto partitionable = dyn_cast<PartitionableOpInterface>(op))
    partitionable.declareFactors(rule);
  else if (op->hasTrait<OpTrait::Elementwise>())
    rule.tieAll();
  rule.finish();
  return rule;
}

FactorRule FactorRule::getIdentity(OpOperand &use, Value target) {
  FactorRule rule;
  rule.add(use.get(), &use);
  if (target)
    rule.add(target, nullptr);
  rule.tieAll();
  rule.finish();
  return rule;
}
