pdev_compiler_library(PDImportTensorFlow
  Dialects.cpp
  Evaluator.cpp
  ImportPass.cpp
  OpImporter.cpp
  Ops/Communication.cpp
  Ops/Elementwise.cpp
  Ops/Indexing.cpp
  Ops/Layers.cpp
  Ops/Reductions.cpp
  Ops/Shapes.cpp
  Ops/Variables.cpp
  Registry.cpp
  Scalar.cpp
  TensorBuilder.cpp
  LINK PDDialect)
target_include_directories(PDImportTensorFlow PRIVATE .)
