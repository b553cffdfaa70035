add_subdirectory(Common)
add_subdirectory(Shard)
add_subdirectory(TensorFlow)
add_subdirectory(Tosa)
