pdev_compiler_library(PDCompiler
  Compile.cpp
  Pipelines.cpp
  Registration.cpp
  Signature.cpp
  LINK PDCodegen PDImportTensorFlow PDImportTosa PDTransforms)
