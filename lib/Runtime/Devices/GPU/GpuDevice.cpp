//===- GpuDevice.cpp - GPU:n and SIMGPU:n ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Devices/GPU/GpuDevice.h"

#include "Collectives/SliceCopies.h"
#include "Devices/GPU/Collectives.h"
#include "Devices/GPU/Simulator.h"
#include "ParallelDevice/Support/Nvidia.h"
#include "ParallelDevice/Support/Strings.h"
#include <array>

using namespace pd;
using namespace pd::runtime;

static Gpu &getGpu(void *device) { return *static_cast<Gpu *>(device); }

/// Runs `body` in the GPU's context, after the launches that this thread's
/// program has left waiting.
template <typename Body>
static pdev_device_error_t enter(void *device, const Body &body) noexcept {
  static thread_local std::string message;
  try {
    Gpu::Scope scope(getGpu(device));
    if (GpuProgram *program = GpuProgram::getCurrent(getGpu(device)))
      program->flush();
    body(getGpu(device));
    return nullptr;
  } catch (Error &error) {
    return (message = std::move(error.message)).c_str();
  } catch (const std::bad_alloc &) {
    return "out of memory";
  }
}

/// What leaves a running program must come from kernels that have not failed.
static void wait(Gpu &gpu) {
  if (GpuProgram *program = GpuProgram::getCurrent(gpu))
    return program->drain();
  gpu.synchronize();
}

static void deallocate(void *device, void *data, size_t bytes) {
  // Another thread may use the memory next, so what needs it must be in the
  // stream.
  if (GpuProgram *program = GpuProgram::getCurrent(getGpu(device)))
    program->tryFlush();
  getGpu(device).deallocate(data, bytes);
}

static pdev_device_error_t copyIn(void *device, void *to, const void *from,
                                  size_t bytes) {
  return enter(device, [&](Gpu &gpu) { gpu.copyIn(to, from, bytes); });
}

static pdev_device_error_t copyOut(void *device, void *to, const void *from,
                                   size_t bytes) {
  return enter(device, [&](Gpu &gpu) {
    wait(gpu);
    gpu.copyOut(to, from, bytes);
  });
}

static int32_t execute(void *, pdev_entry_point_t entry, pdev_call_t *call,
                       const pdev_buffer_t *arguments, pdev_buffer_t *results) {
  return static_cast<GpuProgram *>(call->device_program)
      ->execute(entry, *call, arguments, results);
}

/// The runtime groups devices that have the same function here.
template <bool IsSimulated>
static pdev_device_error_t runCollective(void *device,
                                         const pdev_collective_t *collective) {
  return enter(device, [&](Gpu &gpu) {
    if (gpu.api.isSimulated != IsSimulated)
      throw invalidArgument("a simulated GPU is in a group with a real one");
    GpuProgram &program = *GpuProgram::getCurrent(gpu);
    if (getBytes(*collective->output) > 0 &&
        !gpu.communicators->tryRun(program, *collective))
      runByCopies(program, *collective);
  });
}

static pdev_device_error_t beginCollective(void *device) {
  return enter(device, [](Gpu &gpu) {
    GpuProgram::getCurrent(gpu)->flushForPeers();
    gpu.markReady();
  });
}

static pdev_device_error_t sendToPeer(void *device, void *receiver, void *to,
                                      const void *from, size_t bytes,
                                      void **mark) {
  // Work that the receiver has queued may still use the memory.
  Gpu::Owned vacated;
  if (pdev_device_error_t error =
          enter(receiver, [&](Gpu &gpu) { vacated = gpu.recordEvent(); }))
    return error;
  return enter(device, [&](Gpu &gpu) {
    GpuProgram::getCurrent(gpu)->flushForPeers();
    gpu.reach(getGpu(receiver));
    PDEV_CUDA(gpu, streamWaitEvent, gpu.getStream(), vacated.get(), 0);
    gpu.copyAsync(to, from, bytes);
    try {
      *mark = new Gpu::Owned(gpu.recordEvent());
    } catch (...) {
      // Without the mark, the memory is the receiver's again on return.
      gpu.synchronize();
      throw;
    }
  });
}

static pdev_device_error_t receiveFromPeer(void *device, void *mark, void *to,
                                           const void *from, size_t bytes) {
  std::unique_ptr<Gpu::Owned> arrived(static_cast<Gpu::Owned *>(mark));
  return enter(device, [&](Gpu &gpu) {
    PDEV_CUDA(gpu, streamWaitEvent, gpu.getStream(), arrived->get(), 0);
    gpu.copyAsync(to, from, bytes);
  });
}

static pdev_device_error_t connect(const pdev_collective_t *collective,
                                   const pdev_meeting_t *meeting,
                                   int32_t *isDirect) {
  void *local =
      *std::find_if(collective->devices, collective->devices + collective->size,
                    [](void *device) {
                      return device && GpuProgram::getCurrent(getGpu(device));
                    });
  return enter(local, [&](Gpu &gpu) {
    *isDirect = gpu.communicators->connect(*GpuProgram::getCurrent(gpu),
                                           *collective, *meeting);
  });
}

static int32_t pack(void *device, void *to,
                    const pdev_device_table_t *sourceTable, void *source,
                    const void *from, size_t bytes) {
  if (sourceTable->uses_host_memory)
    return !copyIn(device, to, from, bytes);
  if (sourceTable->copy_in != copyIn ||
      &getGpu(source).api != &getGpu(device).api)
    return 0;
  Gpu::Owned ready;
  return !enter(source, [&](Gpu &gpu) { ready = gpu.recordEvent(); }) &&
         !enter(device, [&](Gpu &gpu) {
           gpu.reach(getGpu(source));
           PDEV_CUDA(gpu, streamWaitEvent, gpu.getStream(), ready.get(), 0);
           gpu.copyAsync(to, from, bytes);
           gpu.synchronize();
         });
}

static pdev_device_error_t load(void *device, const pdev_module_t *module,
                                void **program) {
  return enter(device,
               [&](Gpu &gpu) { *program = new GpuProgram(gpu, *module); });
}

static pdev_device_table_t getTable(const Gpu &gpu) {
  // Values that wait for their receive would count against the limit.
  bool isLimited = gpu.options.memoryLimit != 0;
  return {
      .size = sizeof(pdev_device_table_t),
      .code_kind = PDEV_CODE_CUDA,
      .destroy = [](void *device) { delete &getGpu(device); },
      .allocate = [](void *device,
                     size_t bytes) { return getGpu(device).allocate(bytes); },
      .deallocate = deallocate,
      .copy_in = copyIn,
      .copy_out = copyOut,
      .execute = execute,
      // With one stream, a wait for all work so far serves for any mark.
      .record_event = [](void *) { return uint64_t{0}; },
      .wait_event = [](void *device, uint64_t) { return enter(device, wait); },
      .cancel =
          [](void *, const pdev_call_t *call) {
            static_cast<GpuProgram *>(call->device_program)->cancel();
          },
      .collective =
          gpu.api.isSimulated ? runCollective<true> : runCollective<false>,
      .pack = pack,
      .load = load,
      .unload =
          [](void *, void *program) {
            delete static_cast<GpuProgram *>(program);
          },
      .dlpack_device_type = gpu.api.isSimulated ? dlpackSimulator : dlpackCuda,
      .dlpack_device_id = gpu.ordinal,
      .connect = connect,
      .trim = [](void *device) { getGpu(device).trim(); },
      .begin_collective = beginCollective,
      .send = isLimited ? nullptr : sendToPeer,
      .receive = isLimited ? nullptr : receiveFromPeer,
  };
}

static Result<int> countDevices(const cuda::Api &api) {
  int count = 0, result = api.driver.init(0);
  if (result == 0)
    result = api.driver.deviceGetCount(&count);
  if (result == 0 || result == cuda::noDevice)
    return count;
  const char *text = nullptr;
  return Error{ErrorCode::System,
               strCat("NVIDIA's driver does not start: ",
                      api.driver.getErrorString(result, &text) == 0
                          ? text
                          : strCat("error ", result))};
}

std::string runtime::describeGpus() {
  Result<const cuda::Api *> api = cuda::loadApi();
  Result<int> count = api ? countDevices(**api) : api.error();
  int version = 0;
  if (count)
    (*api)->driver.driverGetVersion(&version);
  std::string text =
      count ? strCat("driver: CUDA ", version / 1000, '.', version % 1000 / 10,
                     '\n')
            : strCat("driver: none; ", count.error().message, '\n');
  for (int ordinal = 0, device = 0; count && ordinal < *count; ++ordinal) {
    std::array<char, 128> name = {};
    if ((*api)->driver.deviceGet(&device, ordinal) == 0)
      (*api)->driver.deviceGetName(name.data(), name.size() - 1, device);
    text += strCat("GPU:", ordinal, ": ", name.data(), '\n');
  }
  auto describe = [&](const char *title, const auto &found, auto getPath) {
    text += strCat(title, ": ",
                   found ? std::invoke(getPath, *found)
                         : "none; " + found.error().message,
                   '\n');
  };
  describe("cuBLAS", cuda::findBlas(0), &cuda::Library<cuda::Blas>::path);
  describe("NCCL", cuda::findNccl(), &cuda::Library<cuda::Nccl>::path);
  describe("libdevice", findLibdevice(), std::identity());
  return text;
}

int GpuFactory::count() {
  Result<const cuda::Api *> api = cuda::loadApi();
  Result<int> count = api ? countDevices(**api) : api.error();
  return count ? *count : 0;
}

Result<DeviceRef> GpuFactory::create(const DeviceName &name,
                                     size_t memoryLimit) {
  auto refuse = [&](const Error &error) {
    return Error{error.code,
                 strCat("cannot use ", name.shortStr(), ": ", error.message)};
  };
  bool isSimulated = name.type == "SIMGPU";
  Result<const cuda::Api *> api =
      isSimulated ? sim::loadApi() : cuda::loadApi();
  Result<int> count = api ? countDevices(**api) : api.error();
  if (!count)
    return refuse(count.error());
  if (*name.index >= *count)
    return refuse({ErrorCode::NotFound,
                   strCat("the driver has ", countOf(*count, "GPU"))});
  std::shared_ptr<Communicators> &shared = communicators[isSimulated];
  if (!shared)
    shared = std::make_shared<Communicators>();
  try {
    auto *gpu = new Gpu(**api, *name.index, Gpu::Options(memoryLimit), shared);
    return Device::create(name, getTable(*gpu), gpu);
  } catch (const Error &error) {
    return refuse(error);
  }
}
