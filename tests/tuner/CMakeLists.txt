tilewright_add_test(tuner tilewright_graph)
tilewright_embed(test_tuner doubling.kernel)

add_test(NAME example_stencil COMMAND example_stencil)
set_tests_properties(example_stencil PROPERTIES PASS_REGULAR_EXPRESSION "corner: -2\n"
  ENVIRONMENT TILEWRIGHT_CACHE=${CMAKE_CURRENT_BINARY_DIR}/stencil.sqlite)
