add_subdirectory(pd-run)

if(PDEV_BUILD_COMPILER)
  add_subdirectory(pd-compile)
  add_subdirectory(pd-opt)
endif()
