# pip builds this folder, through scikit-build-core.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_native NB_DOMAIN pdev NB_SUPPRESS_WARNINGS NOMINSIZE
  native/Activity.cpp
  native/Blocking.cpp
  native/Capsules.cpp
  native/Gil.cpp
  native/Mirror.cpp
  native/Module.cpp
  native/TimedLock.cpp)
pdev_join_folders(_native)
target_include_directories(_native PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_include_directories(_native SYSTEM PRIVATE ${PDEV_DLPACK_INCLUDE_DIR})
# Another copy of the runtime in the process must not take our calls.
target_link_options(_native PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/native/exports.map)
target_link_libraries(_native PRIVATE PDCAPI)

install(TARGETS _native pdev_pjrt pdev_simgpu DESTINATION pdev COMPONENT Python)
install(TARGETS ${PDEV_TOOLS} DESTINATION pdev/bin COMPONENT Python)
if(TARGET pdev_mpi)
  install(TARGETS pdev_mpi DESTINATION pdev COMPONENT Python)
endif()
add_custom_target(pdev-python DEPENDS _native pdev_pjrt ${PDEV_TOOLS})
