find_package(Python 3.10 COMPONENTS Interpreter Development.Module)
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(nanobind 2 CONFIG QUIET)
endif()
if(NOT nanobind_FOUND)
  if(SKBUILD)
    message(FATAL_ERROR "A wheel needs Python's headers and nanobind 2")
  endif()
  message(STATUS "Leaving out the Python module: it needs Python's headers and nanobind 2")
  return()
endif()

if(SKBUILD)
  # Debian's pyconfig.h includes a header from /usr/include, where conda-forge's g++ does not look.
  add_compile_options(-idirafter${Python_INCLUDE_DIRS}/..)
endif()

set(package ${tilewright_BINARY_DIR}/python/tilewright)
file(GLOB native_sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(tilewright_native NB_STATIC NB_SUPPRESS_WARNINGS ${native_sources})
tilewright_configure(tilewright_native)
set_source_files_properties(native/tuning.cpp PROPERTIES
  COMPILE_DEFINITIONS TILEWRIGHT_VERSION="${PROJECT_VERSION}")
target_link_libraries(tilewright_native PRIVATE tilewright)
target_include_directories(tilewright_native SYSTEM PRIVATE ${TILEWRIGHT_DLPACK_INCLUDE})
# A wheel keeps the library inside the package; an installation, beside python/.
if(SKBUILD)
  set(destination .)
  set(run_path $ORIGIN/${CMAKE_INSTALL_LIBDIR})
else()
  set(destination python/tilewright)
  set(run_path $ORIGIN/../../${CMAKE_INSTALL_LIBDIR} $ORIGIN/../../lib)
endif()
set_target_properties(tilewright_native PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})

file(GLOB_RECURSE sources CONFIGURE_DEPENDS tilewright/*.py tilewright/*.pyi tilewright/py.typed)
add_custom_command(OUTPUT ${package}/_classes.pyi
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${CMAKE_CURRENT_SOURCE_DIR}/tilewright ${package}
  COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${package}/..
          --modify LD_LIBRARY_PATH=path_list_prepend:$<TARGET_FILE_DIR:tilewright>
          ${Python_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/tools/write_stubs.py ${package}/_classes.pyi
  DEPENDS ${sources} tools/write_stubs.py tilewright_native tilewright VERBATIM)
add_custom_target(tilewright_python ALL DEPENDS ${package}/_classes.pyi)

tilewright_install(tilewright_native DESTINATION ${destination} RUN_PATH ${run_path})
install(DIRECTORY tilewright/ DESTINATION ${destination} PATTERN __pycache__ EXCLUDE)
install(FILES ${package}/_classes.pyi DESTINATION ${destination})
