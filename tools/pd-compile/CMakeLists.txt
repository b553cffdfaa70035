pdev_compiler_tool(pd-compile Messages.cpp pd-compile.cpp)
