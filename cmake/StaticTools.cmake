# Links pd-compile and pd-opt with the archives of MLIR, LLVM and lld. They then
# start several times faster, and run on a machine without LLVM.
#
# A plugin must share its MLIR with the tool, so each tool has a twin on the
# shared libraries, which it starts when it is given a plugin.

include(CMakeDependentOption)

# A distribution's package files make every archive depend on the shared
# libraries, so the archives are named as files.
file(GLOB archives ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a)
set(has_both FALSE)
if(TARGET MLIR AND TARGET LLVM AND archives MATCHES "/libMLIRIR\\.a"
   AND archives MATCHES "/libLLVMCore\\.a")
  set(has_both TRUE)
endif()
cmake_dependent_option(PDEV_STATIC_TOOLS "Link MLIR and LLVM into pd-compile and pd-opt" ON
                       "has_both;NOT PDEV_SANITIZERS" OFF)
if(NOT PDEV_STATIC_TOOLS)
  return()
endif()

if(LLD_FOUND)
  list(APPEND archives $<TARGET_FILE:lldELF> $<TARGET_FILE:lldCommon>)
endif()
list(JOIN archives "," archives)
add_library(PDUpstreamArchives INTERFACE)
target_link_libraries(PDUpstreamArchives INTERFACE "$<LINK_GROUP:RESCAN,${archives}>"
  $<TARGET_NAME_IF_EXISTS:ZLIB::ZLIB> $<TARGET_NAME_IF_EXISTS:zstd::libzstd_shared>
  ${CMAKE_DL_LIBS} pthread)
# Relocating a position-independent tool takes as long as compiling a small program.
target_link_options(PDUpstreamArchives INTERFACE
  -no-pie -static-libstdc++ -static-libgcc LINKER:--gc-sections,--as-needed)

# lld and MLIR initialise every target of LLVM, and Polly for link-time
# optimisation. The tools need only two targets, so the rest get empty stubs.
set(stubs "#include <cstdlib>\n")
foreach(target ${LLVM_TARGETS_TO_BUILD})
  if(NOT target STREQUAL LLVM_NATIVE_ARCH AND NOT target STREQUAL NVPTX)
    foreach(part TargetInfo Target TargetMC AsmPrinter AsmParser Disassembler)
      string(APPEND stubs "extern \"C\" void LLVMInitialize${target}${part}() {}\n")
    endforeach()
  endif()
endforeach()
string(APPEND stubs "void getPollyPluginInfo() { std::abort(); }\n"
                    "extern \"C\" void pdevToolIsStatic() {}\n")
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/StaticTool.cpp CONTENT "${stubs}")

function(pdev_static_tool name library)
  add_executable(${name} ${PROJECT_BINARY_DIR}/StaticTool.cpp)
  set_target_properties(${name} PROPERTIES PDEV_STATIC_TOOL ON INSTALL_RPATH_USE_LINK_PATH OFF)
  target_link_libraries(${name} PRIVATE ${library} PDUpstreamArchives)
endfunction()
