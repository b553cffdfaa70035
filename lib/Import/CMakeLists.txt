add_subdirectory(TensorFlow)
add_subdirectory(Tosa)
