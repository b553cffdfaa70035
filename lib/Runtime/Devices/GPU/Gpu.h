//===- Gpu.h - One GPU, as one context uses it ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// In this folder a failure is thrown as a `pd::Error`, up to the device's
// table. Only the results of releasing are ignored, since nothing could be done
// about them.
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_DEVICES_GPU_GPU_H
#define PARALLELDEVICE_LIB_RUNTIME_DEVICES_GPU_GPU_H

#include "Devices/CPU/MemoryPool.h"
#include "Devices/GPU/CudaApi.h"
#include "ParallelDevice/Support/GpuABI.h"

#include <atomic>
#include <memory>
#include <set>

namespace pd::runtime {

class Communicators;
class GpuBlas;

/// Says on standard error that a slower way is taken, once for each text.
void warnOfFallback(const std::string &text);

/// Calls `function` of the driver for `gpu`, and throws if it fails.
#define PDEV_CUDA(gpu, function, ...)                                          \
  (gpu).check((gpu).api.driver.function(__VA_ARGS__), #function)

/// All its work goes to one stream. So memory may be freed, and used again,
/// while work that was issued for it is still queued.
class Gpu {
public:
  struct Options {
    /// Reads `PDEV_GPU_DISABLE`.
    explicit Options(size_t memoryLimit);

    size_t memoryLimit;
    bool usesBlas = true, usesNccl = true, usesGraphs = true;
  };

  /// Makes the GPU's context current, and then restores the thread's own.
  class Scope {
  public:
    explicit Scope(Gpu &gpu) : gpu(gpu) {
      gpu.open();
      PDEV_CUDA(gpu, ctxPush, gpu.context.get());
    }
    Scope(const Scope &) = delete;
    ~Scope() {
      cuda::Pointer popped = nullptr;
      gpu.api.driver.ctxPop(&popped);
    }

  private:
    const Gpu &gpu;
  };

  /// A handle of the driver's, or memory.
  using Owned = std::unique_ptr<void, std::function<void(void *)>>;

  /// The first use opens the context, which takes time and memory, and may
  /// fail.
  Gpu(const cuda::Api &api, int ordinal, const Options &options,
      std::shared_ptr<Communicators> communicators);
  ~Gpu();

  void check(int result, std::string_view function) const;

  /// Null if it fails. Unless memory was short, this thread's next wait says
  /// why.
  void *allocate(size_t bytes) { return pool.allocate(bytes); }
  void deallocate(void *data, size_t bytes) { pool.deallocate(data, bytes); }
  void trim() { pool.trim(); }

  // The rest needs a scope.

  /// `release` is called in the GPU's context, and if it `waits`, once the
  /// stream is idle.
  Owned own(cuda::Pointer handle, int (*release)(cuda::Pointer),
            bool waits = true) const;
  Owned allocateOwned(size_t bytes);
  Owned allocatePinned(size_t bytes) const;
  Owned createStream(unsigned flags) const;
  Owned recordEvent() const;

  cuda::Pointer getStream() const { return stream.get(); }
  /// Queues a copy within or between GPUs, or with pinned memory.
  void copyAsync(void *to, const void *from, size_t bytes) const;
  void synchronize() const;
  /// Lets copies to and from `peer` bypass the host, if the hardware can.
  void reach(const Gpu &peer);
  /// From and to any memory of the host. They return when the copy is done.
  void copyIn(void *to, const void *from, size_t bytes);
  void copyOut(void *to, const void *from, size_t bytes);

  GpuBlas &getBlas() { return *blas; }

  // Events order a collective whose ranks use each other's memory.

  using Event = std::shared_ptr<void>;
  /// Marks the work after which the peers may use this GPU's buffers.
  void markReady();
  void waitUntilReady(Gpu &peer);
  /// `event` ends a peer's use of them. Any thread may call it, without a
  /// scope.
  void addAwaited(Event event);
  /// Makes the stream wait for those events.
  void waitForPeers();

  const cuda::Api &api;
  const int ordinal;
  const Options options;
  const std::shared_ptr<Communicators> communicators;

private:
  void open();
  Owned retainContext() const;
  void *obtain(size_t bytes) noexcept;

  std::atomic<bool> isOpen = false;
  std::mutex mutex;
  std::set<int> peers;
  // Each of these needs those before it until it is gone.
  Owned context, stream;
  MemoryPool pool;
  std::mutex stagingMutex;
  Owned staging;
  std::unique_ptr<GpuBlas> blas;
  Event ready;
  std::vector<Event> awaited;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_DEVICES_GPU_GPU_H
