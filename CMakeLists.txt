cmake_minimum_required(VERSION 3.25)
# LLVM's package files need C.
project(ParallelDevice VERSION 0.1.0 LANGUAGES C CXX)

option(PDEV_BUILD_COMPILER "Build the compiler, which needs MLIR 22" ON)
option(PDEV_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(PDEV_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(BuildSettings)
include_directories(${PROJECT_SOURCE_DIR}/include)

if(PDEV_BUILD_COMPILER)
  include(CompilerLibraries)
  add_subdirectory(include/ParallelDevice)
endif()
add_subdirectory(lib)
add_subdirectory(tools)

if(PDEV_BUILD_TESTS)
  enable_testing()
  add_subdirectory(unittests)
endif()
