// The layout of the C structs that plugins and applications are compiled against.
#include <tilewright/plugin_variants.h>
#include <tilewright/vulkan_device.h>

#include <gtest/gtest.h>

#include <cstddef>
#include <map>
#include <string>

namespace tilewright {
namespace {

struct Layout {
  const char* name;
  size_t size;
  size_t end_of_field;
  size_t expected_end;
};

#define ENDS_AT(Struct, field, bytes)                                                         \
  Layout {                                                                                    \
    #Struct, sizeof(Struct), offsetof(Struct, field) + sizeof(decltype(Struct::field)), bytes \
  }

// Each struct's last field. When one grows, its row stays and the new last field gets one after it.
constexpr Layout kLayouts[] = {
    ENDS_AT(TwTarget, max_unrolled_products, 248),
    ENDS_AT(TwTarget, max_cluster_size, 256),
    ENDS_AT(TwDeviceInfo, memory_bytes, 672),
    ENDS_AT(TwDeviceInfo, binary_expansion, 680),
    ENDS_AT(TwStreamState, capture_id, 24),
    ENDS_AT(TwSource, text, 40),
    ENDS_AT(TwBinary, cluster_size, 48),
    ENDS_AT(TwTensorMap, steps, 152),
    ENDS_AT(TwLaunch, tensor_maps, 40),
    ENDS_AT(TwGraphNode, dependency_count, 32),
    ENDS_AT(TwPlugin, launch, 304),
    ENDS_AT(TwPlugin, destroy_graph, 368),
    ENDS_AT(TwTensorSpec, strides, 48),
    ENDS_AT(TwProblem, tensors, 32),
    ENDS_AT(TwVariantKernel, size, 40),
    ENDS_AT(TwVariantLaunch, values, 32),
    ENDS_AT(TwVariantPlan, launches, 40),
    ENDS_AT(TwVariant, plan, 72),
    ENDS_AT(TwVulkanDevice, lock_context, 80),
};

TEST(AbiLayout, StructsGrowOnlyAtTheirEnd) {
  for (const Layout& layout : kLayouts) {
    EXPECT_EQ(layout.end_of_field, layout.expected_end) << layout.name;
  }
}

// A later field would fit into such padding, and `struct_size` could not tell that it is there.
TEST(AbiLayout, NoStructEndsInPadding) {
  std::map<std::string, size_t> padding;
  for (const Layout& layout : kLayouts) padding[layout.name] = layout.size - layout.end_of_field;
  for (const auto& [name, bytes] : padding) EXPECT_EQ(bytes, 0) << name;
}

}  // namespace
}  // namespace tilewright
