//===- Contractions.cpp - Einsum and batched matmuls ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpImporter.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "llvm/ADT/StringExtras.h"

#include <map>

using namespace mlir;
using namespace mlir::pdev::tf;

/// A letter's code. The axes of an ellipsis count backwards from -1, so that
/// they line up as in broadcasting.
using Label = int64_t;
using Labels = SmallVector<Label>;

namespace {
struct Term {
  Tensor tensor;
  Labels labels;
};
} // namespace

static Labels getDistinct(ArrayRef<Label> labels) {
  Labels distinct;
  for (Label label : labels)
    if (!llvm::is_contained(distinct, label))
      distinct.push_back(label);
  return distinct;
}

/// The place of each of `labels` in `all`.
static SmallVector<int64_t> locate(ArrayRef<Label> labels,
                                   ArrayRef<Label> all) {
  return llvm::map_to_vector(labels, [&](Label label) -> int64_t {
    return llvm::find(all, label) - all.begin();
  });
}

/// Nothing if the text is malformed.
static std::optional<Labels> parseLabels(StringRef text, int64_t ellipsisRank) {
  auto [before, after] = text.split("...");
  if (!llvm::all_of(before, llvm::isAlpha) ||
      !llvm::all_of(after, llvm::isAlpha) || ellipsisRank < 0 ||
      (ellipsisRank > 0 && !text.contains("...")))
    return std::nullopt;
  Labels labels(before.begin(), before.end());
  llvm::append_range(labels, llvm::seq<Label>(-ellipsisRank, 0));
  llvm::append_range(labels, after);
  return labels;
}

namespace {
class Einsum {
public:
  explicit Einsum(OpImporter &op) : op(op) {}

  Lowered run(StringRef equation);

private:
  LogicalResult parse(StringRef equation);
  LogicalResult findSizes();
  Sizes getSizes(ArrayRef<Label> labels) {
    return llvm::map_to_vector(labels,
                               [&](Label label) { return sizes.at(label); });
  }
  /// Reads a term in another order. A repeated label gives a diagonal.
  Term arrange(const Term &term, const Labels &labels);
  /// Leaves a term with distinct labels that others need, at their full sizes.
  Term simplify(Term term, ArrayRef<Label> needed);
  Tensor multiply(const Labels &labels);
  /// Spreads over the diagonals of an output that repeats labels.
  Tensor spread(const Term &term);

  OpImporter &op;
  SmallVector<Term, 2> terms;
  Labels output;
  std::map<Label, OpFoldResult> sizes;
};
} // namespace

LogicalResult Einsum::parse(StringRef equation) {
  auto [inputs, result] = equation.split("->");
  SmallVector<StringRef> texts;
  inputs.split(texts, ',');
  if (!equation.contains("->") || texts.size() != op.operands.size() ||
      texts.size() > 2)
    return op.error() << "needs an equation with '->', and a term for each of "
                         "one or two operands";
  int64_t longest = 0;
  for (auto [text, operand] : llvm::zip_equal(texts, op.operands)) {
    int64_t ellipsisRank =
        operand.getRank() - llvm::count_if(text, llvm::isAlpha);
    std::optional<Labels> labels = parseLabels(text, ellipsisRank);
    if (!labels)
      return op.error() << "cannot label " << operand.getType() << " with '"
                        << text << "'";
    terms.push_back({operand, *labels});
    longest = std::max(longest, ellipsisRank);
  }
  std::optional<Labels> labels = parseLabels(result, longest);
  if (!labels || !llvm::all_of(*labels, [inputs = inputs](Label label) {
        return label < 0 || inputs.contains(static_cast<char>(label));
      }))
    return op.error() << "cannot label its result with '" << result << "'";
  output = *labels;
  return success();
}

LogicalResult Einsum::findSizes() {
  for (const Term &term : terms) {
    for (auto [label, size] :
         llvm::zip_equal(term.labels, op.getSizes(term.tensor))) {
      OpFoldResult &known = sizes.try_emplace(label, size).first->second;
      if (label < 0 && isOneInteger(size))
        continue;
      if (label < 0 &&
          (isOneInteger(known) || isa<Value>(known) || isa<Value>(size))) {
        // Broadcasting checks the dynamic ones.
        if (isOneInteger(known) || isa<Attribute>(size))
          known = size;
        else if (isa<Value>(known) && !op.isSameSize(known, size))
          known =
              select(op.size(known) == 1, op.size(size), op.size(known)).value;
      } else if (failed(op.requireEqual(known, size,
                                        label < 0 ? "batch sizes"
                                                  : "sizes for a label"))) {
        return failure();
      } else if (isa<Attribute>(size)) {
        known = size;
      }
    }
  }
  return success();
}

Term Einsum::arrange(const Term &term, const Labels &labels) {
  if (term.labels == labels)
    return term;
  return {op.generate(getSizes(labels),
                      {{term.tensor, locate(term.labels, labels)}},
                      [](ArrayRef<Scalar> x) { return x[0]; }),
          labels};
}

Term Einsum::simplify(Term term, ArrayRef<Label> needed) {
  // An axis of size 1 that is broadcast can simply go.
  Sizes full = op.getSizes(term.tensor), kept;
  Labels labels;
  for (auto [label, size] : llvm::zip_equal(term.labels, full)) {
    if (label < 0 && isOneInteger(size) && !isOneInteger(sizes.at(label)))
      continue;
    if (label < 0)
      size = sizes.at(label);
    labels.push_back(label);
    kept.push_back(size);
  }
  term = {op.reshape(op.broadcast(term.tensor, full).tensor, kept), labels};
  term = arrange(term, getDistinct(labels));

  SmallVector<int64_t> summed;
  for (auto [axis, label] : llvm::enumerate(term.labels))
    if (!llvm::is_contained(needed, label))
      summed.push_back(axis);
  llvm::erase_if(term.labels, [&](Label label) {
    return !llvm::is_contained(needed, label);
  });
  return {op.reduce(term.tensor, summed, Combiner::Sum), term.labels};
}

Tensor Einsum::multiply(const Labels &labels) {
  Labels loops = labels;
  llvm::append_range(loops, terms[0].labels);
  loops = getDistinct(loops);
  return op.contract(getSizes(labels),
                     {terms[0].tensor, locate(terms[0].labels, loops)},
                     {terms[1].tensor, locate(terms[1].labels, loops)});
}

Tensor Einsum::spread(const Term &term) {
  if (term.labels == output)
    return term.tensor;
  return op.generate(
      getSizes(output), {{term.tensor, locate(term.labels, output)}},
      [&](ArrayRef<Scalar> x) {
        Scalar element = x[0];
        for (auto [axis, first] : llvm::enumerate(locate(output, output)))
          element = select(op.position(axis) == op.position(first), element, 0);
        return element;
      });
}

Lowered Einsum::run(StringRef equation) {
  if (failed(parse(equation)) || failed(findSizes()))
    return failure();
  Labels labels = getDistinct(output);
  if (terms.size() == 1)
    return spread(arrange(simplify(terms[0], labels), labels));
  for (unsigned side : {0, 1}) {
    Labels needed = labels;
    llvm::append_range(needed, terms[1 - side].labels);
    terms[side] = simplify(terms[side], needed);
  }
  return spread({multiply(labels), labels});
}

static Lowered lowerEinsum(OpImporter &op) {
  auto equation = op.getAttribute<StringAttr>("equation");
  if (!equation)
    return failure();
  return Einsum(op).run(equation.strref());
}

static Lowered lowerBatchMatMul(OpImporter &op) {
  op.ignore({"grad_x", "grad_y"});
  if (failed(op.requireRank(0, 2)) || failed(op.requireRank(1, 2)))
    return failure();
  std::string equation = op.getBool("adj_x") ? "...km," : "...mk,";
  return Einsum(op).run(equation + (op.getBool("adj_y") ? "...nk" : "...kn") +
                        "->...mn");
}

static Lowered lowerMixedBatchMatMul(OpImporter &op) {
  for (Tensor &operand : op.operands)
    operand = op.convert(operand, op.getResultType().getElementType());
  return computeInF32(lowerBatchMatMul)(op);
}

OpFamily mlir::pdev::tf::getContractionOps() {
  return {
      "Contractions",
      {
          {"BatchMatMul", "TT->T", Numbers, computeInF32(lowerBatchMatMul)},
          {"BatchMatMulV2", "TT->T", Numbers, computeInF32(lowerBatchMatMul)},
          {"BatchMatMulV3", "aa->T", Numbers, lowerMixedBatchMatMul},
          {"Einsum", "TT*->T", Numbers, computeInF32(lowerEinsum)},
      }};
}
