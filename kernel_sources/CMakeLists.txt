tilewright_add_layer(kernels tilewright_core)
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.kernel *.cu)
tilewright_embed(tilewright_kernels ${files})
