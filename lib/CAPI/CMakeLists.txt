find_path(PDEV_DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)

# The Python module holds its own copy of these.
add_library(PDCAPI OBJECT
  Base.cpp
  Checkpoint.cpp
  Cluster.cpp
  Compile.cpp
  Context.cpp
  DLPack.cpp
  Executable.cpp
  Op.cpp
  Tensor.cpp)
target_include_directories(PDCAPI PRIVATE ${PROJECT_SOURCE_DIR}/lib/Runtime)
target_include_directories(PDCAPI SYSTEM PRIVATE ${PDEV_DLPACK_INCLUDE_DIR})
target_link_libraries(PDCAPI PUBLIC PDRuntime)
target_compile_definitions(PDCAPI PRIVATE PDEV_VERSION="${PROJECT_VERSION}")
pdev_join_folders(PDCAPI)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_library(pdev_runtime SHARED)
target_link_libraries(pdev_runtime PRIVATE PDCAPI)
# The runtime's threads may end a moment after its last object.
target_link_options(pdev_runtime PRIVATE
  LINKER:--version-script=${exports},--gc-sections,-z,nodelete)
if(PDEV_HAVE_LLD_LINKER)
  target_link_options(pdev_runtime PRIVATE LINKER:--icf=safe,-O2)
endif()
target_include_directories(pdev_runtime INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(pdev_runtime PROPERTIES
  VERSION 1.${PROJECT_VERSION} SOVERSION 1 EXPORT_NAME Runtime
  LINK_DEPENDS ${exports} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
