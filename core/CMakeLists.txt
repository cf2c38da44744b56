find_path(TILEWRIGHT_BOOST_INCLUDE boost/dll/shared_library.hpp REQUIRED)
find_path(TILEWRIGHT_DLPACK_INCLUDE dlpack/dlpack.h REQUIRED)
find_path(TILEWRIGHT_XXHASH_INCLUDE xxhash.h REQUIRED)

tilewright_add_layer(core fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(tilewright_core SYSTEM PRIVATE
  ${TILEWRIGHT_BOOST_INCLUDE} ${TILEWRIGHT_DLPACK_INCLUDE} ${TILEWRIGHT_XXHASH_INCLUDE})
target_compile_definitions(tilewright_core PRIVATE BOOST_DLL_USE_STD_FS)
