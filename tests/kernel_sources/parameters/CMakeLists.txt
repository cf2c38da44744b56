tilewright_add_test(parameters tilewright_ops)
target_compile_options(test_parameters PRIVATE -O2)  # it interprets every plan's macros
set_property(SOURCE parameters_test.cpp
  PROPERTY COMPILE_DEFINITIONS TILEWRIGHT_SOURCE_DIR="${tilewright_SOURCE_DIR}")
