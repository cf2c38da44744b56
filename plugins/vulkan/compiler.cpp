#include "plugins/vulkan/compiler.hpp"

#include <tilewright/plugin.hpp>

#include <fmt/format.h>
#include <shaderc/shaderc.h>

#include <memory>

#include "embedded_files.hpp"
#include "plugins/common/shared_library.hpp"
#include "plugins/vulkan/spirv/divisions.hpp"
#include "plugins/vulkan/spirv/instructions.hpp"
#include "plugins/vulkan/spirv/references.hpp"

namespace tilewright::vulkan {
namespace {

using plugin::Failure;

/// One compiler and one set of options serve all threads.
struct Shaderc {
  plugin::SharedLibrary library{"shaderc, the Vulkan kernel compiler,",
                                {"libshaderc.so.1", "libshaderc_shared.so.1"}};
  VENDOR_FUNCTION(shaderc_compiler_initialize);
  VENDOR_FUNCTION(shaderc_compile_options_initialize);
  VENDOR_FUNCTION(shaderc_compile_options_set_target_env);
  VENDOR_FUNCTION(shaderc_compile_options_set_suppress_warnings);
  VENDOR_FUNCTION(shaderc_compile_into_spv);
  VENDOR_FUNCTION(shaderc_result_get_compilation_status);
  VENDOR_FUNCTION(shaderc_result_get_error_message);
  VENDOR_FUNCTION(shaderc_result_get_bytes);
  VENDOR_FUNCTION(shaderc_result_get_length);
  VENDOR_FUNCTION(shaderc_result_release);
  shaderc_compiler_t compiler = shaderc_compiler_initialize();
  shaderc_compile_options_t options = shaderc_compile_options_initialize();

  // There is no optimisation pass: drivers run their own, and shaderc's takes longer than theirs.
  Shaderc() {
    if (compiler == nullptr || options == nullptr) throw std::bad_alloc();
    shaderc_compile_options_set_target_env(options, shaderc_target_env_vulkan,
                                           shaderc_env_version_vulkan_1_2);
    shaderc_compile_options_set_suppress_warnings(options);
  }

  std::vector<uint32_t> compile(const std::string& text, const char* name) const {
    const std::unique_ptr<shaderc_compilation_result, decltype(shaderc_result_release)> result(
        shaderc_compile_into_spv(compiler, text.data(), text.size(), shaderc_compute_shader, name,
                                 "main", options),
        shaderc_result_release);
    if (result == nullptr) throw std::bad_alloc();
    if (shaderc_result_get_compilation_status(result.get()) != shaderc_compilation_status_success) {
      throw Failure(TW_COMPILE_FAILED, shaderc_result_get_error_message(result.get()));
    }
    std::vector<uint32_t> words(shaderc_result_get_length(result.get()) / sizeof(uint32_t));
    std::memcpy(words.data(), shaderc_result_get_bytes(result.get()),
                words.size() * sizeof(uint32_t));
    return words;
  }
};

const Shaderc& shaderc() {
  static const Shaderc instance;
  return instance;
}

void check_target(std::string_view name) {
  if (name == kTarget || name == kBasicTarget) return;
  throw Failure(TW_INVALID, fmt::format("Vulkan has no target '{}'; it has {} and {}", name,
                                        kTarget, kBasicTarget));
}

std::vector<uint32_t> compile_with(const TwSource& source, std::string_view switches) {
  const std::string text = fmt::format(
      "#version 460\n"
      "#extension GL_GOOGLE_cpp_style_line_directive : require\n"
      "#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require\n"
      "#define TW_NATIVE_F16 {:d}\n"
      "{}{}\n#line 1 \"prelude.glsl\"\n{}\n#line 1 \"{}\"\n{}\n",
      source.target == kTarget, switches, source.definitions, prelude(), source.name, source.text);
  return shaderc().compile(text, source.name);
}

/// Shaderc has no call for its version, but each module's header names its generator's.
std::string read_version() {
  const uint32_t generator =
      shaderc().compile("#version 460\nvoid main() {}", "version").at(kGeneratorWord);
  return fmt::format("shaderc, generator {}.{}", generator >> 16, generator & 0xffff);
}

}  // namespace

const char* prelude() { return kEmbeddedFiles[0].text; }

void describe_target(const char* name, TwTarget* target) {
  check_target(name);
  TwTarget typical{.struct_size = sizeof(TwTarget),
                   .features = kTargetFeatures,
                   .compute_units = 32,
                   .subgroup_size = 32,
                   .max_workgroup_size = 1024,
                   .shared_bytes = 32 * 1024,
                   .max_unrolled_products = kMostUnrolledProducts};
  plugin::copy_text(typical.name, name);
  if (name == kTarget) {
    typical.compute_units = 64;
    typical.shared_bytes = 48 * 1024;
    typical.matrix_shapes[typical.matrix_shape_count++] = {TW_MATRIX_F16, 16, 16, 16};
    typical.matrix_shapes[typical.matrix_shape_count++] = {TW_MATRIX_BF16, 16, 16, 16};
  }
  plugin::copy_struct(target, typical);
}

void compiler_version(const char** version) {
  static const std::string* const text = new std::string(read_version());
  *version = text->c_str();
}

void compile(const TwSource* source, TwBytesCallback receive, void* context) {
  check_target(source->target);
  std::vector<uint32_t> words = compile_with(*source, "");
  // Few kernels need the prelude's divisions, and the others are spared compiling them.
  if (has_wide_divisions(words)) {
    words = call_own_divisions(compile_with(*source, "#define TW_WIDE_DIVISIONS\n"));
  }
  words = pass_by_reference(std::move(words));
  receive(context, words.data(), words.size() * sizeof(uint32_t));
}

}  // namespace tilewright::vulkan
