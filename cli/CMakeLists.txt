find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
file(GLOB_RECURSE embedded RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS
     conformance/*.txt *.html)
add_executable(tilewright_cli ${sources})
tilewright_configure(tilewright_cli)
tilewright_embed(tilewright_cli ${embedded})
target_link_libraries(tilewright_cli PRIVATE
  tilewright fmt::fmt CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(tilewright_cli PRIVATE TILEWRIGHT_VERSION="${PROJECT_VERSION}")
set_target_properties(tilewright_cli PROPERTIES OUTPUT_NAME tilewright)
