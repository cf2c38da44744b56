// The plugin's entries for compiling.
#include "embedded_files.hpp"
#include "plugins/common/compiler_pool.hpp"
#include "plugins/common/diagnostics.hpp"
#include "plugins/cuda/backend.hpp"
#include "plugins/cuda/nvrtc.hpp"

namespace tilewright::cuda {
namespace {

constexpr const char* kDumpVariable = "TILEWRIGHT_CUDA_DUMP";

plugin::Program program_for(const TwSource& source, const std::string& text) {
  const std::optional<int> ptx = ptx_architecture_for(source.target);
  const std::string architecture = ptx ? fmt::format("compute_{}", *ptx) : source.target;
  // 177 and 550 are about unused names, of which a specialised kernel has many.
  std::vector<std::string> options{"--gpu-architecture=" + architecture, "--std=c++20",
                                   "--diag-suppress=177,550"};
  // For a cache of its own it would start the driver.
  if (nvrtc().version().first >= 13) options.emplace_back("--no-cache");
  if (plugin::wants_line_info(source)) options.emplace_back("--generate-line-info");
  if (plugin::wants_spill_report(source)) options.emplace_back("--ptxas-options=--verbose");
  return {source.name, text, ptx ? "PTX" : "CUBIN", std::move(options)};
}

// While NVRTC's front end runs, it holds a lock for the whole process, and has its own handler for
// SIGINT, which exits. So it runs in the application's process only if a helper cannot.
plugin::Compiled compile_in_helper(const plugin::Program& program) {
  try {
    return plugin::CompilerPool(nvrtc().about()).compile(program);
  } catch (const plugin::HelperLost&) {
    return nvrtc().compile(program);
  }
}

void compiler_version(const char** version) {
  static const std::string& text = *[] {
    const auto [major, minor] = nvrtc().version();
    return new std::string(fmt::format("NVRTC {}.{}", major, minor));
  }();
  *version = text.c_str();
}

void compile(const TwSource* source, TwBytesCallback receive, void* context) {
  const std::string text = fmt::format("{}\n#line 1 \"prelude.cu\"\n{}\n{}", source->definitions,
                                       kEmbeddedFiles[0].text, source->text);
  const std::string stem = plugin::file_stem(*source, text);
  plugin::dump(kDumpVariable, stem + ".cu", text);
  const plugin::Program program = program_for(*source, text);
  const auto [binary, log] = compile_in_helper(program);
  plugin::dump(kDumpVariable, stem + (program.output == "PTX" ? ".ptx" : ".cubin"), binary);
  if (plugin::wants_spill_report(*source)) {
    plugin::report_spills(stem, source->target, log, {" registers", " bytes stack frame"});
  }
  receive(context, binary.data(), binary.size());
}

}  // namespace

void add_compiler(TwPlugin& table) {
  table.prelude = kEmbeddedFiles[0].text;
  table.compiler_version = plugin::entry<compiler_version>;
  table.compile = plugin::entry<compile>;
}

}  // namespace tilewright::cuda
