tilewright_add_test(parameters tilewright_ops)
set_property(SOURCE parameters_test.cpp
  PROPERTY COMPILE_DEFINITIONS TILEWRIGHT_SOURCE_DIR="${tilewright_SOURCE_DIR}")
