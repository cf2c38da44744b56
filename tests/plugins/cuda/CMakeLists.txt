# For tests/cli/test_vendors.py, which puts this folder on the library path.
add_library(cuda_stand_in SHARED stand_in.cpp)
tilewright_configure(cuda_stand_in)
set_target_properties(cuda_stand_in PROPERTIES OUTPUT_NAME cuda SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
