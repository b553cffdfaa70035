pdev_compiler_tool(pd-opt pd-opt.cpp)
