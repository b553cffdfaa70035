# What `cmake --install` gives, and the package that `find_package` reads.

include(CMakePackageConfigHelpers)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME main)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/ParallelDevice)

install(TARGETS ${PDEV_TOOLS})
install(FILES LICENSE README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DOCDIR} USE_SOURCE_PERMISSIONS)
install(TARGETS pdev_runtime EXPORT ParallelDeviceTargets)
install(TARGETS pdev_simgpu DESTINATION ${CMAKE_INSTALL_LIBDIR})
if(TARGET pdev_mpi)
  install(TARGETS pdev_mpi DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT mpi)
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
foreach(header pdev.h pdev.hpp Runtime/DeviceABI.h Runtime/PluginABI.h Support/ProgramABI.h)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${headers}/${header} DESTINATION ${installed}/${folder})
endforeach()

# Exported apart from the rest, which must not need MLIR.
if(PDEV_BUILD_COMPILER)
  set_target_properties(PDCompiler PROPERTIES EXPORT_NAME Compiler)
  install(TARGETS PDCodegen PDCompiler PDDialect PDFrontEnd PDImportCommon PDImportShard
                  PDImportStablehlo PDImportTensorFlow PDImportTosa PDSupport PDTransforms
                  PDUpstream
          EXPORT ParallelDeviceCompilerTargets)
  install(EXPORT ParallelDeviceCompilerTargets NAMESPACE ParallelDevice:: DESTINATION ${package})
  # Only these are promised to later releases.
  file(GLOB definitions RELATIVE ${headers} ${headers}/Dialect/*.td)
  foreach(header ${definitions} Compiler/Pipelines.h Compiler/Plugin.h Compiler/Registration.h
                 Codegen/Passes.h Dialect/Dialect.h Dialect/Ops.h Import/Shard/Passes.h
                 Import/StableHLO/Passes.h Import/TensorFlow/Passes.h Import/Tosa/Passes.h
                 Transforms/Passes.h)
    cmake_path(GET header PARENT_PATH folder)
    install(FILES ${headers}/${header} DESTINATION ${installed}/${folder})
  endforeach()
  install(DIRECTORY ${PDEV_GENERATED_INCLUDE_DIR}/ParallelDevice/ DESTINATION ${installed}
          FILES_MATCHING REGEX "/(Dialect/.*|Passes)\\.h\\.inc$"
          REGEX "/(CMakeFiles|Exec|Sharding)$" EXCLUDE)
endif()
if(TARGET pdev_mlir_plugin)
  install(TARGETS pdev_mlir_plugin DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()

install(EXPORT ParallelDeviceTargets NAMESPACE ParallelDevice:: DESTINATION ${package})
configure_package_config_file(cmake/ParallelDeviceConfig.cmake.in
  ParallelDeviceConfig.cmake INSTALL_DESTINATION ${package})
write_basic_package_version_file(ParallelDeviceConfigVersion.cmake
  COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/ParallelDeviceConfig.cmake
              ${PROJECT_BINARY_DIR}/ParallelDeviceConfigVersion.cmake
        DESTINATION ${package})
