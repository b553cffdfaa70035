//===- FusedOps.cpp - Contractions and attention --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Exec/ExecOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::pdev::exec;

#include "ParallelDevice/Dialect/Exec/FusedOpInterface.cpp.inc"

static size_t countFormulaInputs(MutableArrayRef<Region> formulas) {
  size_t count = 0;
  for (Region &formula : formulas)
    count += std::max(formula.getNumArguments(), 1U) - 1;
  return count;
}

MutableArrayRef<OpOperand> FusedOp::getFormulaInputs(Region &formula) {
  Operation *op = getOperation();
  size_t later = countFormulaInputs(
      op->getRegions().drop_front(formula.getRegionNumber() + 1));
  return op->getOpOperands().drop_back(later + 1).take_back(
      countFormulaInputs(formula));
}

MutableArrayRef<OpOperand> FusedOp::getFixedInputs() {
  Operation *op = getOperation();
  return op->getOpOperands().drop_back(countFormulaInputs(op->getRegions()) +
                                       1);
}

void FusedOp::setIndexingMaps(ArrayRef<AffineMap> maps) {
  getOperation()->setAttr("indexing_maps",
                          Builder(getContext()).getAffineMapArrayAttr(maps));
}

static LogicalResult verifyFused(FusedOp op, size_t fixedCount,
                                 ArrayRef<uint64_t> loops, Type sum) {
  if (op->getNumOperands() !=
      fixedCount + countFormulaInputs(op->getRegions()) + 1)
    return op.emitOpError("needs ")
           << fixedCount << " inputs, and then those of its formulas";
  if (*llvm::max_element(loops) >=
      op.getIndexingMapsArray().back().getNumDims())
    return op.emitOpError("names a loop that it does not have");
  for (Region &formula : op->getRegions()) {
    if (formula.empty())
      continue;
    if (formula.getNumArguments() == 0 ||
        !isa<pdev::exec::YieldOp>(formula.front().back()))
      return op.emitOpError("needs formulas that take a value and yield one");
    for (auto [input, argument] :
         llvm::zip(op.getFormulaInputs(formula), formula.getArguments()))
      if (getElementTypeOrSelf(input.get()) != argument.getType())
        return op.emitOpError("has a formula that does not take the element "
                              "type of input ")
               << input.getOperandNumber();
  }
  Region &epilogue = op.getEpilogue();
  if (!epilogue.empty() && epilogue.getArguments().back().getType() != sum)
    return op.emitOpError("needs an epilogue that takes ") << sum;
  Type result =
      epilogue.empty() ? sum : epilogue.front().back().getOperand(0).getType();
  if (result != getElementTypeOrSelf(op.getOutput().get()))
    return op.emitOpError("needs an output of ") << result;
  return success();
}

using FusedEffects = SmallVectorImpl<MemoryEffects::EffectInstance>;

static void addBufferEffects(FusedOp op, FusedEffects &effects) {
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isa<MemRefType>(operand.get().getType()))
      continue;
    if (&operand == &op.getOutput())
      effects.emplace_back(MemoryEffects::Write::get(), &operand);
    else
      effects.emplace_back(MemoryEffects::Read::get(), &operand);
  }
}

LogicalResult ContractOp::verify() {
  if (failed(verifyFused(*this, 2, getColumn(), getAccumulator())))
    return failure();
  if (!getPanel() && (!getDecode().empty() || getNibbles() || getGroup() != 1))
    return emitOpError(
        "needs a packed right side to decode, group or halve it");
  return success();
}

void ContractOp::getEffects(FusedEffects &effects) {
  addBufferEffects(*this, effects);
}

LogicalResult ContractOp::fold(FoldAdaptor, SmallVectorImpl<OpFoldResult> &) {
  return memref::foldMemRefCast(*this);
}

LogicalResult AttentionOp::verify() {
  return verifyFused(*this, 3, {getQuery(), getKey(), getDepth(), getColumn()},
                     Float32Type::get(getContext()));
}

void AttentionOp::getEffects(FusedEffects &effects) {
  addBufferEffects(*this, effects);
}

LogicalResult AttentionOp::fold(FoldAdaptor, SmallVectorImpl<OpFoldResult> &) {
  return memref::foldMemRefCast(*this);
}
