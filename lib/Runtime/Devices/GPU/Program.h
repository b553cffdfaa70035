//===- Program.h - A loaded program, and its launches ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Launches wait here until something needs their results. A run of them that
// has come before, with the same sizes and addresses, becomes a CUDA graph.
// That covers calls with static shapes and the bodies of loops, and the
// compiler need not know.
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_DEVICES_GPU_PROGRAM_H
#define PARALLELDEVICE_LIB_RUNTIME_DEVICES_GPU_PROGRAM_H

#include "Devices/GPU/Gpu.h"
#include "ParallelDevice/Runtime/DeviceABI.h"

#include <map>
#include <span>
#include <unordered_map>

namespace pd::runtime {

class Communicator;

/// It runs one call at a time, and needs the GPU's scope.
class GpuProgram : public pdev_gpu_t {
public:
  GpuProgram(Gpu &gpu, const pdev_module_t &module);

  /// The one that this thread is running on `gpu`, or null.
  static GpuProgram *getCurrent(const Gpu &gpu);

  /// Returns when the GPU has finished. It throws nothing.
  int32_t execute(pdev_entry_point_t entry, pdev_call_t &call,
                  const pdev_buffer_t *arguments, pdev_buffer_t *results);
  /// Any thread may call it.
  void cancel();
  bool isCancelled() const {
    return __atomic_load_n(call->cancelled, __ATOMIC_ACQUIRE);
  }

  /// Issues the launches that wait here.
  void flush();
  /// The same, but a failure goes to the call.
  void tryFlush() noexcept;
  /// Also waits for them, and throws if a kernel has failed.
  void drain();

  /// Flushes, and waits only if a kernel may have failed: its results must not
  /// reach a peer.
  void flushForPeers();
  /// The stream has a collective of NCCL's, which waits for peers.
  void watch(std::shared_ptr<Communicator> communicator);
  /// Comes before any wait for the stream. A peer that has failed will never
  /// come, so this aborts the collectives if the call is cancelled.
  void awaitCollectives();
  /// Issues a kernel of PDEV_GPU_BLOCK_THREADS, with a thread for each of
  /// `count`.
  void issue(const std::string &symbol, std::vector<uint64_t> operands,
             int64_t count);

  Gpu &gpu;
  /// Once collectives have been aborted, each wait of the call fails with it.
  Status collectiveStatus;

private:
  /// What the host and the GPU pass each other.
  struct Pinned {
    pdev_gpu_status_t status;
    int32_t cancelled;
    alignas(16) char value[16];
  };
  struct Graph {
    Gpu::Owned instance;
    uint64_t lastCall;
  };

  template <typename Body>
  int32_t attempt(const char *location, const Body &body) noexcept;
  void queue(const pdev_gpu_kernel_t &kernel, const uint64_t *operands,
             int64_t blocks);
  cuda::Pointer findFunction(const char *symbol) const;
  void issue(cuda::Pointer function, const pdev_gpu_kernel_t &kernel,
             int64_t blocks, std::span<const uint64_t> operands,
             cuda::Pointer stream);
  void issueAll(std::span<const uint64_t> words, cuda::Pointer stream);
  /// Null if the run is to be launched directly.
  cuda::Pointer findGraph(const std::vector<uint64_t> &words);
  Gpu::Owned capture(std::span<const uint64_t> words);
  Pinned &getPinned() const { return *static_cast<Pinned *>(pinned.get()); }

  Gpu::Owned module, constantMemory, status, pinned, captureStream;
  std::unordered_map<const pdev_gpu_kernel_t *, cuda::Pointer> functions;
  /// For each launch: its kernel, its blocks and its operands.
  std::vector<uint64_t> waiting;
  size_t waitingCount = 0;
  std::map<std::vector<uint64_t>, Graph> graphs;
  /// How often the runs without a graph have come, by their hashes.
  std::unordered_map<size_t, int> sightings;
  uint64_t callCount = 0;
  std::set<std::shared_ptr<Communicator>> unfinished;
  size_t launchesBehindCollectives = 0;
  pdev_call_t *call = nullptr;
  bool isStatusClean = false, mayHaveFailed = false;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_DEVICES_GPU_PROGRAM_H
