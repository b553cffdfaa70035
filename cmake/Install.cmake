# What `cmake --install` gives, and the package that `find_package` reads.

include(CMakePackageConfigHelpers)

install(TARGETS ${PDEV_TOOLS})
install(TARGETS pdev_runtime EXPORT ParallelDeviceTargets)
if(TARGET pdev_mpi)
  install(TARGETS pdev_mpi DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()

# Headers alone: device plugins link nothing of ours.
add_library(PDPlugin INTERFACE)
target_include_directories(PDPlugin INTERFACE
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(PDPlugin PROPERTIES EXPORT_NAME Plugin)
install(TARGETS PDPlugin EXPORT ParallelDeviceTargets)

set(headers ${PROJECT_SOURCE_DIR}/include/ParallelDevice)
set(installed ${CMAKE_INSTALL_INCLUDEDIR}/ParallelDevice)
install(DIRECTORY ${headers}/CAPI DESTINATION ${installed})
foreach(header pdev.h pdev.hpp Compiler/Plugin.h Runtime/DeviceABI.h
               Runtime/PluginABI.h Support/ProgramABI.h)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${headers}/${header} DESTINATION ${installed}/${folder})
endforeach()

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/ParallelDevice)
install(EXPORT ParallelDeviceTargets NAMESPACE ParallelDevice:: DESTINATION ${package})
configure_package_config_file(cmake/ParallelDeviceConfig.cmake.in
  ParallelDeviceConfig.cmake INSTALL_DESTINATION ${package})
write_basic_package_version_file(ParallelDeviceConfigVersion.cmake
  COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/ParallelDeviceConfig.cmake
              ${PROJECT_BINARY_DIR}/ParallelDeviceConfigVersion.cmake
        DESTINATION ${package})
