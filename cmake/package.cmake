# `cmake --install` and CPack: a package that works wherever it is moved.
include(CMakePackageConfigHelpers)

set(plugin_folder ${CMAKE_INSTALL_LIBDIR}/tilewright-plugins)
set(library_folder ${CMAKE_INSTALL_LIBDIR}/tilewright-libraries)
set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tilewright)

tilewright_install(tilewright EXPORT tilewright DESTINATION ${CMAKE_INSTALL_LIBDIR}
                   RUN_PATH $ORIGIN/tilewright-libraries)
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

get_target_property(plugins tilewright_plugins MANUALLY_ADDED_DEPENDENCIES)
foreach(plugin IN LISTS plugins)
  tilewright_install(${plugin} DESTINATION ${plugin_folder} RUN_PATH $ORIGIN/../tilewright-libraries)
endforeach()

if(TARGET tilewright_cli)
  file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  tilewright_install(tilewright_cli DESTINATION ${CMAKE_INSTALL_BINDIR}
    RUN_PATH $ORIGIN/${libraries} $ORIGIN/${libraries}/tilewright-libraries $ORIGIN/../lib)
endif()

# Dependencies from outside the system, such as conda-forge's, go along in a folder of their own.
function(tilewright_install_dependencies destination linked)
  set(opened ${ARGN})
  list(FILTER opened EXCLUDE REGEX "NOTFOUND$")
  install(CODE "
    set(LINKED \"${linked}\")
    set(OPENED \"${opened}\")
    set(DESTINATION \"${destination}\")
    set(CMAKE_OBJDUMP \"${CMAKE_OBJDUMP}\")")
  install(SCRIPT cmake/install_dependencies.cmake)
endfunction()

find_library(TILEWRIGHT_VULKAN_LOADER libvulkan.so.1)
find_library(TILEWRIGHT_SHADERC libshaderc.so.1)
tilewright_install_dependencies(${library_folder} $<TARGET_FILE:tilewright>
                                ${TILEWRIGHT_VULKAN_LOADER} ${TILEWRIGHT_SHADERC})

# Off the run path, where a GPU's driver would find its libdrm and libxcb before the system's.
find_library(TILEWRIGHT_LAVAPIPE libvulkan_lvp.so)
if(TILEWRIGHT_INSTALL_LAVAPIPE AND TILEWRIGHT_LAVAPIPE AND TARGET tilewright_vulkan)
  tilewright_install_dependencies(${library_folder}/lavapipe "" ${TILEWRIGHT_LAVAPIPE})
endif()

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
