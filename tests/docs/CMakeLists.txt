# Compiles the C++ samples of the README and the manual. Their Python is run by tests/python.
file(GLOB pages CONFIGURE_DEPENDS ${tilewright_SOURCE_DIR}/README.md ${tilewright_SOURCE_DIR}/docs/*.md)
if(NOT TARGET tilewright_vulkan)
  list(FILTER pages EXCLUDE REGEX "/vulkan\\.md$")
endif()

set(script ${CMAKE_CURRENT_SOURCE_DIR}/extract_samples.cmake)
add_custom_command(OUTPUT samples.inc
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=samples.inc "-DPAGES=${pages}" -P ${script}
  DEPENDS ${pages} ${script} VERBATIM)

add_custom_target(doc_samples_text ALL DEPENDS samples.inc)

add_library(doc_samples OBJECT EXCLUDE_FROM_ALL samples.cpp)
add_dependencies(doc_samples doc_samples_text)
tilewright_configure(doc_samples)
target_include_directories(doc_samples SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR} ${TILEWRIGHT_DLPACK_INCLUDE})
add_test(NAME doc_samples COMMAND ${CMAKE_COMMAND} --build ${tilewright_BINARY_DIR} --target doc_samples)

# The program of own-kernels.md is run too, exactly as it stands there.
set(page ${tilewright_SOURCE_DIR}/docs/own-kernels.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
file(READ ${page} text)
string(REGEX MATCH "```cpp\n([^`]*)```" block "${text}")
file(CONFIGURE OUTPUT own_kernel.cpp CONTENT "${CMAKE_MATCH_1}" @ONLY)
add_executable(doc_own_kernel ${CMAKE_CURRENT_BINARY_DIR}/own_kernel.cpp)
tilewright_configure(doc_own_kernel)
target_link_libraries(doc_own_kernel PRIVATE tilewright)
add_test(NAME doc_own_kernel COMMAND doc_own_kernel)
set_tests_properties(doc_own_kernel PROPERTIES PASS_REGULAR_EXPRESSION "y.0, 0. = 2\n"
  ENVIRONMENT TILEWRIGHT_CACHE=${CMAKE_CURRENT_BINARY_DIR}/own_kernel.sqlite)

if(TARGET example_cuda_graph)
  add_test(NAME example_cuda_graph COMMAND example_cuda_graph)
  set_tests_properties(example_cuda_graph PROPERTIES
    SKIP_REGULAR_EXPRESSION "libcuda.so.1: cannot open;CUDA_ERROR_NO_DEVICE"
    ENVIRONMENT TILEWRIGHT_CACHE=${CMAKE_CURRENT_BINARY_DIR}/cuda_graph.sqlite)
endif()
