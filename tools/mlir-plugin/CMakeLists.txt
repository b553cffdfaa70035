add_library(pdev_mlir_plugin MODULE Plugin.cpp)
target_link_libraries(pdev_mlir_plugin PRIVATE PDCompiler)
target_compile_definitions(pdev_mlir_plugin PRIVATE PDEV_VERSION="${PROJECT_VERSION}")
add_dependencies(pdev_mlir_plugin pdev-generated-headers)
set_target_properties(pdev_mlir_plugin PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
