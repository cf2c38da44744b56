# Headers only: the loader and the compiler are opened when they are needed.
find_package(VulkanHeaders 1.4.311 QUIET)
find_path(SHADERC_INCLUDE_DIR shaderc/shaderc.h)
find_path(SPIRV_INCLUDE_DIR spirv/unified1/spirv.hpp)
find_path(VMA_INCLUDE_DIR vk_mem_alloc.h PATH_SUFFIXES vma)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
if(NOT (VulkanHeaders_FOUND AND SHADERC_INCLUDE_DIR AND SPIRV_INCLUDE_DIR AND VMA_INCLUDE_DIR))
  message(STATUS "Leaving out the Vulkan backend: it needs the headers of Vulkan 1.4.311, SPIR-V, "
                 "shaderc and Vulkan Memory Allocator")
  return()
endif()

tilewright_add_plugin(vulkan prelude.glsl)
target_link_libraries(tilewright_vulkan PRIVATE Vulkan::Headers Threads::Threads)
target_include_directories(tilewright_vulkan SYSTEM PRIVATE
  ${SHADERC_INCLUDE_DIR} ${SPIRV_INCLUDE_DIR} ${VMA_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
target_compile_definitions(tilewright_vulkan PRIVATE VK_NO_PROTOTYPES
  VMA_STATIC_VULKAN_FUNCTIONS=0 VMA_DYNAMIC_VULKAN_FUNCTIONS=1 VMA_STATS_STRING_ENABLED=0)
