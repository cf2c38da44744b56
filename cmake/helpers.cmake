# The settings that all of the project's own targets share.
function(tilewright_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers
                                           $<$<BOOL:${TILEWRIGHT_WERROR}>:-Werror>)
  target_include_directories(${target} PRIVATE ${tilewright_SOURCE_DIR}
                                               ${tilewright_SOURCE_DIR}/include)
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF
    CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endfunction()

add_library(tilewright_older_libstdcxx OBJECT ${CMAKE_CURRENT_LIST_DIR}/older_libstdcxx.cpp)
tilewright_configure(tilewright_older_libstdcxx)

# tilewright_install(TARGET [EXPORT NAME] DESTINATION FOLDER RUN_PATH FOLDER...)
# Installs a binary that needs nothing of the build's environment.
function(tilewright_install target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" DESTINATION RUN_PATH)
  list(REMOVE_DUPLICATES arg_RUN_PATH)
  target_sources(${target} PRIVATE $<TARGET_OBJECTS:tilewright_older_libstdcxx>)
  # If CMake were to change the run path, it would pad the build's with empty entries, and to the
  # loader those mean the working directory. So the installed copy is cut short here instead.
  set_target_properties(${target} PROPERTIES INSTALL_RPATH "${arg_RUN_PATH}"
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS ${target} ${arg_UNPARSED_ARGUMENTS} DESTINATION ${arg_DESTINATION})
  list(JOIN arg_RUN_PATH : run_path)
  install(CODE "
    cmake_path(APPEND CMAKE_INSTALL_PREFIX [[${arg_DESTINATION}]] $<TARGET_FILE_NAME:${target}>
               OUTPUT_VARIABLE file)
    file(RPATH_SET FILE \"\$ENV{DESTDIR}\${file}\" NEW_RPATH [[${run_path}]])")
endfunction()

# A layer of the library, from every source under the current folder.
function(tilewright_add_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(tilewright_${name} STATIC ${sources})
  tilewright_configure(tilewright_${name})
  target_link_libraries(tilewright_${name} PUBLIC ${ARGN})
endfunction()

# Lets `target` include "embedded_files.hpp", whose kEmbeddedFiles are those of the current folder
# that the other arguments name.
function(tilewright_embed target)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/embedded_files.hpp)
  set(script ${tilewright_SOURCE_DIR}/cmake/embed_files.cmake)
  add_custom_command(OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=${output} -DROOT=${CMAKE_CURRENT_SOURCE_DIR}
            "-DFILES=${ARGN}" -P ${script}
    DEPENDS ${ARGN} ${script} VERBATIM)
  target_sources(${target} PRIVATE ${output})
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

# A backend, from every source under the current folder, with the file PRELUDE embedded.
function(tilewright_add_plugin name prelude)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(tilewright_${name} MODULE ${sources})
  tilewright_configure(tilewright_${name})
  tilewright_embed(tilewright_${name} ${prelude})
  target_link_libraries(tilewright_${name} PRIVATE tilewright_plugin_common)
  target_link_options(tilewright_${name} PRIVATE LINKER:--exclude-libs,ALL)
  set_target_properties(tilewright_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name}
    LIBRARY_OUTPUT_DIRECTORY ${tilewright_BINARY_DIR}/lib/tilewright-plugins)
  add_dependencies(tilewright_plugins tilewright_${name})
endfunction()
