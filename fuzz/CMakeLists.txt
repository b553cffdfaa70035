# libFuzzer comes with clang. Without PDEV_FUZZ it has no coverage to guide it, but
# its mutations of the seeds still make a quick test.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang OR PDEV_SANITIZERS MATCHES thread)
  return()
endif()

add_custom_target(fuzzers)
function(pdev_fuzzer name)
  add_executable(fuzz-${name} EXCLUDE_FROM_ALL ${ARGN})
  target_compile_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(fuzz-${name} PRIVATE PDSupport)
  add_dependencies(fuzzers fuzz-${name})
endfunction()

pdev_fuzzer(arrays Arrays.cpp)
pdev_fuzzer(layouts Layouts.cpp)
pdev_fuzzer(names Names.cpp)
pdev_fuzzer(pdx Pdx.cpp)
target_include_directories(fuzz-names PRIVATE ${PROJECT_SOURCE_DIR}/lib/Runtime)
target_link_libraries(fuzz-names PRIVATE PDRuntime)
target_link_libraries(fuzz-pdx PRIVATE PDRuntime)

if(PDEV_BUILD_COMPILER)
  pdev_compiler_library(PDMutator Mutator.cpp)
  set_target_properties(PDMutator PROPERTIES EXCLUDE_FROM_ALL ON)
  pdev_fuzzer(programs Programs.cpp)
  target_link_libraries(fuzz-programs PRIVATE PDMutator PDFrontEnd)
endif()
