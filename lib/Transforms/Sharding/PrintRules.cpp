//===- PrintRules.cpp - Shows the sharding rule of each op ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Transforms/Sharding/FactorRule.h"
#include "Sharding/Generalize.h"
#include "Utils/ControlFlow.h"
#include "Utils/PassDetail.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_PRINTSHARDINGRULESPASS
#include "ParallelDevice/Transforms/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::sharding;

namespace {
/// Writes a rule in the notation that the pass's description defines.
class RuleNotation {
public:
  explicit RuleNotation(const FactorRule &rule);
  std::string str() const;

private:
  std::string getName(int factor) const;
  std::string describe(DimRule dim) const;
  std::string describe(ArrayRef<TensorRule> tensors) const;
  std::string listFactors(bool Factor::*kind) const;

  const FactorRule &rule;
  /// The factors that some dimension follows, in the order of their names.
  SetVector<int> named;
};
} // namespace

RuleNotation::RuleNotation(const FactorRule &rule) : rule(rule) {
  // The results come first, so that a matmul gives [i, j].
  for (ArrayRef<TensorRule> tensors : {rule.getResults(), rule.getOperands()})
    for (const TensorRule &tensor : tensors)
      for (DimRule dim : tensor.dims)
        if (dim.factor != DimRule::none)
          named.insert(dim.factor);
}

std::string RuleNotation::getName(int factor) const {
  constexpr StringLiteral letters = "ijklmnopqrstuvwxyz";
  size_t index = llvm::find(named, factor) - named.begin();
  return index < letters.size() ? std::string(1, letters[index])
                                : "f" + std::to_string(index);
}

std::string RuleNotation::describe(DimRule dim) const {
  if (dim.factor == DimRule::none)
    return dim.isShifted ? "~" : "_";
  return (dim.isShifted ? "~" : "") + getName(dim.factor) +
         (dim.scale == 1 ? "" : "*" + std::to_string(dim.scale));
}

std::string RuleNotation::describe(ArrayRef<TensorRule> tensors) const {
  SmallVector<std::string> texts;
  for (const TensorRule &tensor : tensors) {
    auto dims = llvm::map_to_vector(tensor.dims,
                                    [&](DimRule dim) { return describe(dim); });
    texts.push_back("[" + llvm::join(dims, ", ") + "]");
  }
  return texts.empty() ? "()" : llvm::join(texts, ", ");
}

std::string RuleNotation::listFactors(bool Factor::*kind) const {
  SmallVector<std::string> names;
  for (int factor : named)
    if (rule.factors[factor].*kind)
      names.push_back(getName(factor));
  return llvm::join(names, ", ");
}

std::string RuleNotation::str() const {
  std::string text =
      describe(rule.getOperands()) + " -> " + describe(rule.getResults());
  if (std::string reduced = listFactors(&Factor::isReduced); !reduced.empty()) {
    auto combiners =
        llvm::map_to_vector(rule.getResults(), [](const TensorRule &result) {
          return stringifyReduction(result.reduction);
        });
    text += "; " + llvm::join(combiners, ", ") + " over " + reduced;
  }
  if (std::string far = listFactors(&Factor::communicates); !far.empty())
    text += "; communicates along " + far;
  if (llvm::any_of(rule.tensors,
                   [](const TensorRule &tensor) { return tensor.isAddend; }))
    text += "; keeps partial sums";
  return text;
}

static void printRule(Operation *op, OperationName name) {
  FactorRule rule = FactorRule::get(op);
  if (rule.tensors.empty())
    return;
  bool hasRule =
      isa<PartitionableOpInterface>(op) || op->hasTrait<OpTrait::Elementwise>();
  emitRemark(op->getLoc())
      << name.getStringRef() << ": "
      << (hasRule ? RuleNotation(rule).str()
                  : std::string("no rule, so it runs on whole tensors"));
}

/// Visits the ops that `Graph` asks for a rule, and generalizes them.
static void printRules(Region &region) {
  IRRewriter rewriter(region.getContext());
  for (Block &block : region) {
    for (Operation &op :
         llvm::make_early_inc_range(block.without_terminator())) {
      if (canSpanDevices(&op)) {
        llvm::for_each(op.getRegions(), printRules);
      } else if (!isa<AssignVariableOp, ConstrainOp, ReadVariableOp>(op)) {
        OperationName name = op.getName();
        Operation *before = op.getPrevNode();
        Block::iterator end = std::next(op.getIterator());
        generalize(rewriter, &op);
        for (Operation &general : llvm::make_range(
                 before ? std::next(before->getIterator()) : block.begin(),
                 end))
          printRule(&general, name);
      }
    }
  }
}

namespace {
struct PrintShardingRules
    : pdev::impl::PrintShardingRulesPassBase<PrintShardingRules> {
  void runOnOperation() override {
    OwningOpRef<ModuleOp> copy = getOperation().clone();
    for (auto function : copy->getOps<func::FuncOp>())
      printRules(function.getBody());
    markAllAnalysesPreserved();
  }
};
} // namespace
