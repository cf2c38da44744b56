if(NOT TARGET tilewright_vulkan)
  message(STATUS "Leaving out the backends' tests: they need the Vulkan backend")
  return()
endif()

find_package(VulkanHeaders REQUIRED)
tilewright_add_test(plugins tilewright_kernels Vulkan::Headers ${CMAKE_DL_LIBS})
file(GLOB_RECURSE vulkan_tests CONFIGURE_DEPENDS vulkan/*.cpp)
file(GLOB evaluator CONFIGURE_DEPENDS ${tilewright_SOURCE_DIR}/plugins/vulkan/evaluator/*.cpp)
target_sources(test_plugins PRIVATE
  ${vulkan_tests} ${tilewright_SOURCE_DIR}/plugins/vulkan/pipelines/pipeline_store.cpp
  ${tilewright_SOURCE_DIR}/plugins/vulkan/spirv/instructions.cpp ${evaluator})
target_include_directories(test_plugins SYSTEM PRIVATE ${SPIRV_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})

# Lavapipe reads its subgroup size when it starts, so each size needs a process of its own.
foreach(lanes 4 16)
  math(EXPR bits "32 * ${lanes}")
  add_test(NAME plugins_${lanes}_lanes
           COMMAND test_plugins --gtest_filter=Threads*/vulkan:Matrix*/vulkan)
  set_tests_properties(plugins_${lanes}_lanes PROPERTIES ENVIRONMENT LP_NATIVE_VECTOR_WIDTH=${bits})
endforeach()

add_test(NAME plugins_unrolled COMMAND test_plugins --gtest_filter=*/vulkan)
set_tests_properties(plugins_unrolled PROPERTIES ENVIRONMENT TILEWRIGHT_VULKAN_UNROLL=1)

# An application opens the loader itself, and conda-forge's does not find its own lavapipe.
find_file(LAVAPIPE_MANIFEST lvp_icd.${CMAKE_SYSTEM_PROCESSOR}.json
  PATHS ${CMAKE_PREFIX_PATH} ENV CMAKE_PREFIX_PATH PATH_SUFFIXES share/vulkan/icd.d)
if(LAVAPIPE_MANIFEST)
  add_test(NAME plugins_adopted COMMAND test_plugins --gtest_filter=Vulkan.*/vulkan)
  set_tests_properties(plugins_adopted PROPERTIES ENVIRONMENT VK_DRIVER_FILES=${LAVAPIPE_MANIFEST}
                       FAIL_REGULAR_EXPRESSION SKIPPED)
endif()
