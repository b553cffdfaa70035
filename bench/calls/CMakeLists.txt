# oneDNN is the baseline here, and nothing else uses it.
find_path(PDEV_DNNL_INCLUDE_DIR dnnl.h)
find_library(PDEV_DNNL_LIBRARY dnnl)
if(NOT PDEV_DNNL_INCLUDE_DIR OR NOT PDEV_DNNL_LIBRARY)
  return()
endif()

add_executable(pd-bench EXCLUDE_FROM_ALL pd-bench.cpp)
target_include_directories(pd-bench SYSTEM PRIVATE ${PDEV_DNNL_INCLUDE_DIR})
target_link_libraries(pd-bench PRIVATE PDRuntime ${PDEV_DNNL_LIBRARY} ${CMAKE_DL_LIBS})
target_compile_definitions(pd-bench PRIVATE
  PDEV_BENCH_PROGRAMS="${CMAKE_CURRENT_BINARY_DIR}")

function(add_program name)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/${name}.mlir)
  add_custom_command(OUTPUT ${name}.pdx DEPENDS pd-compile ${source}
                     COMMAND pd-compile ${source} ${ARGN} -o ${name}.pdx)
  target_sources(pd-bench PRIVATE ${name}.pdx)
endfunction()
add_program(matmul --input-type 512x512xf32 --input-type 512x512xf32)
add_program(add --replicate --devices CPU:0,CPU:1)
