# The shared library: all the layers, with only the public API exported.
set(layers graph ops tuner cache kernels core)
list(TRANSFORM layers PREPEND tilewright_)
set(exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)

add_library(tilewright SHARED)
add_library(tilewright::tilewright ALIAS tilewright)
target_sources(tilewright PRIVATE ${exports})
target_compile_features(tilewright PUBLIC cxx_std_20)
target_include_directories(tilewright PUBLIC
  $<BUILD_INTERFACE:${tilewright_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
list(JOIN layers "," whole_layers)
target_link_libraries(tilewright PRIVATE
  "$<LINK_LIBRARY:WHOLE_ARCHIVE,${whole_layers}>")
target_link_options(tilewright PRIVATE
  LINKER:--no-undefined LINKER:--version-script=${exports})
set_target_properties(tilewright PROPERTIES
  LINKER_LANGUAGE CXX
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
  LINK_DEPENDS ${exports})
# The layers also name each other plainly, which CMake has to be told is no conflict.
set_property(TARGET tilewright PROPERTY
  LINK_LIBRARY_OVERRIDE "WHOLE_ARCHIVE,${whole_layers}")
add_dependencies(tilewright tilewright_plugins)
