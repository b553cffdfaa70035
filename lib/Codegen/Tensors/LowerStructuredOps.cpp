//===- LowerStructuredOps.cpp - Expand what linalg lacks ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Utils/Values.h"
#include "PassDetail.h"
#include "Tensors/Structured/Expansions.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_LOWERSTRUCTUREDOPSPASS
#include "ParallelDevice/Codegen/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::structured;

static Values lower(ImplicitLocOpBuilder &b, tensor::ReshapeOp op) {
  auto type = cast<RankedTensorType>(op.getType());
  SmallVector<OpFoldResult> sizes;
  for (auto [dim, size] : llvm::enumerate(type.getShape())) {
    if (ShapedType::isStatic(size)) {
      sizes.push_back(b.getIndexAttr(size));
      continue;
    }
    Value entry =
        b.createOrFold<tensor::ExtractOp>(op.getShape(), getIndex(b, dim));
    sizes.push_back(getValueOrCreateCastToIndexLike(b, b.getLoc(),
                                                    b.getIndexType(), entry));
  }
  return {reshapeTensor(b, b.getLoc(), type, op.getSource(), sizes)};
}

/// Bufferization would make a view at the very end for an empty operand, which
/// cannot verify.
static Values lower(ImplicitLocOpBuilder &b, tensor::ConcatOp op) {
  auto inputs = llvm::filter_to_vector(op.getInputs(), [](Value input) {
    return !llvm::is_contained(cast<ShapedType>(input.getType()).getShape(), 0);
  });
  if (!inputs.empty() && !llvm::is_contained(op.getType().getShape(), 0))
    return {tensor::ConcatOp::create(b, op.getType(), op.getDim(), inputs)};
  ReifiedRankedShapedTypeDims sizes;
  (void)op.reifyResultShapes(b, sizes);
  Value empty =
      tensor::EmptyOp::create(b, sizes.front(), op.getType().getElementType());
  return {castValue(b, b.getLoc(), op.getType(), empty)};
}

static Values lower(ImplicitLocOpBuilder &b, DeviceIdOp op) {
  DenseIntElementsAttr groups = op.getGroupsAttr();
  auto devices = llvm::to_vector(groups.getValues<int64_t>());
  SmallVector<int64_t> ranks(*llvm::max_element(devices) + 1);
  for (auto [place, device] : llvm::enumerate(devices))
    ranks[device] = place % groups.getType().getDimSize(1);
  Value device = exec::DeviceIndexOp::create(b, b.getIndexType());
  Value table = arith::ConstantOp::create(b, b.getIndexTensorAttr(ranks));
  return {b.createOrFold<tensor::ExtractOp>(table, device)};
}

template <typename Op>
static Values expand(KernelBuilder &b, Op op, bool forGpu) {
  if constexpr (!requires { lowerForGpu(b, op); })
    return lower(b, op);
  else if constexpr (!requires { lower(b, op); })
    return lowerForGpu(b, op);
  else
    return forGpu ? lowerForGpu(b, op) : lower(b, op);
}

namespace {
struct LowerStructuredOps
    : pdev::impl::LowerStructuredOpsPassBase<LowerStructuredOps> {
  using Base::Base;

  void runOnOperation() override {
    getOperation().walk([&](Operation *op) {
      auto id = dyn_cast<DeviceIdOp>(op);
      // On a CPU, the runtime sorts.
      if ((id && !id.getGroupsAttr()) || (isa<SortOp, TopKOp>(op) && !forGpu) ||
          llvm::any_of(op->getOperandTypes(),
                       llvm::IsaPred<UnrankedTensorType>) ||
          llvm::any_of(op->getResultTypes(), llvm::IsaPred<UnrankedTensorType>))
        return;
      llvm::TypeSwitch<Operation *>(op)
          .Case<ConvolutionOp, DeviceIdOp, GatherOp, NonzeroOp, ScanOp,
                ScatterOp, SortOp, TopKOp, UniqueOp, tensor::ConcatOp,
                tensor::ReshapeOp>([&](auto op) {
            KernelBuilder builder(op.getLoc(), op);
            op->replaceAllUsesWith(expand(builder, op, forGpu));
            op->erase();
          });
    });
  }
};
} // namespace
