find_package(GTest REQUIRED)

# Stands in for compiled code. Like that, it names no libraries and has no
# sanitizer's runtime to call.
add_library(PDTestModule MODULE Runtime/TestModule.cpp)
target_compile_options(PDTestModule PRIVATE -fno-sanitize=all)
target_link_options(PDTestModule PRIVATE -nostdlib -fno-sanitize=all)

add_executable(pd-unittests
  Support/CommandLineTest.cpp
  Support/DeviceNameTest.cpp
  Support/FilesTest.cpp
  Support/MeshFlagsTest.cpp
  Support/NpyTest.cpp
  Support/PdxTest.cpp
  Support/PrinterTest.cpp
  Support/TemporaryTest.cpp
  Support/TensorTest.cpp
  Runtime/AllocationTest.cpp
  Runtime/CgroupsTest.cpp
  Runtime/ClusterSpecTest.cpp
  Runtime/CollectivesTest.cpp
  Runtime/CommitTest.cpp
  Runtime/CompilerTest.cpp
  Runtime/CudaHeadersTest.cpp
  Runtime/DeviceTest.cpp
  Runtime/ExecutableTest.cpp
  Runtime/FailureTest.cpp
  Runtime/Harness.cpp
  Runtime/LoaderTest.cpp
  Runtime/OpRunnerTest.cpp
  Runtime/PreparedWeightsTest.cpp
  Runtime/SimulatorTest.cpp
  Runtime/TensorTest.cpp
  Runtime/ThreadsTest.cpp
  Runtime/TraceTest.cpp
  pd-run/DriverTest.cpp)
target_include_directories(pd-unittests PRIVATE
  ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/lib/Runtime)
find_path(PDEV_CUDA_INCLUDE_DIR cuda.h HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda
          PATH_SUFFIXES include)
if(PDEV_CUDA_INCLUDE_DIR)
  target_include_directories(pd-unittests SYSTEM PRIVATE ${PDEV_CUDA_INCLUDE_DIR})
endif()
target_compile_definitions(pd-unittests PRIVATE
  PDEV_TEST_MODULE="$<TARGET_FILE:PDTestModule>" PDEV_VERSION="${PROJECT_VERSION}")
target_link_libraries(pd-unittests PRIVATE PDRun PDSimGPU GTest::gtest_main)
# Optimising the tests themselves costs far more time than it saves.
target_compile_options(pd-unittests PRIVATE -O0)
pdev_join_folders(pd-unittests)
add_dependencies(pd-unittests PDTestModule)

add_test(NAME unittests COMMAND pd-unittests --gtest_brief=1)
set_tests_properties(unittests PROPERTIES TIMEOUT 300)

add_library(PDExamplePlugin MODULE ${PROJECT_SOURCE_DIR}/examples/plugin/device.c)
add_library(PDBadPlugin MODULE CAPI/BadPlugin.c)

# These see the shared library as its users do. They need pd-compile, beside them
# or on PATH.
add_executable(pd-capi-tests
  CAPI/AsyncTest.cpp
  CAPI/ConformanceTest.cpp
  CAPI/DLPackTest.cpp
  CAPI/DeviceTest.cpp
  CAPI/OpTest.cpp
  CAPI/StressTest.cpp
  CAPI/Support.cpp
  CAPI/TensorTest.cpp)
target_include_directories(pd-capi-tests PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_include_directories(pd-capi-tests SYSTEM PRIVATE ${PDEV_DLPACK_INCLUDE_DIR})
target_compile_definitions(pd-capi-tests PRIVATE
  PDEV_BAD_PLUGIN="$<TARGET_FILE:PDBadPlugin>"
  PDEV_EXAMPLE_PLUGIN="$<TARGET_FILE:PDExamplePlugin>"
  PDEV_TEST_MODULE="$<TARGET_FILE:PDTestModule>")
target_link_libraries(pd-capi-tests PRIVATE pdev_runtime GTest::gtest_main)
target_compile_options(pd-capi-tests PRIVATE -O0)
pdev_join_folders(pd-capi-tests)
add_dependencies(pd-capi-tests PDBadPlugin PDExamplePlugin PDTestModule)

add_test(NAME capi COMMAND pd-capi-tests --gtest_brief=1)
set_tests_properties(capi PROPERTIES TIMEOUT 900)

# The plugin as a framework sees it. Its Python tests cannot use the sanitizers.
add_executable(pd-pjrt-tests PJRT/PluginTest.cpp)
target_include_directories(pd-pjrt-tests PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_compile_definitions(pd-pjrt-tests PRIVATE PDEV_PLUGIN="$<TARGET_FILE:pdev_pjrt>")
target_link_libraries(pd-pjrt-tests PRIVATE GTest::gtest_main ${CMAKE_DL_LIBS})
target_compile_options(pd-pjrt-tests PRIVATE -O0)
add_dependencies(pd-pjrt-tests pdev_pjrt)

add_test(NAME pjrt COMMAND pd-pjrt-tests --gtest_brief=1)
set_tests_properties(pjrt PROPERTIES TIMEOUT 300 ENVIRONMENT PDEV_DEVICES=CPU:0,CPU:1)
