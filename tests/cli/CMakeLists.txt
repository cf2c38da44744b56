# Kept apart from the real plugins: only the tests that ask for it load it.
add_library(faulty_plugin MODULE faulty_plugin.cpp)
tilewright_configure(faulty_plugin)
target_link_libraries(faulty_plugin PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(faulty_plugin PROPERTIES PREFIX "" OUTPUT_NAME faulty
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/plugins)
