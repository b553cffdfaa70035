//===- Dispatcher.cpp - Builds what the blocks of a kernel do -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "GPU/Dispatcher.h"

#include "ParallelDevice/Codegen/Arena.h"
#include "PassDetail.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace mlir::pdev;

Value GpuBuilder::getThread() {
  return gpu::ThreadIdOp::create(*this, gpu::Dimension::x,
                                 getIndexAttr(blockThreads));
}

Value GpuBuilder::getBlock() {
  return gpu::BlockIdOp::create(*this, gpu::Dimension::x);
}

Value GpuBuilder::less(Value lhs, Value rhs) {
  return createOrFold<arith::CmpIOp>(arith::CmpIPredicate::slt, lhs, rhs);
}

Value GpuBuilder::equal(Value lhs, Value rhs) {
  return createOrFold<arith::CmpIOp>(arith::CmpIPredicate::eq, lhs, rhs);
}

Value GpuBuilder::both(Value lhs, Value rhs) {
  return createOrFold<arith::AndIOp>(lhs, rhs);
}

Value GpuBuilder::rem(Value lhs, Value rhs) {
  return createOrFold<arith::RemUIOp>(lhs, rhs);
}

Value pdev::multiplyAll(KernelBuilder &b, ValueRange sizes) {
  Value product = b.index(1);
  for (Value size : sizes)
    product = b.mul(product, size);
  return product;
}

GpuBuilder::Values GpuBuilder::delinearize(Value number, ValueRange sizes) {
  // A GPU has no 64-bit division.
  bool isSmall =
      sizes.size() > 1 &&
      getConstantIntValue(multiplyAll(*this, sizes)).value_or(INT64_MAX) <=
          INT32_MAX;
  auto convert = [&](Value value, Type type) {
    return isSmall ? createOrFold<arith::IndexCastUIOp>(type, value) : value;
  };
  Values coordinates(sizes.size());
  Value rest = convert(number, getI32Type());
  for (size_t dim : llvm::reverse(llvm::seq(sizes.size()))) {
    Value size = convert(sizes[dim], getI32Type());
    coordinates[dim] =
        convert(dim == 0 ? rest : rem(rest, size), getIndexType());
    rest = dim == 0 ? rest : div(rest, size);
  }
  return coordinates;
}

void GpuBuilder::when(Value condition, function_ref<void()> then) {
  auto op = scf::IfOp::create(*this, condition, /*withElseRegion=*/false);
  InsertionGuard guard(*this);
  setInsertionPointToStart(op.thenBlock());
  then();
}

GpuBuilder::Values GpuBuilder::choose(Value condition,
                                      function_ref<Values()> then,
                                      ValueRange otherwise) {
  auto op = scf::IfOp::create(*this, otherwise.getTypes(), condition,
                              /*withElseRegion=*/true);
  InsertionGuard guard(*this);
  setInsertionPointToStart(op.thenBlock());
  scf::YieldOp::create(*this, then());
  setInsertionPointToStart(op.elseBlock());
  scf::YieldOp::create(*this, otherwise);
  return op.getResults();
}

void GpuBuilder::barrier() { gpu::BarrierOp::create(*this); }

/// A shuffle moves 32 bits.
Value GpuBuilder::shuffle(Value value, int64_t mask) {
  Type type = value.getType(),
       bitsType = getIntegerType(type.getIntOrFloatBitWidth());
  auto resize = [&](Value bits, Type to) {
    return convertScalarToDtype(*this, getLoc(), bits, to,
                                /*isUnsignedCast=*/true);
  };
  Value bits = createOrFold<arith::BitcastOp>(bitsType, value), result;
  for (unsigned low = 0; low < bitsType.getIntOrFloatBitWidth(); low += 32) {
    Value shift = arith::ConstantIntOp::create(*this, bitsType, low);
    Value word =
        resize(createOrFold<arith::ShRUIOp>(bits, shift), getI32Type());
    word = gpu::ShuffleOp::create(*this, word, mask, warpThreads,
                                  gpu::ShuffleMode::XOR)
               .getShuffleResult();
    word = createOrFold<arith::ShLIOp>(resize(word, bitsType), shift);
    result = result ? arith::OrIOp::create(*this, result, word) : word;
  }
  return createOrFold<arith::BitcastOp>(type, result);
}

Value GpuBuilder::allocateShared(MemRefType type) {
  return exec::ScratchOp::create(
      *this, type,
      std::exchange(sharedBytes, sharedBytes + getBufferBytes(type)));
}

Value GpuBuilder::allocateShared(Type element, int64_t count) {
  return getPointerAndStrides(allocateShared(MemRefType::get(count, element)))
      .first;
}

exec::GpuLaunchOp Dispatcher::dispatch(StringRef label, Value blocks, Body body,
                                       ValueRange inputs) {
  if (inside) {
    int64_t before = inside->sharedBytes;
    inside->loop(inside->index(0), blocks, 1, [&](Value block) {
      body(*inside, block);
      inside->barrier();
    });
    enclosing.setSharedBytes(
        std::max<int64_t>(enclosing.getSharedBytes(),
                          std::exchange(inside->sharedBytes, before)));
    return enclosing;
  }
  auto launch = exec::GpuLaunchOp::create(outer, blocks, inputs, buffers, label,
                                          blockThreads, 0, nullptr);
  GpuBuilder b(outer.getLoc(), outer.getContext());
  b.createBlock(&launch.getRegion(), {}, inputs.getTypes(),
                SmallVector<Location>(inputs.size(), b.getLoc()));
  body(b, b.getBlock());
  launch.setSharedBytes(
      std::max<int64_t>(launch.getSharedBytes(), b.sharedBytes));
  return launch;
}

exec::GpuLaunchOp Dispatcher::dispatchThreads(StringRef label, Value count,
                                              Body body) {
  return dispatch(label, outer.divideUp(count, outer.index(blockThreads)),
                  [&](GpuBuilder &b, Value block) {
                    Value thread = b.getGlobalThread(block);
                    b.when(b.less(thread, count), [&] { body(b, thread); });
                  });
}

Value Dispatcher::allocate(Type element, Value count) {
  buffers.push_back(
      memref::AllocOp::create(outer, getAsOpFoldResult(count), element));
  return outer.getPointerAndStrides(buffers.back()).first;
}
