tilewright_add_test(core tilewright_core)
target_include_directories(test_core SYSTEM PRIVATE ${TILEWRIGHT_DLPACK_INCLUDE})
