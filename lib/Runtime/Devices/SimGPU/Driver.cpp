//===- Driver.cpp - The CUDA driver, simulated ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Devices/SimGPU/Grid.h"
#include "Devices/SimGPU/Stream.h"
#include "ParallelDevice/Support/Strings.h"

#include <bit>
#include <climits>
#include <cstring>
#include <elf.h>
#include <map>
#include <unistd.h>

using namespace pd;
using namespace pd::runtime;
using namespace pd::runtime::sim;
using cuda::Pointer;

static void require(bool holds, const char *rule) {
  if (!holds)
    throw Fault{cuda::invalidValue, rule};
}

//===----------------------------------------------------------------------===//
// Devices and contexts. A context's handle is one more than its device.
//===----------------------------------------------------------------------===//

/// Plain data, so that it still works while a thread or the process ends.
static thread_local struct {
  int devices[16];
  size_t depth;
} contexts;

int sim::getCurrentDevice() {
  if (contexts.depth == 0)
    throw Fault{cuda::invalidContext, "no context is current"};
  return contexts.devices[contexts.depth - 1];
}

static void init(unsigned flags) {
  require(flags == 0, "the flags must be 0");
  // A misspelt fault is reported here.
  happens(Mishap::Context);
}
static void driverGetVersion(int *version) { *version = 13000; }
static void deviceGetName(char *name, int size, int) {
  std::snprintf(name, size, "simulator");
}
static void getErrorString(int, const char **text) {
  *text = getLastMessage().c_str();
}
static void deviceGetCount(int *count) { *count = maxDeviceCount; }

static void deviceGet(int *device, int ordinal) {
  require(ordinal >= 0 && ordinal < maxDeviceCount, "there is no such device");
  *device = ordinal;
}

/// Each process has GPUs of its own.
static void deviceGetUuid(cuda::Uuid *uuid, int device) {
  std::snprintf(uuid->bytes, sizeof(uuid->bytes), "%x-%x", getpid(), device);
}

static void primaryCtxRetain(Pointer *context, int device) {
  if (device == 1 && happens(Mishap::Context))
    throw Fault{cuda::deviceUnavailable, "the GPU is busy or unavailable"};
  *context = std::bit_cast<Pointer>(intptr_t{device} + 1);
}
static void primaryCtxRelease(int) {}

static void ctxPush(Pointer context) {
  require(context && contexts.depth < std::size(contexts.devices),
          "cannot push the context");
  contexts.devices[contexts.depth++] = std::bit_cast<intptr_t>(context) - 1;
}

static void ctxPop(Pointer *context) {
  *context = std::bit_cast<Pointer>(intptr_t{getCurrentDevice()} + 1);
  --contexts.depth;
}

/// By the device that has access, and then its peer.
static std::atomic<bool> peerAccess[maxDeviceCount][maxDeviceCount];

static void deviceCanAccessPeer(int *can, int device, int peer) {
  *can = device != peer && !happens(Mishap::NoPeers);
}
static void ctxEnablePeerAccess(Pointer context, unsigned) {
  int peer = std::bit_cast<intptr_t>(context) - 1;
  require(peer >= 0 && peer != getCurrentDevice() && !happens(Mishap::NoPeers),
          "that is no peer");
  if (peerAccess[getCurrentDevice()][peer].exchange(true))
    throw Fault{cuda::peerAlreadyEnabled, "peer access is enabled already"};
}

//===----------------------------------------------------------------------===//
// Memory. Work finds its memory when it runs, and so notices an early free.
//===----------------------------------------------------------------------===//

static void memAlloc(Pointer *data, size_t bytes) {
  checkNotCapturing();
  if (happens(Mishap::Allocation))
    throw Fault{cuda::illegalAddress,
                "an illegal memory access was encountered"};
  *data = allocate(getCurrentDevice(), bytes);
}

static void memFree(Pointer data) {
  checkNotCapturing();
  release(data, getCurrentDevice());
}

static void memHostAlloc(void **data, size_t bytes, unsigned) {
  checkNotCapturing();
  getCurrentDevice();
  *data = allocatePinned(bytes);
}

static void memFreeHost(void *data) {
  release(getMapping(data), Region::anyDevice);
}
static void memHostGetDevicePointer(Pointer *data, void *host, unsigned) {
  *data = getMapping(host);
}

static void memcpyAsync(void *to, const void *from, size_t bytes,
                        Pointer stream) {
  char *target = resolveForCopy(to, bytes),
       *source = resolveForCopy(from, bytes);
  require(!std::less()(target, source + bytes) ||
              !std::less()(source, target + bytes),
          "the two ends of a copy overlap");
  for (int own = getCurrentDevice(); int owner : {getOwner(to), getOwner(from)})
    require(
        owner == own || owner == Region::anyDevice || peerAccess[own][owner] ||
            happens(Mishap::NoPeers),
        "without peer access, a copy between GPUs would go through the host");
  Stream::get(stream).push([=] {
    std::memcpy(resolveForCopy(to, bytes), resolveForCopy(from, bytes), bytes);
    return true;
  });
}

static void memsetAsync(Pointer to, unsigned char value, size_t bytes,
                        Pointer stream) {
  Stream::get(stream).push([=, device = getCurrentDevice()] {
    std::memset(resolve(to, bytes, device), value, bytes);
    return true;
  });
}

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

namespace {
struct Function {
  pdev_sim_kernel_t kernel;
  int device;
};

struct Module {
  HostLibrary library;
  int device;
  std::map<std::string, Function> functions = {};
};
} // namespace

static void moduleLoad(Pointer *module, const void *image, unsigned, int *,
                       void **) {
  int device = getCurrentDevice();
  if (std::strncmp(static_cast<const char *>(image), ELFMAG, SELFMAG) != 0)
    throw Fault{cuda::invalidImage,
                "the image is no library for the simulator"};
  // The headers of the sections come last.
  Elf64_Ehdr header;
  std::memcpy(&header, image, sizeof(header));
  Result<HostLibrary> library = getServices().openLibrary(
      {static_cast<const char *>(image),
       header.e_shoff + size_t{header.e_shnum} * header.e_shentsize});
  if (!library)
    throw Fault{cuda::invalidImage, library.error().message};
  *module = new Module{std::move(*library), device};
}

static void moduleUnload(Pointer module) {
  delete static_cast<Module *>(module);
}

static void moduleGetFunction(Pointer *function, Pointer handle,
                              const char *name) {
  auto &module = *static_cast<Module *>(handle);
  const auto *kernel = static_cast<pdev_sim_kernel_t *>(
      std::invoke(getServices().findSymbol, module.library, name));
  if (!kernel)
    throw Fault{cuda::notFound, "there is no kernel " + quote(name)};
  *function =
      &module.functions.try_emplace(name, Function{*kernel, module.device})
           .first->second;
}

static void launchKernel(Pointer handle, unsigned gridX, unsigned gridY,
                         unsigned gridZ, unsigned blockX, unsigned blockY,
                         unsigned blockZ, unsigned sharedBytes, Pointer stream,
                         void **parameters, void **extra) {
  const auto &[kernel, device] = *static_cast<Function *>(handle);
  if (device != getCurrentDevice())
    throw Fault{cuda::invalidContext,
                "the kernel is not of the current context"};
  require(gridY == 1 && gridZ == 1 && blockY == 1 && blockZ == 1 && !extra,
          "the simulator has one dimension");
  require(gridX > 0 && gridX <= INT_MAX, "a grid has 1 to 2^31 - 1 blocks");
  require(blockX > 0 && blockX <= PDEV_GPU_BLOCK_THREADS,
          "a block has more threads than its kernel allows, or none");
  require(sharedBytes <= 48 << 10,
          "a block has at most 48 KiB of shared memory");
  require(kernel.parameter_count * sizeof(uint64_t) <= 4096,
          "a kernel has at most 4 KiB of parameters");
  Grid grid{kernel, {}, int(gridX), int(blockX), int(sharedBytes)};
  for (; *parameters; ++parameters)
    std::memcpy(&grid.parameters.emplace_back(), *parameters, sizeof(uint64_t));
  require(std::ssize(grid.parameters) == kernel.parameter_count,
          "the kernel takes another number of parameters");
  Stream::get(stream).push([grid = std::move(grid), on = device] {
    grid.run(on);
    return true;
  });
}

//===----------------------------------------------------------------------===//
// Streams, events and graphs
//===----------------------------------------------------------------------===//

static void streamCreate(Pointer *stream, unsigned) {
  *stream = new Stream::Handle(std::make_shared<Stream>(getCurrentDevice()));
}
static void streamDestroy(Pointer stream) {
  delete static_cast<Stream::Handle *>(stream);
}
static void streamSynchronize(Pointer stream) {
  Stream::get(stream).synchronize();
}

static void streamQuery(Pointer handle) {
  Stream &stream = Stream::get(handle);
  bool isDone = stream.advance(stream.getMark());
  stream.report();
  if (!isDone)
    throw Fault{cuda::notReady, "not ready"};
}

namespace {
struct Event {
  int device;
  Stream::Handle stream = nullptr;
  uint64_t mark = 0;
};
} // namespace

static void eventCreate(Pointer *event, unsigned) {
  *event = new Event{getCurrentDevice()};
}
static void eventDestroy(Pointer event) { delete static_cast<Event *>(event); }

static void eventRecord(Pointer handle, Pointer stream) {
  auto &event = *static_cast<Event *>(handle);
  require(event.device == Stream::get(stream).device,
          "the event is of another context");
  event.stream = *static_cast<Stream::Handle *>(stream);
  event.mark = event.stream->getMark();
}

static void streamWaitEvent(Pointer handle, Pointer recorded, unsigned) {
  Stream &stream = Stream::get(handle);
  if (auto event = *static_cast<Event *>(recorded);
      event.stream && event.stream.get() != &stream)
    stream.push([event] { return event.stream->advance(event.mark); });
}

static void streamBeginCapture(Pointer stream, int) {
  Stream::get(stream).beginCapture();
}
static void streamEndCapture(Pointer stream, Pointer *graph) {
  *graph = Stream::get(stream).endCapture().release();
}
static void graphInstantiate(Pointer *instance, Pointer graph,
                             unsigned long long) {
  *instance = new Graph(*static_cast<Graph *>(graph));
}
static void graphDestroy(Pointer graph) { delete static_cast<Graph *>(graph); }
static void graphExecDestroy(Pointer instance) { graphDestroy(instance); }

static void graphLaunch(Pointer instance, Pointer stream) {
  ++counters.graphs;
  for (const Work &work : *static_cast<Graph *>(instance))
    Stream::get(stream).push(work);
}

//===----------------------------------------------------------------------===//
// The module's entry point
//===----------------------------------------------------------------------===//

static const Services *borrowed;

const Services &sim::getServices() { return *borrowed; }

const cuda::Api *sim::pdevGetSimulator(const char *version,
                                       const Services *services) {
  if (std::strcmp(version, PDEV_VERSION) != 0)
    return nullptr;
  static std::once_flag once;
  std::call_once(once, [&] { borrowed = services; });
  static const cuda::Driver driver = {
      PDEV_CUDA_DRIVER_FUNCTIONS(PDEV_SIM_ENTRY)};
  auto getCounts = [] {
    return SimulatorCounts{counters.totalSteps, counters.longestThreadSteps,
                           counters.kernels, counters.graphs,
                           counters.hostWaits};
  };
  static const cuda::Api api{driver, findBlas, findNccl, getCounts,
                             /*isSimulated=*/true};
  return &api;
}
