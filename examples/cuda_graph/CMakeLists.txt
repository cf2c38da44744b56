find_library(TILEWRIGHT_CUDA_DRIVER cuda HINTS ${TILEWRIGHT_CUDA_INCLUDE}/..
             PATH_SUFFIXES lib/stubs lib64/stubs)
if(NOT TILEWRIGHT_CUDA_INCLUDE OR NOT TILEWRIGHT_CUDA_DRIVER)
  return()
endif()

add_executable(example_cuda_graph main.cpp)
tilewright_configure(example_cuda_graph)
target_include_directories(example_cuda_graph SYSTEM PRIVATE
  ${TILEWRIGHT_CUDA_INCLUDE} ${TILEWRIGHT_DLPACK_INCLUDE})
target_link_libraries(example_cuda_graph PRIVATE tilewright ${TILEWRIGHT_CUDA_DRIVER})
