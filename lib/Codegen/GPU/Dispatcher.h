//===- Dispatcher.h - Builds what the blocks of a kernel do ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_GPU_DISPATCHER_H
#define PARALLELDEVICE_LIB_CODEGEN_GPU_DISPATCHER_H

#include "Kernels/KernelBuilder.h"
#include "ParallelDevice/Dialect/Exec/ExecOps.h"
#include "ParallelDevice/Support/GpuABI.h"

namespace mlir::pdev {

inline constexpr int64_t blockThreads = PDEV_GPU_BLOCK_THREADS,
                         warpThreads = 32;

/// A kernel takes 4 KiB, of which the status has one word.
inline constexpr size_t maxParameterWords = 511;

/// Builds the code of one thread.
class GpuBuilder : public KernelBuilder {
public:
  using KernelBuilder::KernelBuilder;

  Value getThread();
  Value getBlock();
  /// The thread's number among all, if it is in `block`.
  Value getGlobalThread(Value block) {
    return add(mul(block, index(blockThreads)), getThread());
  }

  Value less(Value lhs, Value rhs);
  Value equal(Value lhs, Value rhs);
  Value both(Value lhs, Value rhs);
  Value rem(Value lhs, Value rhs);
  /// The row-major coordinates of `number`, which is below the product of
  /// `sizes`.
  Values delinearize(Value number, ValueRange sizes);

  void when(Value condition, function_ref<void()> then);
  /// `condition ? then() : otherwise`
  Values choose(Value condition, function_ref<Values()> then,
                ValueRange otherwise);

  /// All threads of the block, or of the warp, must reach these.
  void barrier();
  /// The value of the lane that differs from this one in `mask`.
  Value shuffle(Value value, int64_t mask);

  /// Takes shared memory from `sharedBytes` on.
  Value allocateShared(MemRefType type);
  /// The same, but gives a pointer.
  Value allocateShared(Type element, int64_t count);

  int64_t sharedBytes = 0;
};

Value multiplyAll(KernelBuilder &b, ValueRange sizes);

/// Runs a body in a number of blocks. On the host it launches a kernel. Inside
/// one, the running block takes them in turn, with a barrier after each.
class Dispatcher {
public:
  using Body = function_ref<void(GpuBuilder &, Value block)>;

  /// `buffers` are all that the bodies will reach.
  Dispatcher(KernelBuilder &host, SmallVector<Value> buffers)
      : outer(host), buffers(std::move(buffers)) {}
  explicit Dispatcher(exec::GpuLaunchOp kernel, GpuBuilder &inside)
      : outer(inside), enclosing(kernel), inside(&inside) {}

  bool isOnHost() const { return !inside; }

  /// Returns the launch. The arguments of its region are `inputs`, if on the
  /// host.
  exec::GpuLaunchOp dispatch(StringRef label, Value blocks, Body body,
                             ValueRange inputs = {});
  /// A thread for each number below `count`.
  exec::GpuLaunchOp dispatchThreads(StringRef label, Value count, Body body);

  /// On the host: a pointer to memory that lasts through the following
  /// launches.
  Value allocate(Type element, Value count);

  /// For what is the same in all blocks.
  KernelBuilder &outer;

private:
  SmallVector<Value> buffers;
  exec::GpuLaunchOp enclosing;
  GpuBuilder *inside = nullptr;
};

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_CODEGEN_GPU_DISPATCHER_H
