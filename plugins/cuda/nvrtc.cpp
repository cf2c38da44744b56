#include "plugins/cuda/nvrtc.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <filesystem>

#include "plugins/common/compiler_pool.hpp"

namespace tilewright::cuda {
namespace {

namespace fs = std::filesystem;
using plugin::LibraryPaths;
using plugin::SharedLibrary;

std::optional<int> leading_number(std::string_view text) {
  int number = 0;
  const bool is_one = std::from_chars(text.begin(), text.end(), number).ec == std::errc();
  return is_one ? std::optional(number) : std::nullopt;
}

// PyTorch's wheels bring NVRTC in one of NVIDIA's, under SITE_PACKAGES/nvidia. That is known from
// where the application's CUDA runtime lies, or else this plugin.
std::vector<fs::path> wheel_folders(int major) {
  const std::string runtime = fmt::format("libcudart.so.{}", major);
  std::vector<fs::path> folders;
  for (fs::path path : {plugin::path_if_loaded(runtime), plugin::helper_program()}) {
    for (; path.has_relative_path(); path = path.parent_path()) {
      if (path.filename() != "site-packages" && path.filename() != "dist-packages") continue;
      folders.push_back(path / "nvidia" /
                        (major == 12 ? "cuda_nvrtc" : fmt::format("cu{}", major)) / "lib");
    }
  }
  return folders;
}

void add_paths(int major, LibraryPaths& paths) {
  std::vector<fs::path> folders{""};
  if (const char* home = std::getenv("CUDA_HOME")) folders.push_back(fs::path(home) / "lib64");
  std::ranges::copy(wheel_folders(major), std::back_inserter(folders));
  folders.emplace_back("/usr/local/cuda/lib64");
  folders.emplace_back(fmt::format("/usr/local/cuda-{}/lib64", major));
  for (const fs::path& folder : folders)
    paths.push_back(folder / fmt::format("libnvrtc.so.{}", major));
}

// A driver loads the cubins of any NVRTC up to its own major version. A newer NVRTC comes last: it
// can still compile for other machines.
plugin::CompilerLibrary nvrtc_library() {
  if (const char* path = std::getenv("TILEWRIGHT_NVRTC_LIBRARY")) return {"NVRTC", "nvrtc", {path}};
  const bool takes_13 = driver_version().value_or(13000) >= 13000;
  LibraryPaths paths;
  add_paths(takes_13 ? 13 : 12, paths);
  add_paths(takes_13 ? 12 : 13, paths);
  return {fmt::format("NVRTC (the CUDA toolkit's, or pip's nvidia-cuda-nvrtc{})",
                      takes_13 ? "" : "-cu12"),
          "nvrtc", paths};
}

// NVRTC opens this by name, and in some wheels has no run path that leads there.
void preload_builtins(const plugin::RuntimeCompiler& compiler) {
  const auto [major, minor] = compiler.version();
  const fs::path path =
      fs::path(compiler.library().path())
          .replace_filename(fmt::format("libnvrtc-builtins.so.{}.{}", major, minor));
  SharedLibrary::try_open("NVRTC's built-ins", {path});
}

// In ascending order.
std::vector<int> known_architectures() {
  const SharedLibrary& library = nvrtc().library();
  int count = 0;
  library.find<int (*)(int*)>("nvrtcGetNumSupportedArchs")(&count);
  std::vector<int> architectures(count);
  library.find<int (*)(int*)>("nvrtcGetSupportedArchs")(architectures.data());
  return architectures;
}

}  // namespace

const plugin::RuntimeCompiler& nvrtc() {
  static const plugin::RuntimeCompiler& compiler = *[] {
    const plugin::RuntimeCompiler opened(nvrtc_library());
    preload_builtins(opened);
    return new plugin::RuntimeCompiler(opened);
  }();
  return compiler;
}

std::optional<int> driver_version() {
  const auto driver = SharedLibrary::try_open("the NVIDIA driver", {"libcuda.so.1"});
  int version = 0;
  if (!driver || driver->find<int (*)(int*)>("cuDriverGetVersion")(&version) != 0) return {};
  return version;
}

std::optional<int> forced_ptx_architecture() {
  const char* text = std::getenv("TILEWRIGHT_CUDA_PTX_ARCH");
  return text != nullptr ? leading_number(text) : std::nullopt;
}

std::optional<int> ptx_architecture_for(std::string_view target) {
  const std::optional<int> wanted =
      target.starts_with("sm_") ? leading_number(target.substr(3)) : std::nullopt;
  if (!wanted || wanted == forced_ptx_architecture()) return wanted;
  const std::vector<int> known = known_architectures();
  const auto newer = std::ranges::upper_bound(known, *wanted);
  if (newer == known.begin() || newer[-1] == *wanted) return std::nullopt;
  return newer[-1];
}

}  // namespace tilewright::cuda
