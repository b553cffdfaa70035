pdev_compiler_tool(pd-opt Driver.cpp Help.cpp Messages.cpp pd-opt.cpp)
