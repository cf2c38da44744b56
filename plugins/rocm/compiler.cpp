#include "plugins/rocm/compiler.hpp"

#include <fmt/format.h>

#include "embedded_files.hpp"
#include "plugins/common/compiler_pool.hpp"
#include "plugins/common/diagnostics.hpp"
#include "plugins/rocm/library.hpp"

namespace tilewright::rocm {
namespace {

using plugin::Failure;

// HIPRTC never runs in the application's process. It crashes on an architecture that it does not
// know, and beside another copy of LLVM such as lavapipe's. Its threads would not run in parallel.
plugin::CompilerPool hiprtc() {
  return plugin::CompilerPool({.description = "HIPRTC (ROCm 6.3 or later; see ROCM_PATH)",
                               .prefix = "hiprtc",
                               .binary_name = "Code",
                               .paths = library_paths("TILEWRIGHT_HIPRTC_LIBRARY", "libhiprtc")});
}

std::vector<std::string> options_for(const TwSource& source) {
  // Parsing HIP's built-in header would take longer than compiling most kernels.
  std::vector<std::string> options{fmt::format("--offload-arch={}", source.target), "-O3",
                                   "-std=c++17", "--hiprtc-no-builtin-header"};
  if (plugin::wants_line_info(source)) options.emplace_back("-gline-tables-only");
  if (plugin::wants_spill_report(source))
    options.emplace_back("-Rpass-analysis=kernel-resource-usage");
  return options;
}

}  // namespace

const char* prelude() { return kEmbeddedFiles[0].text; }

const std::string& compiler_version() {
  static const std::string& text = *[] {
    const auto [major, minor] = hiprtc().version();
    return new std::string(fmt::format("HIPRTC {}.{}", major, minor));
  }();
  return text;
}

std::string compile(const TwSource& source) try {
  if (!std::string_view(source.target).starts_with("gfx")) {
    throw Failure(TW_INVALID, fmt::format("'{}' is no AMD architecture", source.target));
  }
  const std::string text = fmt::format("{}\n#line 1 \"prelude\"\n{}\n#line 1 \"{}\"\n{}",
                                       source.definitions, prelude(), source.name, source.text);
  const plugin::Compiled compiled = hiprtc().compile({"kernel.hip", text, options_for(source)});
  if (plugin::wants_spill_report(source)) {
    plugin::report_spills(source.name, source.target, compiled.log,
                          {"VGPRs:", "VGPRs Spill:", "SGPRs Spill:", "ScratchSize", "LDS Size"});
  }
  return compiled.binary;
} catch (const plugin::HelperLost& lost) {
  if (lost.status() != TW_COMPILE_FAILED) throw;
  throw Failure(TW_COMPILE_FAILED,
                fmt::format("this ROCm may not know '{}': {}", source.target, lost.what()));
}

}  // namespace tilewright::rocm
