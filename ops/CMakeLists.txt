set(layers tilewright_tuner tilewright_cache tilewright_kernels tilewright_core)
tilewright_add_layer(ops ${layers})
find_package(nlohmann_json REQUIRED)
find_package(Iconv REQUIRED)
target_link_libraries(tilewright_ops PRIVATE nlohmann_json::nlohmann_json Iconv::Iconv)

add_library(tilewright SHARED)
add_library(tilewright::tilewright ALIAS tilewright)
target_sources(tilewright PRIVATE exports.map)
target_compile_features(tilewright PUBLIC cxx_std_20)
target_include_directories(tilewright PUBLIC
  $<BUILD_INTERFACE:${tilewright_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
list(JOIN layers "," whole_layers)
target_link_libraries(tilewright PRIVATE
  "$<LINK_LIBRARY:WHOLE_ARCHIVE,tilewright_ops,${whole_layers}>")
target_link_options(tilewright PRIVATE
  LINKER:--no-undefined LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(tilewright PROPERTIES
  LINKER_LANGUAGE CXX
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# The layers also name each other plainly, which CMake has to be told is no conflict.
set_property(TARGET tilewright PROPERTY
  LINK_LIBRARY_OVERRIDE "WHOLE_ARCHIVE,tilewright_ops,${whole_layers}")
add_dependencies(tilewright tilewright_plugins)
