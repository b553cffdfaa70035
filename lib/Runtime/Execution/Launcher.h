//===- Launcher.h - Runs a device's kernels on its cores ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_EXECUTION_LAUNCHER_H
#define PARALLELDEVICE_LIB_RUNTIME_EXECUTION_LAUNCHER_H

#include "ParallelDevice/Support/ProgramABI.h"
#include "Threading/Spin.h"
#include "Threading/ThreadTeam.h"

#include <atomic>
#include <cstdlib>
#include <span>
#include <vector>

namespace pd::runtime {

/// The threads that help one device's own, and their scratch memory.
class alignas(sharingDistance) Launcher {
public:
  /// For the next call: the device's processors, the most threads to use, and
  /// the launchers of all its devices, this one included.
  void assign(Cpus ownCpus, size_t mostThreads,
              std::span<const std::unique_ptr<Launcher>> all) {
    peers = all;
    cpus = ownCpus;
    threadCount = mostThreads;
  }

  /// The `launch` service, or with `inPieces` the `deal` service.
  void launch(pdev_call_t &call, const pdev_kernel_t &kernel,
              const void *operands, void *scratch, int64_t count, int64_t work,
              bool inPieces);

  /// As `spinUntil`, but runs pieces of other devices' kernels meanwhile. The
  /// devices wait for the slowest, so that one gets the idle cores.
  template <typename Ready>
  bool helpUntil(const Ready &ready) {
    for (Launcher *busy = nullptr;
         spinUntil([&] { return ready() || (busy = findBusyPeer()); });
         busy = nullptr) {
      if (!busy)
        return true;
      help(*busy);
    }
    return false;
  }

  /// Whether it has had a kernel that others could help with.
  bool hasShared() const { return everShared.load(std::memory_order_relaxed); }

private:
  /// A kernel whose pieces threads take.
  struct Deal;

  Launcher *findBusyPeer() const;
  void help(Launcher &peer);
  /// Null if there is no memory.
  char *reserveScratch(size_t bytes);
  /// Returns whether all parts have a thread and scratch memory.
  bool reserve(size_t partCount, size_t scratchBytes);

  struct Free {
    void operator()(char *data) const { std::free(data); }
  };

  /// How many of a thread's pieces have been taken.
  struct alignas(sharingDistance) Progress {
    std::atomic<int64_t> taken;
  };

  ThreadTeam team;
  std::vector<Progress> progress;
  Cpus cpus;
  size_t threadCount = 1;
  std::unique_ptr<char, Free> helperScratch;
  size_t helperScratchBytes = 0;

  std::span<const std::unique_ptr<Launcher>> peers;
  /// Set while the running kernel has pieces left. It lasts as long as there
  /// are visitors.
  alignas(sharingDistance) std::atomic<Deal *> openDeal = nullptr;
  std::atomic<int> visitorCount = 0;
  std::atomic<bool> everShared = false;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_EXECUTION_LAUNCHER_H
