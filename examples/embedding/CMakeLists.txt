# cmake -S examples/embedding -B out -DCMAKE_PREFIX_PATH=<where ParallelDevice is installed>
cmake_minimum_required(VERSION 3.18)
project(Embedding LANGUAGES C CXX)

find_package(ParallelDevice 0.1 REQUIRED)

add_executable(matmul matmul.c)
target_link_libraries(matmul PRIVATE ParallelDevice::Runtime)

add_executable(accumulate accumulate.cpp)
target_compile_features(accumulate PRIVATE cxx_std_17)
target_link_libraries(accumulate PRIVATE ParallelDevice::Runtime)
