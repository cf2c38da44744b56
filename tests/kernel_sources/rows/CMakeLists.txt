tilewright_add_test(rows tilewright_ops)

# Lavapipe's subgroups have 8 lanes unless it is told otherwise.
foreach(lanes 4 16)
  math(EXPR bits "${lanes} * 32")
  add_test(NAME rows_subgroups_of_${lanes} COMMAND test_rows --gtest_filter=EachVariant.*/vulkan)
  set_tests_properties(rows_subgroups_of_${lanes} PROPERTIES
                       ENVIRONMENT LP_NATIVE_VECTOR_WIDTH=${bits})
endforeach()

add_test(NAME rows_waiting COMMAND test_rows --gtest_filter=Waiting.*/vulkan)
set_tests_properties(rows_waiting PROPERTIES ENVIRONMENT LP_NUM_THREADS=1)

add_test(NAME rows_wide COMMAND test_rows --gtest_filter=EachVariant.*/vulkan)
set_tests_properties(rows_wide PROPERTIES ENVIRONMENT TILEWRIGHT_WIDE_INDICES=1)
