# Flags and helpers that all of the project's targets share.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Checked CACHE STRING "" FORCE)
endif()
# Optimised, with assertions. A distribution's MLIR has none, so those in its
# headers are all that stands between misuse and silent corruption.
set(CMAKE_CXX_FLAGS_CHECKED -O2)

add_compile_options(-Wall -Wextra -Wno-unused-parameter
                    -Wno-missing-field-initializers)
if(PDEV_WERROR)
  add_compile_options(-Werror)
endif()

if(PDEV_SANITIZERS)
  # Optimising instrumented code takes longer than the tests that it would speed up.
  set(CMAKE_CXX_FLAGS_CHECKED -O0)
  add_compile_options(-fsanitize=${PDEV_SANITIZERS} -fno-sanitize-recover=all -g1)
  # Generated code has no signature before its functions for this check to read.
  add_compile_options($<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
  add_link_options(-fsanitize=${PDEV_SANITIZERS})
endif()

if(PDEV_FUZZ)
  set(CMAKE_CXX_FLAGS_CHECKED -O1)
  add_compile_options(-fsanitize=fuzzer-no-link)
  add_link_options(-fsanitize=fuzzer-no-link)
endif()

if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  # Without a timestamp, ccache can reuse what was built on the shared header.
  add_compile_options("SHELL:-Xclang -fno-pch-timestamp")
  include(CheckLinkerFlag)
  check_linker_flag(CXX -fuse-ld=lld PDEV_HAVE_LLD_LINKER)
  if(PDEV_HAVE_LLD_LINKER)
    add_link_options(-fuse-ld=lld)
  endif()
endif()

find_program(PDEV_CCACHE ccache)
if(PDEV_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
      ${PDEV_CCACHE})
endif()

# Compiles the sources of each folder as one unit, since their common headers and
# templates take most of the time. A source with flags of its own stays alone.
function(pdev_join_folders target)
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ${PDEV_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
  # GCC takes an included source for a header.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(GET source PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER "${target}${folder}" group)
    set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${group})
  endforeach()
endfunction()
