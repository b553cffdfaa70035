# Finds MLIR 22, and defines how the compiler's libraries are built on it.

# Distributions put MLIR beside LLVM, outside CMake's search path.
find_program(PDEV_LLVM_CONFIG NAMES llvm-config-22 llvm-config)
if(PDEV_LLVM_CONFIG)
  execute_process(COMMAND ${PDEV_LLVM_CONFIG} --prefix
                  OUTPUT_VARIABLE llvm_prefix OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
find_package(MLIR 22.1 CONFIG PATHS ${llvm_prefix})
if(NOT MLIR_FOUND)
  message(FATAL_ERROR "MLIR 22 was not found. On Debian, `make setup` installs "
          "it; elsewhere, pass -DMLIR_DIR=<prefix>/lib/cmake/mlir.")
endif()
find_package(LLD CONFIG QUIET PATHS ${LLVM_LIBRARY_DIR}/cmake/lld NO_DEFAULT_PATH)

list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)

set(PDEV_GENERATED_INCLUDE_DIR ${PROJECT_BINARY_DIR}/include)

add_library(PDUpstream INTERFACE)
target_include_directories(PDUpstream SYSTEM INTERFACE
  "$<BUILD_INTERFACE:${LLVM_INCLUDE_DIRS};${MLIR_INCLUDE_DIRS};${PDEV_GENERATED_INCLUDE_DIR}>")
# What is wrapped in this is left out of a tool that StaticTools.cmake links.
set(PDEV_UNLESS_STATIC "$<NOT:$<BOOL:$<TARGET_PROPERTY:PDEV_STATIC_TOOL>>>")
if(TARGET MLIR AND TARGET LLVM)
  target_link_libraries(PDUpstream INTERFACE
    $<${PDEV_UNLESS_STATIC}:MLIR> $<${PDEV_UNLESS_STATIC}:LLVM>)
else()
  llvm_map_components_to_libnames(llvm_libraries native nativecodegen passes irreader linker
    ${LLVM_TARGETS_TO_BUILD})
  target_link_libraries(PDUpstream INTERFACE MLIROptLib MLIRRegisterAllDialects
    MLIRRegisterAllExtensions MLIRRegisterAllPasses MLIRTargetLLVMIRExport
    MLIRToLLVMIRTranslationRegistration ${llvm_libraries})
endif()
if(NOT LLVM_ENABLE_RTTI)
  target_compile_options(PDUpstream INTERFACE -fno-rtti)
endif()

# MLIR's headers take most of a file's compile time, so all targets share one
# precompiled header.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/Empty.cpp CONTENT "")
add_library(PDPrecompiled OBJECT ${PROJECT_BINARY_DIR}/Empty.cpp)
target_link_libraries(PDPrecompiled PUBLIC PDUpstream)
target_precompile_headers(PDPrecompiled PRIVATE
  ${PROJECT_SOURCE_DIR}/cmake/Precompiled.h)

include(StaticTools)

add_custom_target(pdev-generated-headers)
add_custom_target(pdev-generated-docs ALL)

# pdev_tablegen(<file.td> [<output> <generator>]... [FLAGS <flag>...])
# Outputs that end in .md are parts of the reference manual.
function(pdev_tablegen definitions)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" FLAGS)
  set(LLVM_TARGET_DEFINITIONS ${definitions})
  set(pairs ${arg_UNPARSED_ARGUMENTS})
  while(pairs)
    list(POP_FRONT pairs output generator)
    tablegen(MLIR ${output} ${generator} ${arg_FLAGS}
             EXTRA_INCLUDES ${MLIR_INCLUDE_DIRS} ${PROJECT_SOURCE_DIR}/include)
    file(RELATIVE_PATH path ${PDEV_GENERATED_INCLUDE_DIR}
         ${CMAKE_CURRENT_BINARY_DIR}/${output})
    string(MAKE_C_IDENTIFIER ${path} target)
    add_custom_target(${target} DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/${output})
    if(output MATCHES "\\.md$")
      add_dependencies(pdev-generated-docs ${target})
    else()
      add_dependencies(pdev-generated-headers ${target})
    endif()
  endwhile()
endfunction()

# pdev_compiler_tool(<name> <source>...)
# The sources are a library, since an executable's flags differ from the
# precompiled header's.
function(pdev_compiler_tool name)
  pdev_compiler_library(${name}-main ${ARGN} LINK PDCompiler)
  set(shared ${name})
  if(PDEV_STATIC_TOOLS)
    set(shared ${name}-shared)
  endif()
  add_executable(${shared} ${PROJECT_BINARY_DIR}/Empty.cpp)
  target_link_libraries(${shared} PRIVATE ${name}-main)
  # Plugins use the dialect that is in the tool.
  set_target_properties(${shared} PROPERTIES ENABLE_EXPORTS ON)
  if(PDEV_STATIC_TOOLS)
    pdev_static_tool(${name} ${name}-main)
    add_dependencies(${name} ${shared})
  endif()
endfunction()

# pdev_compiler_library(<name> <source>... [LINK <library>...])
function(pdev_compiler_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" LINK)
  add_library(${name} STATIC ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PUBLIC PDUpstream PDSupport ${arg_LINK})
  target_precompile_headers(${name} REUSE_FROM PDPrecompiled)
  add_dependencies(${name} pdev-generated-headers)
  pdev_join_folders(${name})
endfunction()
