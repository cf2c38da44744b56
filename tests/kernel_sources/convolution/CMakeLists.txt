tilewright_add_test(convolution tilewright_ops)

# Lavapipe's subgroups have a lane for each 32 bits.
foreach(bits 128 512)
  add_test(NAME convolution_vectors_of_${bits} COMMAND test_convolution --gtest_filter=*AnySubgroup*)
  set_tests_properties(convolution_vectors_of_${bits}
    PROPERTIES ENVIRONMENT LP_NATIVE_VECTOR_WIDTH=${bits})
endforeach()
