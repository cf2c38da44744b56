tilewright_add_test(pooling tilewright_ops)

# Lavapipe's subgroups have a lane for each 32 bits.
foreach(bits 128 512)
  add_test(NAME pooling_vectors_of_${bits} COMMAND test_pooling --gtest_filter=*AnySubgroup*)
  set_tests_properties(pooling_vectors_of_${bits}
    PROPERTIES ENVIRONMENT LP_NATIVE_VECTOR_WIDTH=${bits})
endforeach()
