// The plugin's entries for compiling.
#include <cstdlib>
#include <fstream>
#include <mutex>

#include "embedded_files.hpp"
#include "plugins/cuda/backend.hpp"
#include "plugins/cuda/helpers.hpp"

namespace tilewright::cuda {
namespace {

std::vector<std::string> nvrtc_paths() {
  std::vector<std::string> folders = {"", "/usr/local/cuda/lib64/"};
  if (const char* home = std::getenv("CUDA_HOME")) {
    folders.insert(folders.begin() + 1, fmt::format("{}/lib64/", home));
  }
  std::vector<std::string> paths;
  for (const char* name : {"libnvrtc.so.13", "libnvrtc.so.12"}) {
    for (const std::string& folder : folders) paths.push_back(folder + name);
  }
  return paths;
}

const Nvrtc& nvrtc() {
  static const Nvrtc& api = *new Nvrtc(nvrtc_paths());
  return api;
}

// What a helper fails at is done here after all, which also gives the compiler's messages.
std::string compile_without_queueing(const TwSource& source, const std::string& text) {
  static auto& compiling_here = *new std::mutex;
  const std::unique_lock here(compiling_here, std::try_to_lock);
  if (!here) {
    if (auto cubin = compile_in_helper(nvrtc(), source.target, source.name, text)) return *cubin;
  }
  return nvrtc().compile(source.target, source.name, text);
}

void dump_if_asked(const char* name, const std::string& text, const char* extension,
                   const std::string& contents) {
  const char* folder = std::getenv("TILEWRIGHT_CUDA_DUMP");
  if (folder == nullptr) return;
  const auto tag = static_cast<uint32_t>(std::hash<std::string>{}(text));
  std::ofstream(fmt::format("{}/{}-{:08x}.{}", folder, name, tag, extension), std::ios::binary)
      << contents;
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
  dump_if_asked(source->name, text, "cu", text);
  const std::string cubin = compile_without_queueing(*source, text);
  dump_if_asked(source->name, text, "cubin", cubin);
  receive(context, cubin.data(), cubin.size());
}

}  // namespace

void add_compiler(TwPlugin& table) {
  table.prelude = kEmbeddedFiles[0].text;
  table.compiler_version = plugin::entry<compiler_version>;
  table.compile = plugin::entry<compile>;
}

}  // namespace tilewright::cuda
