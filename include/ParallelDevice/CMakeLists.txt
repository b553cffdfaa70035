add_subdirectory(Dialect)
add_subdirectory(Import/TensorFlow)
add_subdirectory(Transforms)
add_subdirectory(Codegen)
