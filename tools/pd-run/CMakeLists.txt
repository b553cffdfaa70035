# Everything but main, so that the unit tests can reach it.
add_library(PDRun STATIC
  Driver.cpp Inputs.cpp Options.cpp Outputs.cpp PathLock.cpp Steps.cpp Tasks.cpp)
target_include_directories(PDRun INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(PDRun PUBLIC PDRuntime)
pdev_join_folders(PDRun)

add_executable(pd-run pd-run.cpp)
target_link_libraries(pd-run PRIVATE PDRun)
