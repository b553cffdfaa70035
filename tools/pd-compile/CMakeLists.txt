pdev_compiler_tool(pd-compile Messages.cpp Options.cpp Progress.cpp pd-compile.cpp)
