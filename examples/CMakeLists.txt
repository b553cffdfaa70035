# The folders here are projects of their own, which the tests build against an
# installation. These targets only give the linter their flags.
add_library(PDExamples OBJECT EXCLUDE_FROM_ALL embedding/accumulate.cpp embedding/matmul.c)
add_library(PDExamplePass OBJECT EXCLUDE_FROM_ALL opt-tool/my-opt.cpp plugin/RoundProducts.cpp)
target_link_libraries(PDExamplePass PRIVATE PDUpstream)
