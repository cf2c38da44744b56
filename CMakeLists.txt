cmake_minimum_required(VERSION 3.25)
project(tilewright VERSION 0.1.0 LANGUAGES CXX)

option(TILEWRIGHT_BUILD_TESTS "Build the test programs" ${PROJECT_IS_TOP_LEVEL})
option(TILEWRIGHT_WERROR "Treat warnings as errors" OFF)
set(TILEWRIGHT_SANITIZE "" CACHE STRING "Sanitizers to build with: thread, or address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

if(TILEWRIGHT_SANITIZE)
  add_compile_options(-fsanitize=${TILEWRIGHT_SANITIZE} -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=${TILEWRIGHT_SANITIZE})
endif()

include(cmake/helpers.cmake)
find_package(fmt REQUIRED)
find_package(Threads REQUIRED)

add_custom_target(tilewright_plugins)
add_subdirectory(plugins/cuda)
add_subdirectory(plugins/vulkan)

add_subdirectory(core)

add_subdirectory(cache)

add_subdirectory(tuner)

add_subdirectory(kernel_sources)

add_subdirectory(ops)

add_subdirectory(cli)
add_subdirectory(examples)
add_subdirectory(benchmarks)

add_subdirectory(python)

if(TILEWRIGHT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
