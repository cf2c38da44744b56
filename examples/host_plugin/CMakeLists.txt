# A project of its own: it needs only the installed package's plugin headers.
cmake_minimum_required(VERSION 3.25)
project(tilewright_host_plugin LANGUAGES CXX)

if(NOT TARGET tilewright::tilewright)
  find_package(tilewright REQUIRED)
endif()

file(READ prelude.h prelude)
file(CONFIGURE OUTPUT prelude.inc CONTENT "R\"prelude(@prelude@)prelude\"" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS prelude.h)

add_library(cpu MODULE compiler.cpp plugin.cpp variant.cpp workgroup.cpp)
target_compile_features(cpu PRIVATE cxx_std_20)
target_include_directories(cpu PRIVATE ${CMAKE_CURRENT_BINARY_DIR}
  $<TARGET_PROPERTY:tilewright::tilewright,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(cpu PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(cpu PROPERTIES PREFIX "" CXX_VISIBILITY_PRESET hidden
  CXX_SCAN_FOR_MODULES OFF LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
