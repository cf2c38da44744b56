find_package(GTest CONFIG QUIET)
if(NOT TARGET GTest::gmock)
  message(STATUS "Leaving out the tests: they need GoogleTest and GoogleMock")
  return()
endif()

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(tilewright_test_support STATIC ${support_sources})
tilewright_configure(tilewright_test_support)
target_link_libraries(tilewright_test_support PUBLIC tilewright_tuner GTest::gtest GTest::gmock)

# conda-forge's Vulkan loader does not look for layers in its own prefix.
find_path(VULKAN_LAYER_DIR VkLayer_khronos_validation.json
  PATHS ${CMAKE_PREFIX_PATH} ENV CMAKE_PREFIX_PATH PATH_SUFFIXES share/vulkan/explicit_layer.d)
set_property(SOURCE support/main.cpp
  PROPERTY COMPILE_DEFINITIONS TILEWRIGHT_VULKAN_LAYERS="${VULKAN_LAYER_DIR}")

# The program test_NAME, from every source in the current folder, linked with the given layers.
function(tilewright_add_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(test_${name} ${sources})
  tilewright_configure(test_${name})
  # Optimising GoogleTest's macros takes a third of a test's compile time, and gains nothing.
  target_compile_options(test_${name} PRIVATE -O0)
  target_link_libraries(test_${name} PRIVATE tilewright_test_support ${ARGN})
  add_dependencies(test_${name} tilewright_plugins)
  add_test(NAME ${name} COMMAND test_${name})
endfunction()

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt kernel_sources/*/CMakeLists.txt
                                    ops/*/CMakeLists.txt plugins/*/CMakeLists.txt)
foreach(folder IN LISTS folders)
  cmake_path(GET folder PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
