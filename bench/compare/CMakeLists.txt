add_executable(pd-limits EXCLUDE_FROM_ALL limits.cpp)
target_compile_options(pd-limits PRIVATE -O2 -march=native -ffp-contract=fast
  # Or else compilers halve the vectors for most Intel CPUs.
  $<$<STREQUAL:${CMAKE_SYSTEM_PROCESSOR},x86_64>:-mprefer-vector-width=512>)
find_package(Threads REQUIRED)
target_link_libraries(pd-limits PRIVATE Threads::Threads)
