find_package(SQLite3 3.35 REQUIRED)
find_path(TILEWRIGHT_XXHASH_INCLUDE xxhash.h REQUIRED)

tilewright_add_layer(cache tilewright_core ${SQLite3_LIBRARIES})
target_include_directories(tilewright_cache SYSTEM
  PUBLIC ${SQLite3_INCLUDE_DIRS} PRIVATE ${TILEWRIGHT_XXHASH_INCLUDE})
