add_library(hip_stand_in SHARED stand_in/hip.cpp)
tilewright_configure(hip_stand_in)

tilewright_add_test(rocm tilewright_ops hip_stand_in)
target_compile_definitions(test_rocm PRIVATE
  TILEWRIGHT_CONFORMANCE_FOLDER="${tilewright_SOURCE_DIR}/cli/conformance")
