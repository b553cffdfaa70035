pdev_compiler_library(PDImportCommon
  DynamicSizes.cpp
  Encoding.cpp
  Evaluator.cpp
  Fourier.cpp
  Frames.cpp
  Jacobi.cpp
  Matrices.cpp
  Number.cpp
  OpReader.cpp
  Philox.cpp
  SpecialFunctions.cpp
  TensorBuilder.cpp
  Windows.cpp
  # Last, since clang finds == ambiguous once it has seen the definition.
  Scalar.cpp
  LINK PDDialect)
target_include_directories(PDImportCommon PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/lib/Import>)
