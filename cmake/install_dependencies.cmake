# Run by `cmake --install`: copies into DESTINATION the libraries OPENED, and those that they and
# LINKED need, unless they are the system's or the compiler's.
if(POLICY CMP0207)
  cmake_policy(SET CMP0207 NEW) # paths are normalized
endif()
set(CMAKE_GET_RUNTIME_DEPENDENCIES_COMMAND ${CMAKE_OBJDUMP})
file(GET_RUNTIME_DEPENDENCIES LIBRARIES ${LINKED} ${OPENED}
  RESOLVED_DEPENDENCIES_VAR needed
  UNRESOLVED_DEPENDENCIES_VAR left_to_the_system
  PRE_EXCLUDE_REGEXES "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so" "^ld-linux")
list(APPEND needed ${OPENED})
list(FILTER needed EXCLUDE REGEX "^(/usr)?/lib")

foreach(library IN LISTS needed)
  # A wheel cannot hold a link, so the file itself takes the name that is asked for.
  get_filename_component(name ${library} NAME)
  file(REAL_PATH ${library} file)
  file(INSTALL ${file} DESTINATION ${CMAKE_INSTALL_PREFIX}/${DESTINATION} RENAME ${name}
       TYPE FILE)
endforeach()
