find_path(PDEV_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_package(ZLIB REQUIRED)

add_library(PDSupport STATIC
  BoxCopy.cpp
  CommandLine.cpp
  DeviceName.cpp
  Files.cpp
  Hash.cpp
  HostTensor.cpp
  MeshFlags.cpp
  Npy.cpp
  Npz.cpp
  Pdx.cpp
  PdxVerifier.cpp
  Plan.cpp
  Printer.cpp
  Strings.cpp
  Temporary.cpp
  TensorSpec.cpp
  UserFiles.cpp)
target_include_directories(PDSupport SYSTEM PRIVATE ${PDEV_XXHASH_INCLUDE_DIR})
target_link_libraries(PDSupport PRIVATE ZLIB::ZLIB)
set_source_files_properties(CommandLine.cpp PROPERTIES
  COMPILE_DEFINITIONS PDEV_VERSION="${PROJECT_VERSION}")
# These run once, so their size matters more than their speed.
set_property(SOURCE CommandLine.cpp MeshFlags.cpp Pdx.cpp PdxVerifier.cpp Plan.cpp Temporary.cpp
  UserFiles.cpp APPEND PROPERTY COMPILE_OPTIONS -Os)
