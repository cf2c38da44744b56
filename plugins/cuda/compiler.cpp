// The plugin's entries for compiling.
#include <cstdlib>
#include <fstream>
#include <mutex>

#include "embedded_files.hpp"
#include "plugins/common/compiler_pool.hpp"
#include "plugins/common/diagnostics.hpp"
#include "plugins/cuda/backend.hpp"

namespace tilewright::cuda {
namespace {

plugin::LibraryPaths nvrtc_paths() {
  std::vector<std::string> folders = {"", "/usr/local/cuda/lib64/"};
  if (const char* home = std::getenv("CUDA_HOME")) {
    folders.insert(folders.begin() + 1, fmt::format("{}/lib64/", home));
  }
  plugin::LibraryPaths paths;
  for (const char* name : {"libnvrtc.so.13", "libnvrtc.so.12"}) {
    for (const std::string& folder : folders) paths.push_back(folder + name);
  }
  return paths;
}

const plugin::RuntimeCompiler& nvrtc() {
  static const auto& compiler = *new plugin::RuntimeCompiler(
      {.description = "NVRTC", .prefix = "nvrtc", .binary_name = "CUBIN", .paths = nvrtc_paths()});
  return compiler;
}

std::vector<std::string> options_for(const TwSource& source) {
  // 177 and 550 are about unused names, of which a specialised kernel has many.
  std::vector<std::string> options{fmt::format("--gpu-architecture={}", source.target),
                                   "--std=c++20", "--diag-suppress=177,550"};
  // For a cache of its own it would start the driver.
  if (nvrtc().version().first >= 13) options.emplace_back("--no-cache");
  if (plugin::wants_line_info(source)) options.emplace_back("--generate-line-info");
  if (plugin::wants_spill_report(source)) options.emplace_back("--ptxas-options=--verbose");
  return options;
}

// NVRTC's front end takes a lock for the whole process, for 30 ms or more of each compile. So a
// thread that would have to wait for it compiles in a helper process instead. If a process is
// forked during a compile, it inherits both locks held, and so uses helpers only.
plugin::Compiled compile_without_queueing(const plugin::Program& program) {
  static auto& compiling_here = *new std::mutex;
  const std::unique_lock here(compiling_here, std::try_to_lock);
  if (here) return nvrtc().compile(program);
  try {
    return plugin::CompilerPool(nvrtc().library()).compile(program);
  } catch (const plugin::HelperLost&) {
    return nvrtc().compile(program);  // helpers only save time
  }
}

void dump_if_asked(const std::string& stem, const char* extension, const std::string& contents) {
  const char* folder = std::getenv("TILEWRIGHT_CUDA_DUMP");
  if (folder == nullptr) return;
  std::ofstream(fmt::format("{}/{}.{}", folder, stem, extension), std::ios::binary) << contents;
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
  const std::string stem =
      fmt::format("{}-{:08x}", source->name, static_cast<uint32_t>(std::hash<std::string>{}(text)));
  dump_if_asked(stem, "cu", text);
  const auto [cubin, log] = compile_without_queueing({source->name, text, options_for(*source)});
  dump_if_asked(stem, "cubin", cubin);
  if (plugin::wants_spill_report(*source)) {
    plugin::report_spills(stem, source->target, log, {" registers", " bytes stack frame"});
  }
  receive(context, cubin.data(), cubin.size());
}

}  // namespace

void add_compiler(TwPlugin& table) {
  table.prelude = kEmbeddedFiles[0].text;
  table.compiler_version = plugin::entry<compiler_version>;
  table.compile = plugin::entry<compile>;
}

}  // namespace tilewright::cuda
