//===- Matmul.cpp - A contraction as rows, columns and sums ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "CPU/Matmul/Matmul.h"

#include "ParallelDevice/Codegen/Arena.h"

using namespace mlir;
using namespace mlir::pdev;
using Loop = LoopNest::Loop;

/// Gives a packed B a linear map, on which the columns stand still.
static void unfoldPacking(exec::ContractOp op, Matmul &matmul, AffineMap &map) {
  MLIRContext *context = op.getContext();
  AffineExpr column = getAffineDimExpr(op.getColumn(), context),
             depth = getAffineDimExpr(map.getNumDims() - 1, context);
  auto type = cast<MemRefType>(op.getInputs()[Matmul::b].getType());
  SmallVector<AffineExpr> indices(map.getResults());
  for (auto [index, stride] :
       llvm::zip_equal(indices, type.getStridesAndOffset().first)) {
    if (index == column.floorDiv(matmul.panel))
      matmul.panelStride = stride;
    if (index.isFunctionOfDim(op.getColumn()) ||
        (index.isFunctionOfDim(map.getNumDims() - 1) && matmul.packedGroup > 1))
      index = getAffineConstantExpr(0, context);
  }
  // At the start of each group, this is the same address.
  if (matmul.packedGroup > 1)
    indices.back() = depth * matmul.panel;
  map = AffineMap::get(map.getNumDims(), 0, indices, context);
}

/// Removes the last sum, or else the longest.
static std::optional<Loop> takeSum(SmallVectorImpl<Loop> &loops,
                                   bool takesLast) {
  Loop *best = nullptr;
  for (Loop &loop : loops)
    if (loop.isReduction &&
        (!best || takesLast || loop.getSizeOrMost() >= best->getSizeOrMost()))
      best = &loop;
  if (!best)
    return std::nullopt;
  Loop taken = *best;
  loops.erase(best);
  return taken;
}

FailureOr<Matmul> Matmul::get(KernelBuilder &builder, exec::ContractOp op) {
  Matmul matmul;
  matmul.panel = op.getPanel();
  matmul.packedGroup = op.getGroup();
  matmul.hasNibbles = op.getNibbles();
  matmul.areNibblesUnsigned = op.getRhsUnsigned();
  matmul.decode = getFormula(op.getDecode());
  Type right = matmul.decode ? matmul.decode->back().getOperand(0).getType()
                             : getElementTypeOrSelf(op.getInputs()[b]);
  matmul.multiplier = {getElementTypeOrSelf(op.getInputs()[a]), right,
                       op.getAccumulator(), op.getLhsUnsigned(),
                       op.getRhsUnsigned()};

  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  SmallVector<unsigned> apart;
  if (matmul.panel) {
    unfoldPacking(op, matmul, maps[b]);
    apart.push_back(op.getColumn());
  }
  FailureOr<LoopNest> nest =
      LoopNest::get(builder, cast<exec::FusedOp>(*op), maps, apart);
  if (failed(nest))
    return failure();
  matmul.nest = *nest;

  SmallVector<Loop> loops = nest->loops;
  matmul.n = nest->takeLoop(builder, loops, op.getColumn());
  // Panels and groups fix the order of the sums.
  bool isOrdered = matmul.panel || matmul.multiplier.getGroup() > 1;
  Loop none{nest->one,
            SmallVector<Value>(nest->operands.size(), builder.index(0)), true};
  matmul.k = takeSum(loops, isOrdered).value_or(none);
  matmul.taps = takeSum(loops, isOrdered).value_or(none);
  for (const Loop &loop : loops) {
    bool movesB = llvm::any_of(
        loop.dims, [&](unsigned dim) { return maps[b].isFunctionOfDim(dim); });
    (loop.isReduction ? matmul.sums
     : movesB         ? matmul.batches
                      : matmul.rows)
        .push_back(loop);
  }
  return matmul;
}

Value Matmul::estimateWork(KernelBuilder &builder,
                           const CpuTarget &target) const {
  // With few rows, the time is that of reading B.
  constexpr int64_t bytesPerCycle = 4, outputsPerCycle = 4;
  int64_t productsPerCycle =
      2 * target.getLanes(multiplier.sum) * multiplier.getGroup();
  int64_t leastRows = productsPerCycle *
                      getByteWidth(nest.operands[b].elementType) /
                      bytesPerCycle;
  Value columns = builder.mul(countIterations(builder, batches), n.size),
        depth = builder.mul(countIterations(builder, sums),
                            builder.mul(taps.size, k.size)),
        height = countIterations(builder, rows);
  Value products =
      builder.mul(depth, builder.max(height, builder.index(leastRows)));
  Value outputs =
      builder.mul(height, builder.index(productsPerCycle / outputsPerCycle));
  return builder.div(builder.mul(columns, builder.add(products, outputs)),
                     builder.index(productsPerCycle));
}
