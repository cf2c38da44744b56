#include "plugins/rocm/compiler.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "embedded_files.hpp"
#include "plugins/common/compiler_pool.hpp"
#include "plugins/common/diagnostics.hpp"
#include "plugins/rocm/hip.hpp"
#include "plugins/rocm/library.hpp"

namespace tilewright::rocm {
namespace {

using plugin::Failure;

// HIPRTC never runs in the application's process. It crashes on an architecture that it does not
// know, and beside another copy of LLVM such as lavapipe's. Its threads would not run in parallel.
const plugin::CompilerPool& hiprtc() {
  // The one beside the runtime knows the GPUs that the runtime does.
  static const auto& pool = *new plugin::CompilerPool(
      {.description = "HIPRTC (ROCm 6.3 or later; see ROCM_PATH)",
       .prefix = "hiprtc",
       .paths = library_paths("TILEWRIGHT_HIPRTC_LIBRARY", "libhiprtc", runtime_folder())});
  return pool;
}

std::vector<std::string> options_for(const TwSource& source) {
  // Parsing HIP's built-in header would take longer than compiling most kernels. Without it, ROCm 7
  // would include Clang's own HIP headers, which define `fma` and others as the prelude does.
  std::vector<std::string> options{fmt::format("--offload-arch={}", source.target), "-O3",
                                   "-std=c++17", "--hiprtc-no-builtin-header", "-nogpuinc"};
  if (plugin::wants_line_info(source)) options.emplace_back("-gline-tables-only");
  if (plugin::wants_spill_report(source))
    options.emplace_back("-Rpass-analysis=kernel-resource-usage");
  return options;
}

}  // namespace

const char* prelude() { return kEmbeddedFiles[0].text; }

const std::string& compiler_version() {
  static const std::string& text = *[] {
    // hiprtcVersion says 9.0 in every release, and a wheel's file has no version in its name.
    const std::filesystem::path file = std::filesystem::canonical(hiprtc().library_path());
    return new std::string(fmt::format("HIPRTC ({}, {} bytes)", file.filename().string(),
                                       std::filesystem::file_size(file)));
  }();
  return text;
}

std::string compile(const TwSource& source) try {
  if (!std::string_view(source.target).starts_with("gfx")) {
    throw Failure(TW_INVALID, fmt::format("'{}' is no AMD architecture", source.target));
  }
  const std::string text = fmt::format("{}\n#line 1 \"prelude\"\n{}\n#line 1 \"{}\"\n{}",
                                       source.definitions, prelude(), source.name, source.text);
  const std::string stem = plugin::file_stem(source, text);
  plugin::dump("TILEWRIGHT_ROCM_DUMP", stem + ".hip", text);
  const plugin::Compiled compiled =
      hiprtc().compile({"kernel.hip", text, "Code", options_for(source)});
  if (plugin::wants_spill_report(source)) {
    plugin::report_spills(stem, source.target, compiled.log,
                          {"VGPRs:", "VGPRs Spill:", "SGPRs Spill:", "ScratchSize", "LDS Size"});
  }
  return compiled.binary;
} catch (const plugin::HelperLost& lost) {
  if (lost.status() != TW_COMPILE_FAILED) throw;
  throw Failure(TW_COMPILE_FAILED,
                fmt::format("this ROCm may not know '{}': {}", source.target, lost.what()));
}

}  // namespace tilewright::rocm
