pdev_compiler_library(PDImportTensorFlow
  Dialects.cpp
  Evaluator.cpp
  FlattenGraphs.cpp
  FunctionImporter.cpp
  ImportPass.cpp
  OpImporter.cpp
  Ops/Communication.cpp
  Ops/ControlFlow.cpp
  Ops/Devices.cpp
  Ops/Handles.cpp
  Ops/Lists.cpp
  Ops/Elementwise.cpp
  Ops/Indexing.cpp
  Ops/Layers.cpp
  Ops/Reductions.cpp
  Ops/Shapes.cpp
  Ops/Variables.cpp
  Parsers.cpp
  ReadSavedModel.cpp
  Registry.cpp
  Scalar.cpp
  TensorBuilder.cpp
  LINK PDDialect)
target_include_directories(PDImportTensorFlow PRIVATE .)
