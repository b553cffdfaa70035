//===- Products.cpp - Recognising a sum of products -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Kernels/Products.h"

using namespace mlir;
using namespace mlir::pdev;

bool pdev::isExactCast(Operation *op) {
  if (isa<arith::SIToFPOp, arith::UIToFPOp>(op))
    return op->getOperand(0).getType().isInteger(8);
  return isa<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp>(op);
}

std::optional<SumOfProducts> SumOfProducts::match(linalg::LinalgOp op) {
  if (op.getNumDpsInputs() != 2 || op.getNumDpsInits() != 1 ||
      op.getNumReductionLoops() == 0 || op.getBlock()->getNumArguments() != 3 ||
      !llvm::all_of(op->getOperandTypes(), llvm::IsaPred<ShapedType>))
    return std::nullopt;
  Block *body = op.getBlock();
  Value sum = body->getArgument(2);
  Operation *add = body->back().getOperand(0).getDefiningOp();
  if (!isa_and_nonnull<arith::AddFOp, arith::AddIOp>(add) ||
      !llvm::is_contained(add->getOperands(), sum))
    return std::nullopt;
  Operation *multiply =
      add->getOperand(add->getOperand(0) == sum).getDefiningOp();
  if (!isa_and_nonnull<arith::MulFOp, arith::MulIOp>(multiply))
    return std::nullopt;

  SumOfProducts products{{}, multiply, add};
  std::array<bool, 2> isTaken = {};
  size_t opCount = 3;
  for (Value factor : multiply->getOperands()) {
    Operation *cast = factor.getDefiningOp();
    if (cast && !isExactCast(cast))
      return std::nullopt;
    auto input = dyn_cast<BlockArgument>(cast ? cast->getOperand(0) : factor);
    if (!input || input.getOwner() != body || input == sum ||
        std::exchange(isTaken[input.getArgNumber()], true))
      return std::nullopt;
    products.casts[input.getArgNumber()] = cast;
    opCount += cast ? 1 : 0;
  }
  if (body->getOperations().size() != opCount)
    return std::nullopt;
  return products;
}

bool pdev::multipliesMatrices(linalg::LinalgOp op) {
  return op.getNumParallelLoops() > 1 && SumOfProducts::match(op) &&
         llvm::none_of(op.getIndexingMapsArray(),
                       [](AffineMap map) { return map.isPermutation(); });
}
