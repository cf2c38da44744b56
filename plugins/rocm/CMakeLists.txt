# No SDK is needed: hip.hpp declares what is used, and ROCm's libraries are opened when needed.
tilewright_add_plugin(rocm prelude.hip)

add_executable(tilewright_hiprtc compiler_process/main.cpp)
tilewright_configure(tilewright_hiprtc)
target_link_libraries(tilewright_hiprtc PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(tilewright_hiprtc PROPERTIES OUTPUT_NAME rocm-compiler
  RUNTIME_OUTPUT_DIRECTORY ${tilewright_BINARY_DIR}/lib/tilewright-plugins)
add_dependencies(tilewright_plugins tilewright_hiprtc)
