pdev_compiler_library(PDImportShard ImportPass.cpp LINK PDDialect)
