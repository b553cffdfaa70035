find_package(Threads REQUIRED)
find_path(PDEV_JSON_INCLUDE_DIR nlohmann/json.hpp REQUIRED)

add_library(PDRuntime STATIC
  Allocations.cpp
  Arenas.cpp
  Boxes.cpp
  Call.cpp
  CallQueue.cpp
  Cancellation.cpp
  Cgroups.cpp
  Channels.cpp
  Checkpoint.cpp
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
  Offers.cpp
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
  Cluster/Bridge.cpp
  Cluster/CallLink.cpp
  Cluster/Cluster.cpp
  Cluster/ClusterSpec.cpp
  Cluster/LoadMpi.cpp
  Cluster/Mailbox.cpp
  Cluster/RemoteDevice.cpp
  Cluster/Transfers.cpp
  Compile/CompileCache.cpp
  Compile/Compiler.cpp
  Compile/Differences.cpp
  Compile/Process.cpp
  Compile/Verify.cpp
  Eager/Function.cpp
  Eager/Handle.cpp
  Eager/Op.cpp
  Eager/OpRunner.cpp
  Eager/Snapshot.cpp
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

# These run once, so their size matters more than their speed.
set_property(SOURCE Cgroups.cpp Checkpoint.cpp DeviceRegistry.cpp Plugins.cpp Cluster/Cluster.cpp
  Cluster/ClusterSpec.cpp Compile/CompileCache.cpp Compile/Compiler.cpp Compile/Process.cpp
  Compile/Verify.cpp APPEND PROPERTY COMPILE_OPTIONS -Os)

target_include_directories(PDRuntime SYSTEM PRIVATE ${PDEV_JSON_INCLUDE_DIR})
set_source_files_properties(Cluster/Cluster.cpp Cluster/LoadMpi.cpp Cluster/MpiBackEnd.cpp
  PROPERTIES COMPILE_DEFINITIONS
  "PDEV_VERSION=\"${PROJECT_VERSION}\";PDEV_LIBRARY_FOLDER=\"${CMAKE_INSTALL_LIBDIR}\"")

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI COMPONENTS CXX)
if(MPI_FOUND)
  add_library(pdev_mpi MODULE Cluster/MpiBackEnd.cpp)
  target_include_directories(pdev_mpi PRIVATE .)
  target_link_libraries(pdev_mpi PRIVATE MPI::MPI_CXX)
  set_target_properties(pdev_mpi PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  add_dependencies(PDRuntime pdev_mpi)
endif()
