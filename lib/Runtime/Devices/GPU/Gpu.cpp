//===- Gpu.cpp - One GPU, as one context uses it --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Devices/GPU/Gpu.h"

#include "ParallelDevice/Support/CommandLine.h"
#include "ParallelDevice/Support/Strings.h"

#include "Devices/GPU/Blas.h"
#include "Devices/GPU/Program.h"
#include <cstdio>
#include <cstdlib>
#include <cstring>

using namespace pd;
using namespace pd::runtime;

/// The host fills one half of the pinned memory while the other is on its way.
static constexpr size_t chunkBytes = 2 << 20;

/// What this thread's last allocation failed with, if not for a lack of memory.
static thread_local int allocationFault;

void runtime::warnOfFallback(const std::string &text) {
  static std::mutex mutex;
  static auto *said = new std::set<std::string>;
  std::lock_guard lock(mutex);
  if (said->insert(text).second)
    std::fprintf(stderr, "pdev: warning: %s\n", text.c_str());
}

Gpu::Options::Options(size_t memoryLimit) : memoryLimit(memoryLimit) {
  const char *list = std::getenv("PDEV_GPU_DISABLE");
  for (const std::string &name : splitList(list ? list : "")) {
    if (name == "cublas")
      usesBlas = false;
    else if (name == "nccl")
      usesNccl = false;
    else if (name == "graphs")
      usesGraphs = false;
    else if (!name.empty())
      throw invalidArgument(
          "PDEV_GPU_DISABLE takes cublas, nccl and graphs, but got " +
          quote(name));
  }
}

void Gpu::check(int result, std::string_view function) const {
  if (result == 0)
    return;
  const char *text = nullptr;
  if (api.driver.getErrorString(result, &text) != 0)
    text = "unknown error";
  throw Error{result == cuda::outOfMemory ? ErrorCode::OutOfMemory
                                          : ErrorCode::System,
              strCat(text, " (CUDA error ", result, " in ", function, ')')};
}

Gpu::Owned Gpu::retainContext() const {
  int device = 0;
  cuda::Pointer handle = nullptr;
  PDEV_CUDA(*this, deviceGet, &device, ordinal);
  // The primary context is the one that other libraries use too.
  PDEV_CUDA(*this, primaryCtxRetain, &handle, device);
  return {handle, [&driver = api.driver, device](void *) {
            driver.primaryCtxRelease(device);
          }};
}

Gpu::Gpu(const cuda::Api &api, int ordinal, const Options &options,
         std::shared_ptr<Communicators> communicators)
    : api(api), ordinal(ordinal), options(options),
      communicators(std::move(communicators)),
      pool([this](size_t bytes) { return obtain(bytes); },
           [this](void *data, size_t) { own(data, this->api.driver.memFree); },
           options.memoryLimit),
      blas(std::make_unique<GpuBlas>(*this)) {}

Gpu::~Gpu() = default;

void Gpu::open() {
  if (isOpen.load(std::memory_order_acquire))
    return;
  std::lock_guard lock(mutex);
  if (isOpen)
    return;
  context = retainContext();
  cuda::Pointer handle = nullptr, popped = nullptr;
  PDEV_CUDA(*this, ctxPush, context.get());
  // It follows the default stream, which producers of DLPack are told to wait
  // for.
  int result = api.driver.streamCreate(&handle, 0);
  api.driver.ctxPop(&popped);
  check(result, "streamCreate");
  stream = own(handle, api.driver.streamDestroy, /*waits=*/false);
  isOpen.store(true, std::memory_order_release);
}

void *Gpu::obtain(size_t bytes) noexcept {
  try {
    Scope scope(*this);
    cuda::Pointer data = nullptr;
    int result = api.driver.memAlloc(&data, bytes);
    allocationFault = result == cuda::outOfMemory ? 0 : result;
    return result == 0 ? data : nullptr;
  } catch (...) {
    // The next scope fails in the same way.
    return nullptr;
  }
}

Gpu::Owned Gpu::own(cuda::Pointer handle, int (*release)(cuda::Pointer),
                    bool waits) const {
  return {handle, [this, release, waits](void *own) {
            if (api.driver.ctxPush(context.get()) != 0)
              return;
            if (GpuProgram *program = GpuProgram::getCurrent(*this);
                program && waits)
              program->awaitCollectives();
            if (waits)
              api.driver.streamSynchronize(getStream());
            release(own);
            api.driver.ctxPop(&own);
          }};
}

Gpu::Owned Gpu::allocateOwned(size_t bytes) {
  if (void *data = allocate(bytes))
    return {data, [this, bytes](void *own) { deallocate(own, bytes); }};
  check(std::exchange(allocationFault, 0), "memAlloc");
  throw Error{ErrorCode::OutOfMemory,
              strCat("out of memory: cannot allocate ", bytes, " bytes")};
}

Gpu::Owned Gpu::allocatePinned(size_t bytes) const {
  void *data = nullptr;
  PDEV_CUDA(*this, memHostAlloc, &data, bytes, cuda::hostAllocDeviceMap);
  return own(data, api.driver.memFreeHost);
}

Gpu::Owned Gpu::createStream(unsigned flags) const {
  cuda::Pointer handle = nullptr;
  PDEV_CUDA(*this, streamCreate, &handle, flags);
  return own(handle, api.driver.streamDestroy, /*waits=*/false);
}

Gpu::Owned Gpu::recordEvent() const {
  cuda::Pointer handle = nullptr;
  PDEV_CUDA(*this, eventCreate, &handle, cuda::eventDisableTiming);
  Owned event = own(handle, api.driver.eventDestroy, /*waits=*/false);
  PDEV_CUDA(*this, eventRecord, handle, getStream());
  return event;
}

void Gpu::copyAsync(void *to, const void *from, size_t bytes) const {
  if (bytes > 0)
    PDEV_CUDA(*this, memcpyAsync, to, from, bytes, getStream());
}

void Gpu::synchronize() const {
  GpuProgram *program = GpuProgram::getCurrent(*this);
  if (program)
    program->awaitCollectives();
  int allocation = std::exchange(allocationFault, 0);
  PDEV_CUDA(*this, streamSynchronize, getStream());
  check(allocation, "memAlloc");
  if (program && !program->collectiveStatus)
    throw Error{program->collectiveStatus.error().code,
                program->collectiveStatus.error().message};
}

void Gpu::reach(const Gpu &peer) {
  std::lock_guard lock(mutex);
  if (peer.ordinal == ordinal || !peers.insert(peer.ordinal).second)
    return;
  int own = 0, other = 0, can = 0;
  PDEV_CUDA(*this, deviceGet, &own, ordinal);
  PDEV_CUDA(*this, deviceGet, &other, peer.ordinal);
  PDEV_CUDA(*this, deviceCanAccessPeer, &can, own, other);
  if (int result = can ? api.driver.ctxEnablePeerAccess(peer.context.get(), 0)
                       : cuda::invalidValue;
      result != 0 && result != cuda::peerAlreadyEnabled)
    warnOfFallback("some GPUs have no peer access, so copies between them go "
                   "through the host");
}

void Gpu::markReady() {
  Event event = recordEvent();
  std::lock_guard lock(mutex);
  ready.swap(event);
}

void Gpu::waitUntilReady(Gpu &peer) {
  std::lock_guard lock(peer.mutex);
  if (peer.ready)
    PDEV_CUDA(*this, streamWaitEvent, getStream(), peer.ready.get(), 0);
}

void Gpu::addAwaited(Event event) {
  std::lock_guard lock(mutex);
  awaited.push_back(std::move(event));
}

void Gpu::waitForPeers() {
  std::lock_guard lock(mutex);
  for (const Event &event : std::exchange(awaited, {}))
    PDEV_CUDA(*this, streamWaitEvent, getStream(), event.get(), 0);
}

static char *getHalf(const Gpu::Owned &staging, size_t offset) {
  return static_cast<char *>(staging.get()) + offset % (2 * chunkBytes);
}

void Gpu::copyIn(void *to, const void *from, size_t bytes) {
  std::lock_guard lock(stagingMutex);
  if (!staging)
    staging = allocatePinned(2 * chunkBytes);
  for (size_t offset = 0; offset < bytes; offset += chunkBytes) {
    size_t size = std::min(chunkBytes, bytes - offset);
    std::memcpy(getHalf(staging, offset),
                static_cast<const char *>(from) + offset, size);
    if (offset > 0)
      synchronize();
    copyAsync(static_cast<char *>(to) + offset, getHalf(staging, offset), size);
  }
  synchronize();
}

void Gpu::copyOut(void *to, const void *from, size_t bytes) {
  std::lock_guard lock(stagingMutex);
  if (!staging)
    staging = allocatePinned(2 * chunkBytes);
  auto request = [&](size_t offset) {
    if (offset < bytes)
      copyAsync(getHalf(staging, offset),
                static_cast<const char *>(from) + offset,
                std::min(chunkBytes, bytes - offset));
  };
  request(0);
  for (size_t offset = 0; offset < bytes; offset += chunkBytes) {
    synchronize();
    request(offset + chunkBytes);
    std::memcpy(static_cast<char *>(to) + offset, getHalf(staging, offset),
                std::min(chunkBytes, bytes - offset));
  }
}
