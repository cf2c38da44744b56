# Headers only: the driver and the compiler are opened when they are needed.
find_path(TILEWRIGHT_CUDA_INCLUDE nvrtc.h HINTS $ENV{CUDA_HOME} ${CMAKE_PREFIX_PATH} ENV CMAKE_PREFIX_PATH
          PATHS /usr/local/cuda PATH_SUFFIXES targets/x86_64-linux/include include)
if(NOT TILEWRIGHT_CUDA_INCLUDE)
  message(STATUS "Leaving out the CUDA backend: cuda.h and nvrtc.h were not found")
  return()
endif()

tilewright_add_plugin(cuda prelude.cu)
target_include_directories(tilewright_cuda SYSTEM PRIVATE ${TILEWRIGHT_CUDA_INCLUDE})

add_executable(tilewright_nvrtc compiler_process/main.cpp nvrtc.cpp)
tilewright_configure(tilewright_nvrtc)
target_include_directories(tilewright_nvrtc SYSTEM PRIVATE ${TILEWRIGHT_CUDA_INCLUDE})
target_link_libraries(tilewright_nvrtc PRIVATE fmt::fmt ${CMAKE_DL_LIBS})
set_target_properties(tilewright_nvrtc PROPERTIES OUTPUT_NAME cuda-compiler
  RUNTIME_OUTPUT_DIRECTORY ${tilewright_BINARY_DIR}/lib/tilewright-plugins)
add_dependencies(tilewright_plugins tilewright_nvrtc)
