pdev_compiler_tool(pd-opt Help.cpp pd-opt.cpp)
