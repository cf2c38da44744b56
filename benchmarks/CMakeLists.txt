add_executable(benchmark_runtime runtime.cpp)
tilewright_configure(benchmark_runtime)
target_link_libraries(benchmark_runtime PRIVATE tilewright fmt::fmt ${CMAKE_DL_LIBS})
