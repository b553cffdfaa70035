# cmake -S examples/plugin -B out -DCMAKE_PREFIX_PATH=<where ParallelDevice is installed>
cmake_minimum_required(VERSION 3.18)
project(Plugin LANGUAGES C CXX)

find_package(ParallelDevice 0.1 REQUIRED COMPONENTS Compiler)

add_library(example MODULE device.c)
target_link_libraries(example PRIVATE ParallelDevice::Plugin)

# The runtime gives NAME.compiler.so to the compiler when it has loaded NAME.so.
add_library(example.compiler MODULE RoundProducts.cpp)
target_link_libraries(example.compiler PRIVATE ParallelDevice::CompilerPlugin)

set_target_properties(example example.compiler PROPERTIES PREFIX "")
