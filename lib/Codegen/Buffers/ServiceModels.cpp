//===- ServiceModels.cpp - Bufferizing the ops that the runtime runs ------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Buffers/Models.h"
#include "ParallelDevice/Codegen/Arena.h"
#include "ParallelDevice/Support/ProgramABI.h"
#include "ParallelDevice/Support/Thresholds.h"
#include "PassDetail.h"
#include "mlir/Dialect/Bufferization/IR/BufferizableOpInterface.h"
#include "mlir/Dialect/Bufferization/IR/DstBufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/MemRef/Utils/MemRefUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::bufferization;
using namespace mlir::pdev;

static_assert(static_cast<int>(Reduction::Sum) == PDEV_REDUCTION_SUM &&
              static_cast<int>(Reduction::UMax) == PDEV_REDUCTION_UMAX);

static pdev_exchange_kind_t getKind(Operation *op) {
  if (isa<AllReduceOp, KeyedAllReduceOp>(op))
    return PDEV_EXCHANGE_ALL_REDUCE;
  if (isa<AllGatherOp, KeyedAllGatherOp>(op))
    return PDEV_EXCHANGE_ALL_GATHER;
  if (isa<ReduceScatterOp, KeyedReduceScatterOp>(op))
    return PDEV_EXCHANGE_REDUCE_SCATTER;
  if (isa<AllToAllOp, KeyedAllToAllOp>(op))
    return PDEV_EXCHANGE_ALL_TO_ALL;
  if (isa<PermuteOp>(op))
    return PDEV_EXCHANGE_PERMUTE;
  if (isa<FetchOp>(op))
    return PDEV_EXCHANGE_FETCH;
  if (isa<SendOp>(op))
    return PDEV_EXCHANGE_SEND;
  if (isa<RecvOp>(op))
    return PDEV_EXCHANGE_RECV;
  return PDEV_EXCHANGE_BROADCAST;
}

/// Copies the attributes of `op` to their fields of `exchange`.
template <typename OpTy>
static LogicalResult describe(OpTy op, exec::ExchangeOp exchange) {
  if constexpr (requires { op.getReduction(); })
    exchange.setReduction(static_cast<uint32_t>(op.getReduction()));
  if constexpr (requires { op.getGroupsAttr(); }) {
    if (!op.getGroupsAttr())
      return op.emitOpError(
          "needs explicit groups; outline the programs first");
    exchange.setGroupsAttr(op.getGroupsAttr());
  }
  if constexpr (requires { op.getTag(); })
    exchange.setTag(op.getTag());
  if constexpr (requires { op.getPeer(); }) {
    if (auto peer = dyn_cast<IntegerAttr>(op.getPeer()))
      exchange.setPeer(peer.getInt());
    else if (auto peers = dyn_cast<DenseI64ArrayAttr>(op.getPeer()))
      exchange.setSourcesAttr(peers);
    else
      return op.emitOpError("needs a device index; outline the programs first");
    exchange.setTag(op.getChannel());
  }
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](AllGatherOp op) { exchange.setConcatDim(op.getDim()); })
      .Case([&](ReduceScatterOp op) { exchange.setSplitDim(op.getDim()); })
      .Case([&](AllToAllOp op) {
        exchange.setSplitDim(op.getSplitDim());
        exchange.setConcatDim(op.getConcatDim());
      })
      .Case([&](PermuteOp op) { exchange.setSources(op.getSources()); })
      .Case([&](BroadcastFromOp op) { exchange.setPeer(op.getRoot()); });
  return success();
}

static Value makeContiguous(RewriterBase &rewriter, Location loc,
                            Value buffer) {
  auto type = cast<MemRefType>(buffer.getType());
  if (type.getLayout().isIdentity() ||
      memref::isStaticShapeAndContiguousRowMajor(type))
    return buffer;
  Value copy = memref::AllocOp::create(
      rewriter, loc, memref::getMixedSizes(rewriter, loc, buffer),
      type.getElementType());
  memref::CopyOp::create(rewriter, loc, buffer, copy);
  return copy;
}

static FailureOr<Value> getContiguousBuffer(RewriterBase &rewriter,
                                            Value tensor,
                                            const BufferizationOptions &options,
                                            BufferizationState &state) {
  FailureOr<Value> buffer = getBuffer(rewriter, tensor, options, state);
  if (failed(buffer))
    return failure();
  return makeContiguous(rewriter, tensor.getLoc(), *buffer);
}

static FailureOr<SmallVector<Value>>
getContiguousOperands(Operation *op, RewriterBase &rewriter,
                      const BufferizationOptions &options,
                      BufferizationState &state) {
  SmallVector<Value> buffers;
  for (Value tensor : op->getOperands()) {
    FailureOr<Value> buffer =
        getContiguousBuffer(rewriter, tensor, options, state);
    if (failed(buffer))
      return failure();
    buffers.push_back(*buffer);
  }
  return buffers;
}

namespace {
/// An op that only reads its operands, and gives new buffers.
template <typename Model, typename OpTy>
struct AllocatingModel : BufferizableOpInterface::ExternalModel<Model, OpTy> {
  bool bufferizesToAllocation(Operation *, Value) const { return true; }
  bool bufferizesToMemoryRead(Operation *, OpOperand &,
                              const AnalysisState &) const {
    return true;
  }
  bool bufferizesToMemoryWrite(Operation *, OpOperand &,
                               const AnalysisState &) const {
    return false;
  }
  AliasingValueList getAliasingValues(Operation *, OpOperand &,
                                      const AnalysisState &) const {
    return {};
  }
  FailureOr<BufferLikeType> getBufferType(Operation *, Value value,
                                          const BufferizationOptions &,
                                          const BufferizationState &,
                                          SmallVector<Value> &) const {
    return cast<BufferLikeType>(getMemRefTypeWithStaticIdentityLayout(
        cast<TensorType>(value.getType())));
  }
};

template <typename OpTy>
struct SortModel : AllocatingModel<SortModel<OpTy>, OpTy> {
  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options,
                          BufferizationState &state) const {
    auto sort = cast<OpTy>(op);
    FailureOr<Value> input =
        getContiguousBuffer(rewriter, sort.getInput(), options, state);
    if (failed(input))
      return failure();
    auto outputs =
        llvm::map_to_vector(op->getResultTypes(), [&](Type result) -> Value {
          auto type = cast<RankedTensorType>(result);
          SmallVector<Value> sizes;
          for (int64_t dim : llvm::seq(type.getRank()))
            if (type.isDynamicDim(dim))
              sizes.push_back(
                  memref::DimOp::create(rewriter, op->getLoc(), *input, dim));
          return memref::AllocOp::create(
              rewriter, op->getLoc(),
              MemRefType::get(type.getShape(), type.getElementType()), sizes);
        });
    auto whole = dyn_cast<SortOp>(op);
    exec::SortOp::create(rewriter, op->getLoc(), *input, outputs[0], outputs[1],
                         whole ? whole.getAxis()
                               : sort.getInput().getType().getRank() - 1,
                         !whole || whole.getDescending(), sort.getIsUnsigned());
    replaceOpWithBufferizedValues(rewriter, op, outputs);
    return success();
  }
};

template <typename OpTy>
struct ExchangeModel : AllocatingModel<ExchangeModel<OpTy>, OpTy> {

  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options,
                          BufferizationState &state) const {
    Value input, output;
    ValueRange keys = op->getOperands();
    if (!isa<KeyedBroadcastRecvOp, RecvOp>(op)) {
      FailureOr<Value> buffer =
          getContiguousBuffer(rewriter, keys.front(), options, state);
      if (failed(buffer))
        return failure();
      input = *buffer;
      keys = keys.drop_front();
    }
    MemRefType allocated;
    for (Type type : op->getResultTypes()) {
      auto memref = cast<MemRefType>(
          getMemRefTypeWithStaticIdentityLayout(cast<TensorType>(type)));
      if (memref.hasStaticShape() &&
          (!isa<RecvOp>(op) ||
           memref.getNumElements() * getByteWidth(memref.getElementType()) <=
               pd::smallSendBytes))
        output = memref::AllocOp::create(rewriter, op->getLoc(), memref);
      else
        allocated = memref;
    }
    auto exchange = exec::ExchangeOp::create(
        rewriter, op->getLoc(), allocated, input, output, keys, ValueRange(),
        getKind(op), 0, 0, 0, 0, 0, nullptr, nullptr);
    if (failed(describe(cast<OpTy>(op), exchange)))
      return failure();
    replaceOpWithBufferizedValues(
        rewriter, op, output ? ValueRange(output) : exchange->getResults());
    return success();
  }
};

struct HostCallModel : AllocatingModel<HostCallModel, HostCallOp> {
  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options,
                          BufferizationState &state) const {
    auto inputs = getContiguousOperands(op, rewriter, options, state);
    if (failed(inputs))
      return failure();
    auto outputs =
        llvm::map_to_vector(op->getResultTypes(), [&](Type type) -> Value {
          return memref::AllocOp::create(
              rewriter, op->getLoc(),
              cast<MemRefType>(getMemRefTypeWithStaticIdentityLayout(
                  cast<TensorType>(type))));
        });
    exec::HostCallOp::create(rewriter, op->getLoc(),
                             cast<HostCallOp>(op).getId(), *inputs, outputs);
    replaceOpWithBufferizedValues(rewriter, op, outputs);
    return success();
  }
};

struct PrintModel : AllocatingModel<PrintModel, PrintOp> {
  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options,
                          BufferizationState &state) const {
    auto buffers = getContiguousOperands(op, rewriter, options, state);
    if (failed(buffers))
      return failure();
    auto print = cast<PrintOp>(op);
    rewriter.replaceOpWithNewOp<exec::PrintOp>(
        op, *buffers, print.getText(), print.getEdge(), print.getToStdout(),
        print.getIsUnsigned());
    return success();
  }
};

struct FetchModel
    : DstBufferizableOpInterfaceExternalModel<FetchModel, FetchOp> {
  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options,
                          BufferizationState &state) const {
    auto fetch = cast<FetchOp>(op);
    FailureOr<Value> input =
        getContiguousBuffer(rewriter, fetch.getInput(), options, state);
    FailureOr<Value> dest =
        getBuffer(rewriter, fetch.getDest(), options, state);
    if (failed(input) || failed(dest))
      return failure();
    Value output = makeContiguous(rewriter, op->getLoc(), *dest);
    SmallVector<Value> origins = fetch.getInputOrigin();
    llvm::append_range(origins, fetch.getDestOrigin());
    auto exchange = exec::ExchangeOp::create(
        rewriter, op->getLoc(), Type(), *input, output, ValueRange(), origins,
        getKind(op), 0, 0, 0, 0, 0, nullptr, nullptr);
    if (output != *dest)
      memref::CopyOp::create(rewriter, op->getLoc(), output, *dest);
    if (failed(describe(fetch, exchange)))
      return failure();
    replaceOpWithBufferizedValues(rewriter, op, *dest);
    return success();
  }
};
} // namespace

template <typename... OpTys>
static void attachModels(MLIRContext &context) {
  (OpTys::template attachInterface<ExchangeModel<OpTys>>(context), ...);
}

void pdev::registerServiceModels(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, PdevDialect *) {
    attachModels<AllGatherOp, AllReduceOp, AllToAllOp, BroadcastFromOp,
                 KeyedAllGatherOp, KeyedAllReduceOp, KeyedAllToAllOp,
                 KeyedBroadcastRecvOp, KeyedBroadcastSendOp,
                 KeyedReduceScatterOp, PermuteOp, RecvOp, ReduceScatterOp,
                 SendOp>(*context);
    FetchOp::attachInterface<FetchModel>(*context);
    HostCallOp::attachInterface<HostCallModel>(*context);
    PrintOp::attachInterface<PrintModel>(*context);
    SortOp::attachInterface<SortModel<SortOp>>(*context);
    TopKOp::attachInterface<SortModel<TopKOp>>(*context);
  });
}
