find_package(Threads REQUIRED)

add_library(PDRuntime STATIC
  Allocations.cpp
  Boxes.cpp
  Call.cpp
  CallQueue.cpp
  Cancellation.cpp
  Channels.cpp
  Collectives.cpp
  Context.cpp
  Device.cpp
  DeviceRegistry.cpp
  Distribution.cpp
  Exchange.cpp
  Executable.cpp
  Groups.cpp
  Host.cpp
  HostLibrary.cpp
  Launcher.cpp
  MemoryPool.cpp
  Monitor.cpp
  Outputs.cpp
  Plugins.cpp
  Runner.cpp
  Tensor.cpp
  ThreadTeam.cpp
  Threads.cpp
  Trace.cpp
  Watchdog.cpp
  CPU/Combine.cpp
  CPU/CpuDevice.cpp
  CPU/SharedMemory.cpp
  Compile/CompileCache.cpp
  Compile/Compiler.cpp
  Compile/Process.cpp
  Compile/Verify.cpp
  Eager/Function.cpp
  Eager/Handle.cpp
  Eager/Op.cpp
  Eager/OpRunner.cpp
  GPU/Blas.cpp
  GPU/Copies.cpp
  GPU/CudaApi.cpp
  GPU/Gpu.cpp
  GPU/GpuDevice.cpp
  GPU/Nccl.cpp
  GPU/Program.cpp
  Logging/LoggingDevice.cpp
  SimGPU/Blas.cpp
  SimGPU/Driver.cpp
  SimGPU/Fiber.cpp
  SimGPU/Grid.cpp
  SimGPU/Memory.cpp
  SimGPU/Nccl.cpp
  SimGPU/Stream.cpp)
target_include_directories(PDRuntime PRIVATE .)
target_link_libraries(PDRuntime
  PUBLIC PDSupport
  PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

# For `#pragma omp simd` alone: no OpenMP library is linked. Clang warns about
# the loops that a sanitizer keeps it from vectorising.
set_source_files_properties(CPU/Combine.cpp PROPERTIES COMPILE_OPTIONS
  "-fopenmp-simd;-fno-trapping-math;$<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>")
