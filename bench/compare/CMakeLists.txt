add_executable(pd-limits EXCLUDE_FROM_ALL limits.cpp)
target_compile_options(pd-limits PRIVATE -O2 -march=native -ffp-contract=fast)
find_package(Threads REQUIRED)
target_link_libraries(pd-limits PRIVATE Threads::Threads)
