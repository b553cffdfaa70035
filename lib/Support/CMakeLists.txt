find_path(PDEV_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_path(PDEV_JSON_INCLUDE_DIR nlohmann/json.hpp REQUIRED)
find_package(ZLIB REQUIRED)

add_library(PDSupport STATIC
  BoxCopy.cpp
  CommandLine.cpp
  CompileReply.cpp
  DeviceName.cpp
  Files.cpp
  Hash.cpp
  HostTensor.cpp
  MeshFlags.cpp
  Npy.cpp
  Npz.cpp
  Nvidia.cpp
  Pdx.cpp
  PdxVerifier.cpp
  Plan.cpp
  Printer.cpp
  SingleOp.cpp
  Strings.cpp
  Temporary.cpp
  TensorSpec.cpp
  UserFiles.cpp)
target_include_directories(PDSupport SYSTEM PRIVATE
  ${PDEV_JSON_INCLUDE_DIR} ${PDEV_XXHASH_INCLUDE_DIR})
target_link_libraries(PDSupport PRIVATE ZLIB::ZLIB ${CMAKE_DL_LIBS})
target_compile_definitions(PDSupport PRIVATE PDEV_VERSION="${PROJECT_VERSION}")
# It is one object file, of which the simulator needs only a few functions.
target_compile_options(PDSupport PRIVATE -ffunction-sections -fdata-sections)
pdev_join_folders(PDSupport)
