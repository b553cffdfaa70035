add_library(pdev_pjrt MODULE
  Buffer.cpp
  Client.cpp
  Event.cpp
  Execute.cpp
  Hooks.cpp
  Program.cpp
  Protos.cpp
  Table.cpp
  Weights.cpp)
target_include_directories(pdev_pjrt PRIVATE ${PROJECT_SOURCE_DIR}/lib/Runtime)
target_include_directories(pdev_pjrt SYSTEM PRIVATE ${PDEV_JSON_INCLUDE_DIR})
target_compile_definitions(pdev_pjrt PRIVATE PDEV_VERSION="${PROJECT_VERSION}")
target_link_libraries(pdev_pjrt PRIVATE PDRuntime)
pdev_join_folders(pdev_pjrt)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(pdev_pjrt PRIVATE LINKER:--version-script=${exports},--gc-sections,-z,nodelete)
set_target_properties(pdev_pjrt PROPERTIES
  LINK_DEPENDS ${exports} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
