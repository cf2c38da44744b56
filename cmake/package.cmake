# `cmake --install` and CPack: a package that works wherever it is moved.
include(CMakePackageConfigHelpers)

set(plugin_folder ${CMAKE_INSTALL_LIBDIR}/tilewright-plugins)
set(library_folder ${CMAKE_INSTALL_LIBDIR}/tilewright-libraries)
set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tilewright)

install(TARGETS tilewright EXPORT tilewright LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
tilewright_set_run_path(tilewright $ORIGIN/tilewright-libraries)

get_target_property(plugins tilewright_plugins MANUALLY_ADDED_DEPENDENCIES)
install(TARGETS ${plugins} DESTINATION ${plugin_folder})
tilewright_set_run_path("${plugins}" $ORIGIN/../tilewright-libraries)

if(TARGET tilewright_cli)
  install(TARGETS tilewright_cli)
  file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  tilewright_set_run_path(tilewright_cli
    $ORIGIN/${libraries} $ORIGIN/${libraries}/tilewright-libraries $ORIGIN/../lib)
endif()

# Dependencies from outside the system, such as conda-forge's, go along in a folder of their own.
find_library(TILEWRIGHT_VULKAN_LOADER libvulkan.so.1)
find_library(TILEWRIGHT_SHADERC libshaderc.so.1)
set(opened_libraries ${TILEWRIGHT_VULKAN_LOADER} ${TILEWRIGHT_SHADERC})
list(FILTER opened_libraries EXCLUDE REGEX "NOTFOUND$")
install(CODE "
  set(LINKED \"$<TARGET_FILE:tilewright>\")
  set(OPENED \"${opened_libraries}\")
  set(DESTINATION \"${library_folder}\")
  set(CMAKE_OBJDUMP \"${CMAKE_OBJDUMP}\")")
install(SCRIPT cmake/install_dependencies.cmake)

install(EXPORT tilewright FILE tilewright-config.cmake NAMESPACE tilewright::
        DESTINATION ${config_folder})
write_basic_package_version_file(tilewright-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/tilewright-config-version.cmake DESTINATION ${config_folder})

file(RELATIVE_PATH headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/tilewright.pc.in tilewright.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tilewright.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME tilewright-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_STRIP_FILES ON)
  include(CPack)
endif()
