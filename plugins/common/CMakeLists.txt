file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(tilewright_plugin_common STATIC ${sources})
tilewright_configure(tilewright_plugin_common)
target_link_libraries(tilewright_plugin_common PUBLIC fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})

add_executable(tilewright_compiler_process compiler_process/main.cpp)
tilewright_configure(tilewright_compiler_process)
target_link_libraries(tilewright_compiler_process PRIVATE tilewright_plugin_common)
set_target_properties(tilewright_compiler_process PROPERTIES OUTPUT_NAME kernel-compiler
  RUNTIME_OUTPUT_DIRECTORY ${tilewright_BINARY_DIR}/lib/tilewright-plugins)
add_dependencies(tilewright_plugins tilewright_compiler_process)
