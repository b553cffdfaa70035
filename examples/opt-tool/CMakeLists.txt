# cmake -S examples/opt-tool -B out -DCMAKE_PREFIX_PATH=<where ParallelDevice is installed>
cmake_minimum_required(VERSION 3.18)
project(OptTool LANGUAGES C CXX)

find_package(ParallelDevice 0.1 REQUIRED COMPONENTS Compiler)

add_executable(my-opt my-opt.cpp)
target_link_libraries(my-opt PRIVATE ParallelDevice::Compiler)
