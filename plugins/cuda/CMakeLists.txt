# Headers only: the driver and the compiler are opened when they are needed.
find_path(TILEWRIGHT_CUDA_INCLUDE cuda.h HINTS $ENV{CUDA_HOME} ${CMAKE_PREFIX_PATH} ENV CMAKE_PREFIX_PATH
          PATHS /usr/local/cuda PATH_SUFFIXES targets/x86_64-linux/include include)
if(NOT TILEWRIGHT_CUDA_INCLUDE)
  message(STATUS "Leaving out the CUDA backend: cuda.h was not found")
  return()
endif()

tilewright_add_plugin(cuda prelude.cu)
target_include_directories(tilewright_cuda SYSTEM PRIVATE ${TILEWRIGHT_CUDA_INCLUDE})
