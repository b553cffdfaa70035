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
  Support/TensorTest.cpp
  Runtime/AllocationTest.cpp
  Runtime/CollectivesTest.cpp
  Runtime/DeviceTest.cpp
  Runtime/ExecutableTest.cpp
  Runtime/FailureTest.cpp
  Runtime/Harness.cpp
  Runtime/LoaderTest.cpp
  Runtime/TensorTest.cpp
  Runtime/ThreadsTest.cpp
  pd-run/CompilerTest.cpp
  pd-run/DriverTest.cpp
  pd-run/PrinterTest.cpp)
target_include_directories(pd-unittests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(pd-unittests PRIVATE
  PDEV_TEST_MODULE="$<TARGET_FILE:PDTestModule>")
target_link_libraries(pd-unittests PRIVATE PDRun GTest::gtest_main)
# Optimising the tests themselves costs far more time than it saves.
target_compile_options(pd-unittests PRIVATE -O0)
add_dependencies(pd-unittests PDTestModule)

add_test(NAME unittests COMMAND pd-unittests --gtest_brief=1)
set_tests_properties(unittests PROPERTIES TIMEOUT 300)
