# Headers only: ONNX Runtime hands its API to the provider when it loads it.
find_path(TILEWRIGHT_ONNXRUNTIME_INCLUDE onnxruntime_ep_c_api.h
          PATH_SUFFIXES onnxruntime onnxruntime/core/session)
if(TILEWRIGHT_ONNXRUNTIME_INCLUDE)
  file(STRINGS ${TILEWRIGHT_ONNXRUNTIME_INCLUDE}/onnxruntime_c_api.h api_version
       REGEX "^#define ORT_API_VERSION")
  string(REGEX MATCH "[0-9]+" api_version "${api_version}")
endif()
if(NOT api_version GREATER_EQUAL 24)
  message(STATUS "Leaving out the ONNX Runtime provider: it needs the headers of 1.24 or later")
  return()
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_library(tilewright_onnxruntime MODULE ${sources})
tilewright_configure(tilewright_onnxruntime)
target_include_directories(tilewright_onnxruntime SYSTEM PRIVATE ${TILEWRIGHT_ONNXRUNTIME_INCLUDE})
target_compile_definitions(tilewright_onnxruntime PRIVATE ORT_API_MANUAL_INIT)
set_property(SOURCE provider/factory.cpp
  PROPERTY COMPILE_DEFINITIONS TILEWRIGHT_VERSION="${PROJECT_VERSION}")
target_link_libraries(tilewright_onnxruntime PRIVATE tilewright)
# Tilewright's devices and threads belong to the process, so unregistering must not unload it.
target_link_options(tilewright_onnxruntime PRIVATE
  LINKER:--no-undefined LINKER:-z,nodelete LINKER:--version-script=${exports})
set_property(TARGET tilewright_onnxruntime PROPERTY LINK_DEPENDS ${exports})
tilewright_install(tilewright_onnxruntime DESTINATION ${CMAKE_INSTALL_LIBDIR} RUN_PATH $ORIGIN)
