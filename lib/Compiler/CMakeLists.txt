# Apart, so that a fuzzer need not build the back ends.
pdev_compiler_library(PDFrontEnd
  ImportPipeline.cpp
  Source.cpp
  LINK PDImportShard PDImportStablehlo PDImportTensorFlow PDImportTosa PDTransforms)

pdev_compiler_library(PDCompiler
  BackEnds.cpp
  Compile.cpp
  Crashes.cpp
  DevicePasses.cpp
  Fingerprint.cpp
  LayerNames.cpp
  OpCounts.cpp
  PassRunner.cpp
  Pipelines.cpp
  Probes.cpp
  Registration.cpp
  Report.cpp
  ReportPage.cpp
  ReportStages.cpp
  ReportText.cpp
  RoundingNoise.cpp
  Seeds.cpp
  SharedTool.cpp
  Signature.cpp
  LINK PDCodegen PDFrontEnd)
