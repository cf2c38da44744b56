# Each is kept apart from the real plugins, in a folder of its name: only the tests that ask load it.
foreach(name faulty_plugin added_variants)
  add_library(${name} MODULE ${name}.cpp)
  tilewright_configure(${name})
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(${name} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${name})
endforeach()
