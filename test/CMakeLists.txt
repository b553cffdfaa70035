set(tool_folders ${LLVM_TOOLS_BINARY_DIR} ${LLVM_INSTALL_PREFIX}/libexec/llvm)
find_program(PDEV_LIT NAMES lit llvm-lit HINTS ${tool_folders})
find_program(PDEV_FILECHECK FileCheck HINTS ${tool_folders})

function(has_test_modules result python)
  execute_process(COMMAND ${python} -c "import numpy, pytest"
                  RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
  if(NOT status EQUAL 0)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_program(PDEV_PYTHON python3 VALIDATOR has_test_modules)

if(NOT PDEV_LIT OR NOT PDEV_FILECHECK OR NOT PDEV_PYTHON)
  message(WARNING "The compiler's tests need lit, FileCheck, and a python3 with "
          "NumPy and pytest. They will fail.")
endif()

cmake_path(GET PDEV_FILECHECK PARENT_PATH PDEV_LLVM_UTILITIES)
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
add_test(NAME lit COMMAND ${PDEV_LIT} --succinct --verbose ${CMAKE_CURRENT_BINARY_DIR})

set(write_reference ${PDEV_PYTHON} ${PROJECT_SOURCE_DIR}/scripts/write_reference.py
    ${PROJECT_BINARY_DIR})
add_custom_target(update-reference COMMAND ${write_reference})
add_dependencies(update-reference pd-opt pdev-generated-docs)
add_test(NAME reference-is-current COMMAND ${write_reference} --check)
