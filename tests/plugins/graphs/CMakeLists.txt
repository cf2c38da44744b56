tilewright_add_test(launch_graph tilewright_ops ${CMAKE_DL_LIBS})
