//===- FusedModels.cpp - Bufferizing contractions and attention -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Buffers/KernelOps.h"
#include "Buffers/Models.h"
#include "mlir/Dialect/Bufferization/IR/BufferDeallocationOpInterface.h"
#include "mlir/Dialect/Bufferization/IR/DstBufferizableOpInterfaceImpl.h"

using namespace mlir;
using namespace mlir::bufferization;
using namespace mlir::pdev;

namespace {
template <typename OpTy>
struct FusedModel
    : DstBufferizableOpInterfaceExternalModel<FusedModel<OpTy>, OpTy> {
  bool bufferizesToMemoryRead(Operation *op, OpOperand &use,
                              const AnalysisState &) const {
    return &use != &cast<exec::FusedOp>(op).getOutput();
  }

  /// The epilogue may read what it overwrites.
  bool bufferizesToElementwiseAccess(Operation *op, const AnalysisState &,
                                     ArrayRef<OpOperand *> uses) const {
    auto fused = cast<exec::FusedOp>(op);
    return llvm::all_of(uses, [&](OpOperand *use) {
      return isReadLast(*use) && fused.getMatchingIndexingMap(use) ==
                                     fused.getIndexingMapsArray().back();
    });
  }

  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options,
                          BufferizationState &state) const {
    OperationState onBuffers(op->getLoc(), op->getName(), {}, {},
                             op->getAttrDictionary().getValue());
    for (Value tensor : op->getOperands()) {
      FailureOr<Value> buffer = getBuffer(rewriter, tensor, options, state);
      if (failed(buffer))
        return failure();
      onBuffers.addOperands(*buffer);
    }
    for (Region &formula : op->getRegions())
      onBuffers.addRegion()->takeBody(formula);
    replaceOpWithBufferizedValues(
        rewriter, op, rewriter.create(onBuffers)->getOperands().back());
    return success();
  }
};

/// Formulas pass on no buffers, so deallocation has nothing to follow.
template <typename OpTy>
struct FusedDeallocationModel
    : BufferDeallocationOpInterface::ExternalModel<FusedDeallocationModel<OpTy>,
                                                   OpTy> {
  FailureOr<Operation *> process(Operation *op, DeallocationState &,
                                 const DeallocationOptions &) const {
    return op;
  }
};
} // namespace

template <typename OpTy>
static void attachFusedModels(MLIRContext &context) {
  OpTy::template attachInterface<FusedModel<OpTy>,
                                 FusedDeallocationModel<OpTy>>(context);
}

void pdev::registerFusedModels(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, exec::ExecDialect *) {
    attachFusedModels<exec::AttentionOp>(*context);
    attachFusedModels<exec::ContractOp>(*context);
  });
}
