#include "plugins/cuda/nvrtc.hpp"

#include <memory>

namespace tilewright::cuda {

void Nvrtc::check(nvrtcResult result) const {
  if (result != NVRTC_SUCCESS) throw plugin::Failure(TW_FAILED, nvrtcGetErrorString(result));
}

std::string Nvrtc::path() const {
  Dl_info file{};
  return dladdr(reinterpret_cast<void*>(nvrtcVersion), &file) != 0 ? file.dli_fname : "";
}

std::pair<int, int> Nvrtc::version() const {
  std::pair<int, int> version;
  check(nvrtcVersion(&version.first, &version.second));
  return version;
}

std::string Nvrtc::compile(const std::string& target, const std::string& name,
                           const std::string& text) const {
  nvrtcProgram program = nullptr;
  check(nvrtcCreateProgram(&program, text.c_str(), name.c_str(), 0, nullptr, nullptr));
  const std::unique_ptr<nvrtcProgram, decltype(nvrtcDestroyProgram)> owner(&program,
                                                                           nvrtcDestroyProgram);
  const auto read = [&](auto get_size, auto get) {
    size_t size = 0;
    check(get_size(program, &size));
    std::string bytes(size, '\0');
    check(get(program, bytes.data()));
    return bytes;
  };

  const std::string architecture = "--gpu-architecture=" + target;
  // 177 and 550 are about unused names, of which a specialised kernel has many.
  std::vector<const char*> options = {architecture.c_str(), "--std=c++20",
                                      "--diag-suppress=177,550"};
  // For a cache of its own it would start the driver.
  if (version().first >= 13) options.push_back("--no-cache");
  if (nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data()) !=
      NVRTC_SUCCESS) {
    throw plugin::Failure(TW_COMPILE_FAILED, read(nvrtcGetProgramLogSize, nvrtcGetProgramLog));
  }
  return read(nvrtcGetCUBINSize, nvrtcGetCUBIN);
}

}  // namespace tilewright::cuda
