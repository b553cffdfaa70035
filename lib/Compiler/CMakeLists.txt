pdev_compiler_library(PDCompiler
  BackEnds.cpp
  Compile.cpp
  DevicePasses.cpp
  Pipelines.cpp
  Probes.cpp
  Registration.cpp
  Report.cpp
  ReportPage.cpp
  ReportText.cpp
  Signature.cpp
  LINK PDCodegen PDImportTensorFlow PDImportTosa PDTransforms)
