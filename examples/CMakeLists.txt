# Each source here is one program, example_NAME, that uses only the public API.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(example_${name} ${source})
  tilewright_configure(example_${name})
  target_link_libraries(example_${name} PRIVATE tilewright)
endforeach()

add_subdirectory(cuda_graph)
add_subdirectory(onnxruntime)
add_subdirectory(resnet)

# The tests build it against the installed package. It is named here for the linters and scripts/soak.
add_subdirectory(host_plugin EXCLUDE_FROM_ALL)
