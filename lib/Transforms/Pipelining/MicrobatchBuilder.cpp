//===- MicrobatchBuilder.cpp - The ops of one microbatch ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Pipelining/MicrobatchBuilder.h"

#include "ParallelDevice/Dialect/Utils/Values.h"
#include "Pipelining/Linearity.h"
#include "Sharding/Rules/Shared.h"
#include "Utils/ControlFlow.h"
#include "Utils/Devices.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::pipelining;
using namespace mlir::pdev::sharding;

MicrobatchBuilder::MicrobatchBuilder(const BatchAnalysis &analysis,
                                     const Grid &grid, Block *body,
                                     int64_t first)
    : b(grid, body, first, body->getParentOp()->getLoc()), analysis(&analysis),
      body(body) {
  b.setCoordinate(0, body->getArgument(0));
  b.layouts.emplace();
}

Value MicrobatchBuilder::combine(PieceBuilder &b, Value total, Value term,
                                 Reduction reduction) {
  Type element = getElementTypeOrSelf(total);
  Walk output =
      walkAll(tensor::EmptyOp::create(b, getSizes(b, total), element));
  return generate(b, {walkAll(total), walkAll(term)}, output,
                  output.loops.size(), [&](ValueRange x) {
                    return arith::getReductionOp(
                        getArithKind(reduction, element), b, b.getLoc(), x[0],
                        x[1]);
                  });
}

Value MicrobatchBuilder::createNeutral(PieceBuilder &b, Type type,
                                       Reduction reduction) {
  Value neutral = arith::ConstantOp::create(
      b, getNeutral(b, reduction, getElementTypeOrSelf(type)));
  Value empty = tensor::EmptyOp::create(b, type, ValueRange());
  return linalg::FillOp::create(b, neutral, empty).getResult(0);
}

Layout MicrobatchBuilder::getLayout(Value value, std::optional<Cut> cut) const {
  Layout layout(getShape(value.getType()).size());
  if (cut)
    layout.dims[cut->index] = {{0}, cut->block};
  return layout;
}

static std::optional<Cut> getOwnCut(const BatchAnalysis &analysis,
                                    Value value) {
  Role role = analysis.getRole(value);
  return role.kind == Role::Rows ? std::optional(role.cut) : std::nullopt;
}

Type MicrobatchBuilder::getLocalType(Value value) const {
  return b.getLocalType(
      {{}, value.getType(), getLayout(value, getOwnCut(*analysis, value))});
}

MicrobatchBuilder::Slice MicrobatchBuilder::getSlice(Value whole, Cut cut) {
  Sizes sizes = getSizes(b, whole);
  Slice slice{Sizes(sizes.size(), b.getIndexAttr(0)), sizes,
              Sizes(sizes.size(), b.getIndexAttr(1))};
  Span span =
      b.getSpan(Split{{0}, cut.block}, getShape(whole.getType())[cut.index]);
  slice.offsets[cut.index] = span.start;
  slice.sizes[cut.index] = b.getIndexAttr(span.size);
  return slice;
}

Value MicrobatchBuilder::insertRows(Value value, Value whole) {
  Slice slice = getSlice(whole, analysis->getRole(value).cut);
  return tensor::InsertSliceOp::create(
      b, get(value, getOwnCut(*analysis, value)), whole, slice.offsets,
      slice.sizes, slice.strides);
}

/// Its results exist whole too, and so do not count among the locals.
Value MicrobatchBuilder::cutControlFlow(OpResult result, Cut cut) {
  std::optional<BatchAnalysis> inner = analysis->cutControlFlow(result, cut);
  if (!inner || !copiedInPieces.insert(result.getOwner()).second)
    return {};
  llvm::SaveAndRestore<const BatchAnalysis *> inside(analysis, &*inner);
  addControlFlow(result.getOwner());
  Value piece = locals.at(result);
  for (Value each : result.getOwner()->getResults()) {
    if (each != result && getOwnCut(*inner, each) == cut)
      pieces[each].push_back({cut, locals.at(each)});
    locals.erase(each);
  }
  return piece;
}

/// What does not depend on the batch but has its size, such as a dropout mask,
/// is computed in pieces too.
Value MicrobatchBuilder::createPiece(Value value, Cut cut) {
  constexpr unsigned maxDepth = 512;
  llvm::SaveAndRestore deeper(depth, depth + 1);
  Operation *op = depth < maxDepth ? value.getDefiningOp() : nullptr;
  if (Value piece = op ? cutControlFlow(cast<OpResult>(value), cut) : Value())
    return piece;
  if (op && op->getNumResults() == 1 && !isa<arith::ConstantOp>(op)) {
    FactorRule rule = getRule(op);
    if (std::optional<Cut> factor = getFactorCut(rule, rule[value], cut);
        factor && !rule.factors[factor->index].isReduced)
      return buildPiece(op, rule, *factor).front();
  }
  if (SplatElementsAttr splat; matchPattern(value, m_Constant(&splat)))
    return arith::ConstantOp::create(
        b, splat.resizeSplat(cast<ShapedType>(
               b.getLocalType({{}, value.getType(), getLayout(value, cut)}))));
  Value whole = get(value, std::nullopt);
  Slice slice = getSlice(whole, cut);
  return tensor::ExtractSliceOp::create(b, whole, slice.offsets, slice.sizes,
                                        slice.strides);
}

Value MicrobatchBuilder::get(Value value, std::optional<Cut> cut) {
  if (locals.contains(value) && getOwnCut(*analysis, value) == cut)
    return locals.at(value);
  if (!cut)
    return value;
  for (const Known &known : pieces.lookup(value))
    if (known.cut == *cut)
      return known.piece;
  // It goes before any control flow that the value is outside of.
  OpBuilder::InsertionGuard guard(b);
  Location loc = b.getLoc();
  Block *block = blocks.lookup_or(value.getParentBlock(), body);
  if (block != b.getInsertionBlock())
    b.setInsertionPoint(
        block->findAncestorOpInBlock(*b.getInsertionBlock()->getParentOp()));
  b.setLoc(value.getLoc());
  Value piece = createPiece(value, *cut);
  b.setLoc(loc);
  pieces[value].push_back({*cut, piece});
  return piece;
}

SmallVector<Value> MicrobatchBuilder::buildPiece(Operation *op,
                                                 const FactorRule &rule,
                                                 Cut factor) {
  // This may build other ops, so it comes before the builder is set up.
  auto operands =
      llvm::map_to_vector(rule.getOperands(), [&](const TensorRule &tensor) {
        Role result = analysis->getRole(tensor.initializes);
        // The loop's user counts a reduction's start, once.
        if (result.kind == Role::Partial && !blocks.contains(op->getBlock()) &&
            !isNothing(tensor.value))
          return createNeutral(b, tensor.value.getType(), result.reduction);
        return get(tensor.value, getTensorCut(tensor, factor));
      });
  b.pieces.clear();
  b.layouts->clear();
  for (OpOperand *use : getInputs(op))
    b.pieces.map(use->get(), locals.lookup_or(use->get(), use->get()));
  for (auto [tensor, operand] : llvm::zip(rule.tensors, operands))
    b.pieces.map(tensor.value, operand);
  for (const TensorRule &tensor : rule.tensors)
    (*b.layouts)[tensor.value] =
        getLayout(tensor.value, getTensorCut(tensor, factor));

  b.setLoc(op->getLoc());
  auto partitionable = dyn_cast<PartitionableOpInterface>(op);
  SmallVector<Value> results = partitionable
                                   ? partitionable.buildPiece(b)
                                   : Values(b.cloneOnPieces(op)->getResults());
  b.forgetReplacements();
  for (auto [result, local] : llvm::zip_equal(op->getResults(), results))
    local = castValue(b, op->getLoc(), b.getLocalType(b.get(result)), local);
  return results;
}

void MicrobatchBuilder::addControlFlow(Operation *op) {
  DenseMap<OpOperand *, Value> targets;
  for (const CarriedValue &carried : getCarriedValues(op))
    for (OpOperand *source : carried.sources)
      targets[source] = carried.values.front();
  auto copyAlone = [&](Operation *original) {
    auto operands =
        llvm::map_to_vector(original->getOpOperands(), [&](OpOperand &use) {
          return get(use.get(), getOwnCut(*analysis, targets.lookup(&use)));
        });
    Operation *copy = b.cloneWithoutRegions(*original);
    copy->setOperands(operands);
    return copy;
  };

  Operation *copy = copyAlone(op);
  for (auto [result, local] :
       llvm::zip_equal(op->getResults(), copy->getResults())) {
    local.setType(getLocalType(result));
    locals[result] = local;
  }
  OpBuilder::InsertionGuard guard(b);
  for (auto [region, local] :
       llvm::zip_equal(op->getRegions(), copy->getRegions())) {
    for (Block &original : region) {
      Block *block = blocks[&original] = b.createBlock(&local);
      for (BlockArgument argument : original.getArguments())
        locals[argument] =
            block->addArgument(getLocalType(argument), argument.getLoc());
      for (Operation &nested : original.without_terminator())
        add(&nested);
      copyAlone(original.getTerminator());
    }
  }
}

void MicrobatchBuilder::addCopy(Operation *op) {
  IRMapping mapping;
  for (OpOperand *use : getInputs(op))
    mapping.map(use->get(), get(use->get(), getOwnCut(*analysis, use->get())));
  for (auto [result, local] :
       llvm::zip_equal(op->getResults(), b.clone(*op, mapping)->getResults()))
    locals[result] = local;
}

void MicrobatchBuilder::add(Operation *op) {
  b.setLoc(op->getLoc());
  if (analysis->isEntered(op))
    return addControlFlow(op);
  std::optional<Cut> factor = analysis->getFactor(op);
  if (!factor)
    return addCopy(op);
  for (auto [result, local] :
       llvm::zip_equal(op->getResults(), buildPiece(op, getRule(op), *factor)))
    locals[result] = local;
}
