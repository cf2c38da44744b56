// From kernel text to SPIR-V, through shaderc. None of this needs a device.
#pragma once

#include <tilewright/plugin.h>

#include <string_view>

namespace tilewright::vulkan {

inline constexpr std::string_view kTarget = "spirv";
/// For devices whose f16 conversions are missing or inexact: the prelude does them with integers.
inline constexpr std::string_view kBasicTarget = "spirv_basic";
inline constexpr uint64_t kTargetFeatures = TW_FEATURE_MATRIX_FETCH;
/// Drivers take many seconds over an unrolled step that NVRTC compiles in one.
inline constexpr uint64_t kMostUnrolledProducts = 512;

const char* prelude();
void describe_target(const char* name, TwTarget* target);
void compiler_version(const char** version);
void compile(const TwSource* source, TwBytesCallback receive, void* context);

}  // namespace tilewright::vulkan
