//===- Stream.h - Work that waits until it is waited for ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_DEVICES_SIMGPU_STREAM_H
#define PARALLELDEVICE_LIB_RUNTIME_DEVICES_SIMGPU_STREAM_H

#include "Devices/GPU/Simulator.h"
#include "Devices/SimGPU/Memory.h"

#include "Devices/SimGPU/Controls.h"
#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace pd::runtime::sim {

/// It returns false if it must wait for another stream, and is then tried
/// again.
using Work = std::function<bool()>;
using Graph = std::vector<Work>;

class Stream {
public:
  explicit Stream(int device) : device(device) {}

  /// A handle points to one of these, since events may outlive it.
  using Handle = std::shared_ptr<Stream>;
  /// For a handle that belongs to the current context.
  static Stream &get(cuda::Pointer handle);

  void push(Work work);
  /// A mark for all work so far.
  uint64_t getMark() const { return pushedCount; }
  /// Runs work up to `mark`, and returns whether it got there.
  bool advance(uint64_t mark);
  /// Throws the first fault of the work that has run. As on a GPU, it stays.
  void report();
  void synchronize();

  void beginCapture();
  std::unique_ptr<Graph> endCapture();

  const int device;

private:
  std::mutex runMutex, mutex;
  std::deque<Work> queue;
  std::atomic<uint64_t> pushedCount = 0, doneCount = 0;
  std::optional<Fault> fault;
  std::unique_ptr<Graph> capture;
  bool isCaptureSpoiled = false;
};

/// Those of the runtime that loaded the module first.
const Services &getServices();

/// That of the current context.
int getCurrentDevice();
/// Throws if this thread is capturing a graph.
void checkNotCapturing();

/// What `getErrorString` gives on this thread.
std::string &getLastMessage();

/// Gives `Function`, which throws, the signature of a library's function.
template <auto Function>
struct Entry;
template <typename... Parameters, void (*Function)(Parameters...)>
struct Entry<Function> {
  static int call(Parameters... parameters) noexcept {
    try {
      Function(parameters...);
      return 0;
    } catch (Fault &fault) {
      getLastMessage() = std::move(fault.message);
      return fault.code;
    } catch (const std::bad_alloc &) {
      return cuda::outOfMemory;
    }
  }
};
#define PDEV_SIM_ENTRY(name, ...) Entry<name>::call,

Result<cuda::Library<cuda::Blas>> findBlas(size_t choice);
Result<cuda::Library<cuda::Nccl>> findNccl();

} // namespace pd::runtime::sim

#endif // PARALLELDEVICE_LIB_RUNTIME_DEVICES_SIMGPU_STREAM_H
