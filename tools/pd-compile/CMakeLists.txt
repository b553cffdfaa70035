pdev_compiler_tool(pd-compile Messages.cpp Progress.cpp pd-compile.cpp)
