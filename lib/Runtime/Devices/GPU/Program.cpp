//===- Program.cpp - A loaded program, and its launches -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Devices/GPU/Program.h"

#include "ParallelDevice/Support/Strings.h"

#include "Devices/GPU/Blas.h"
#include "Devices/GPU/Collectives.h"
#include <algorithm>
#include <array>
#include <bit>
#include <climits>
#include <cstring>
#include <thread>

using namespace pd;
using namespace pd::runtime;

/// Beyond this many launches the host waits, so that a cancelled call ends
/// soon.
static constexpr size_t maxWaiting = 4096;
/// Making a graph costs as much as many launches.
static constexpr size_t leastGraphLaunches = 3, maxGraphs = 1024,
                        maxSightings = 1 << 16;
static constexpr int sightingsForGraph = 3;
/// A launch blocks once the driver's queue is full, and could not be cancelled
/// behind a collective that never ends.
static constexpr size_t maxBehindCollectives = 512;

static thread_local GpuProgram *current;

GpuProgram *GpuProgram::getCurrent(const Gpu &gpu) {
  return current && &current->gpu == &gpu ? current : nullptr;
}

static Gpu::Owned loadModule(Gpu &gpu, const pdev_module_t &module) {
  if (gpu.api.isSimulated ? module.simulator_library_bytes == 0
                          : *module.ptx == '\0')
    throw invalidArgument(
        gpu.api.isSimulated
            ? "the program has no code for the simulator; compile it for SIMGPU"
            : "the program has no PTX; compile it for GPU, or with --gpu-arch");
  std::array<char, 1024> log = {};
  std::array keys = {cuda::jitErrorLog, cuda::jitErrorLogBytes};
  std::array<void *, 2> values = {log.data(),
                                  std::bit_cast<void *>(log.size() - 1)};
  cuda::Pointer handle = nullptr;
  int result = gpu.api.driver.moduleLoad(
      &handle, gpu.api.isSimulated ? module.simulator_library : module.ptx,
      keys.size(), keys.data(), values.data());
  gpu.check(result,
            log[0] ? "moduleLoad: " + quote(trim(log.data())) : "moduleLoad");
  return gpu.own(handle, gpu.api.driver.moduleUnload);
}

template <typename Body>
int32_t GpuProgram::attempt(const char *location, const Body &body) noexcept {
  try {
    body();
    return 0;
  } catch (const Error &error) {
    call->services->fail(call, error.message.c_str(), location, nullptr, 0);
  } catch (const std::bad_alloc &) {
    call->services->fail(call, "out of memory", location, nullptr, 0);
  }
  return 1;
}

GpuProgram::GpuProgram(Gpu &gpu, const pdev_module_t &code)
    : pdev_gpu_t(), gpu(gpu), module(loadModule(gpu, code)),
      constantMemory(gpu.allocateOwned(code.constant_bytes)),
      status(gpu.allocateOwned(sizeof(pdev_gpu_status_t))),
      pinned(gpu.allocatePinned(sizeof(Pinned))) {
  constants = constantMemory.get();
  gpu.copyIn(constants, code.constants, code.constant_bytes);
  launch = [](pdev_gpu_t *base, const pdev_gpu_kernel_t *kernel,
              const uint64_t *operands, int64_t blocks) {
    auto &self = *static_cast<GpuProgram *>(base);
    return self.attempt(kernel->location,
                        [&] { self.queue(*kernel, operands, blocks); });
  };
  read = [](pdev_gpu_t *base, void *to, const void *from, int64_t bytes) {
    auto &self = *static_cast<GpuProgram *>(base);
    return self.attempt("", [&] {
      self.flush();
      self.gpu.copyAsync(self.getPinned().value, from, bytes);
      self.drain();
      std::memcpy(to, self.getPinned().value, bytes);
    });
  };
}

cuda::Pointer GpuProgram::findFunction(const char *symbol) const {
  cuda::Pointer function = nullptr;
  PDEV_CUDA(gpu, moduleGetFunction, &function, module.get(), symbol);
  return function;
}

static void checkBlocks(int64_t blocks) {
  if (blocks > INT_MAX)
    throw invalidArgument(strCat("a kernel needs ", blocks,
                                 " blocks, and a GPU has at most ", INT_MAX));
}

void GpuProgram::queue(const pdev_gpu_kernel_t &kernel,
                       const uint64_t *operands, int64_t blocks) {
  if (blocks <= 0)
    return;
  checkBlocks(blocks);
  if (!functions.contains(&kernel)) {
    if (kernel.is_product)
      gpu.getBlas().prepare(kernel);
    functions.emplace(&kernel, findFunction(kernel.symbol));
  }
  if (size_t needed = waiting.size() + 2 + kernel.operand_count;
      needed > waiting.capacity())
    waiting.reserve(2 * needed);
  waiting.insert(waiting.end(), {std::bit_cast<uint64_t>(&kernel),
                                 static_cast<uint64_t>(blocks)});
  waiting.insert(waiting.end(), operands, operands + kernel.operand_count);
  mayHaveFailed |= !kernel.never_fails;
  if (++waitingCount >= maxWaiting)
    drain();
}

void GpuProgram::issue(cuda::Pointer function, const pdev_gpu_kernel_t &kernel,
                       int64_t blocks, std::span<const uint64_t> operands,
                       cuda::Pointer stream) {
  void *statusAddress = status.get();
  std::vector<void *> parameters;
  parameters.reserve(operands.size() + 2);
  parameters.push_back(static_cast<void *>(&statusAddress));
  for (const uint64_t &operand : operands)
    parameters.push_back(const_cast<uint64_t *>(&operand));
  // The driver reads no further than it must. The simulator counts them.
  parameters.push_back(nullptr);
  PDEV_CUDA(gpu, launchKernel, function, blocks, 1, 1, kernel.threads, 1, 1,
            kernel.shared_bytes, stream, parameters.data(), nullptr);
}

void GpuProgram::issue(const std::string &symbol,
                       std::vector<uint64_t> operands, int64_t count) {
  int64_t blocks =
      (count + PDEV_GPU_BLOCK_THREADS - 1) / PDEV_GPU_BLOCK_THREADS;
  checkBlocks(blocks);
  if (blocks > 0)
    issue(findFunction(symbol.c_str()), {.threads = PDEV_GPU_BLOCK_THREADS},
          blocks, operands, gpu.getStream());
}

void GpuProgram::issueAll(std::span<const uint64_t> words,
                          cuda::Pointer stream) {
  while (!words.empty()) {
    const auto &kernel = *std::bit_cast<const pdev_gpu_kernel_t *>(words[0]);
    std::span operands = words.subspan(2, kernel.operand_count);
    GpuBlas::Done done = kernel.is_product
                             ? gpu.getBlas().multiply(kernel, operands, stream)
                             : GpuBlas::Done::Nothing;
    std::vector<uint64_t> rest;
    if (done == GpuBlas::Done::Product) {
      // Adding an empty product leaves the kernel only its epilogue to do.
      rest.assign(operands.begin(), operands.end());
      rest[offsetof(pdev_gpu_product_t, k) / sizeof(uint64_t)] = 0;
      rest[offsetof(pdev_gpu_product_t, accumulate) / sizeof(uint64_t)] = 1;
      operands = rest;
    }
    if (done != GpuBlas::Done::All)
      issue(functions.at(&kernel), kernel, words[1], operands, stream);
    words = words.subspan(2 + operands.size());
  }
}

/// Other threads may be issuing work to the GPU's own stream.
Gpu::Owned GpuProgram::capture(std::span<const uint64_t> words) {
  const cuda::Driver &driver = gpu.api.driver;
  if (!captureStream)
    captureStream = gpu.createStream(cuda::streamNonBlocking);
  cuda::Pointer recorded = nullptr, instance = nullptr;
  PDEV_CUDA(gpu, streamBeginCapture, captureStream.get(),
            cuda::captureThreadLocal);
  std::exception_ptr failure;
  try {
    issueAll(words, captureStream.get());
  } catch (...) {
    failure = std::current_exception();
  }
  int ended = driver.streamEndCapture(captureStream.get(), &recorded);
  Gpu::Owned graph = gpu.own(recorded, driver.graphDestroy, /*waits=*/false);
  if (failure)
    std::rethrow_exception(failure);
  gpu.check(ended, "streamEndCapture");
  PDEV_CUDA(gpu, graphInstantiate, &instance, recorded, 0);
  return gpu.own(instance, driver.graphExecDestroy);
}

cuda::Pointer GpuProgram::findGraph(const std::vector<uint64_t> &words) {
  if (auto known = graphs.find(words); known != graphs.end()) {
    known->second.lastCall = callCount;
    return known->second.instance.get();
  }
  if (sightings.size() == maxSightings)
    sightings.clear();
  int &count = sightings[std::hash<std::string_view>()(
      {reinterpret_cast<const char *>(words.data()),
       words.size() * sizeof(uint64_t)})];
  if (graphs.size() == maxGraphs || ++count < sightingsForGraph)
    return nullptr;
  count = 0;
  try {
    return graphs.try_emplace(words, Graph{capture(words), callCount})
        .first->second.instance.get();
  } catch (const Error &) {
    // Another thread's wait for the whole GPU spoils a capture. Nothing has
    // run, and any fault of our own will come again.
    count = -10 * sightingsForGraph;
    return nullptr;
  }
}

void GpuProgram::flush() {
  size_t count = std::exchange(waitingCount, 0);
  std::vector<uint64_t> words = std::exchange(waiting, {});
  gpu.waitForPeers();
  cuda::Pointer graph = count >= leastGraphLaunches && gpu.options.usesGraphs
                            ? findGraph(words)
                            : nullptr;
  if (!unfinished.empty())
    launchesBehindCollectives += graph ? 1 : count;
  if (launchesBehindCollectives > maxBehindCollectives)
    gpu.synchronize();
  if (graph)
    PDEV_CUDA(gpu, graphLaunch, graph, gpu.getStream());
  else
    issueAll(words, gpu.getStream());
}

void GpuProgram::tryFlush() noexcept {
  attempt("", [&] { flush(); });
}

void GpuProgram::drain() {
  flush();
  pdev_gpu_status_t &seen = getPinned().status;
  gpu.copyAsync(&seen, status.get(), sizeof(seen));
  gpu.synchronize();
  mayHaveFailed = seen.failed;
  if (!seen.failed)
    return;
  isStatusClean = false;
  if (seen.site)
    call->services->fail(call, seen.site + std::strlen(seen.site) + 1,
                         seen.site, seen.values, seen.value_count);
  // The call has its reason by now.
  throw Error{ErrorCode::Cancelled, "a kernel has stopped"};
}

void GpuProgram::flushForPeers() { mayHaveFailed ? drain() : flush(); }

void GpuProgram::watch(std::shared_ptr<Communicator> communicator) {
  unfinished.insert(std::move(communicator));
  ++launchesBehindCollectives;
}

void GpuProgram::awaitCollectives() {
  Status &status = collectiveStatus;
  while (status && !unfinished.empty() &&
         gpu.api.driver.streamQuery(gpu.getStream()) == cuda::notReady) {
    for (const auto &communicator : unfinished)
      if (Result<bool> isReady = communicator->poll(); !isReady)
        status = isReady.error();
    if (isCancelled())
      status = Error{ErrorCode::Cancelled, "cancelled"};
    std::this_thread::yield();
  }
  for (const auto &communicator : std::exchange(unfinished, {}))
    if (!status)
      communicator->abort();
  launchesBehindCollectives = 0;
}

void GpuProgram::cancel() {
  __atomic_store_n(&getPinned().cancelled, 1, __ATOMIC_SEQ_CST);
}

int32_t GpuProgram::execute(pdev_entry_point_t entry, pdev_call_t &running,
                            const pdev_buffer_t *arguments,
                            pdev_buffer_t *results) {
  call = &running;
  collectiveStatus = {};
  // A cancellation may have come already.
  __atomic_store_n(&getPinned().cancelled, 0, __ATOMIC_SEQ_CST);
  if (isCancelled())
    return 1;
  if (++callCount; graphs.size() == maxGraphs)
    std::erase_if(graphs, [&](const auto &entry) {
      return entry.second.lastCall + sightingsForGraph < callCount;
    });
  GpuProgram *outer = std::exchange(current, this);
  int32_t failed = attempt("", [&] {
    Gpu::Scope scope(gpu);
    if (!isStatusClean) {
      cuda::Pointer flag = nullptr;
      PDEV_CUDA(gpu, memHostGetDevicePointer, &flag, pinned.get(), 0);
      getPinned().status = {
          .cancelled = reinterpret_cast<const int32_t *>(
              static_cast<char *>(flag) + offsetof(Pinned, cancelled))};
      gpu.copyAsync(status.get(), &getPinned().status,
                    sizeof(pdev_gpu_status_t));
      isStatusClean = true;
    }
    // Also after a failure, since the call's memory is about to be freed.
    int32_t code = entry(call, arguments, results);
    drain();
    if (code != 0)
      throw invalidArgument(strCat("the program failed with status ", code));
  });
  if (!unfinished.empty())
    attempt("", [&] {
      Gpu::Scope scope(gpu);
      gpu.synchronize();
    });
  current = outer;
  return failed;
}
