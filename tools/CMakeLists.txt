add_subdirectory(pd-run)

if(PDEV_BUILD_COMPILER)
  add_subdirectory(pd-compile)
  add_subdirectory(pd-opt)
  # A plugin must share its MLIR with the tool that loads it.
  if(TARGET MLIR)
    add_subdirectory(mlir-plugin)
  endif()
endif()
