find_library(TILEWRIGHT_ONNXRUNTIME onnxruntime)
if(NOT TARGET tilewright_onnxruntime OR NOT TILEWRIGHT_ONNXRUNTIME)
  return()
endif()

# The application links ONNX Runtime, and nothing of Tilewright.
add_executable(example_onnxruntime main.cpp)
tilewright_configure(example_onnxruntime)
target_include_directories(example_onnxruntime SYSTEM PRIVATE ${TILEWRIGHT_ONNXRUNTIME_INCLUDE})
target_link_libraries(example_onnxruntime PRIVATE ${TILEWRIGHT_ONNXRUNTIME})
add_dependencies(example_onnxruntime tilewright_onnxruntime)
# Not in bin/, from where a bundle would take ONNX Runtime along.
set_property(TARGET example_onnxruntime
  PROPERTY RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
