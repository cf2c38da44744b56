// NVRTC. It needs neither a driver nor a device.
#include <nvrtc.h>

#include <cstdlib>
#include <fstream>
#include <memory>

#include "plugins/cuda/backend.hpp"

namespace tilewright::cuda {
namespace {

struct EmbeddedFile {
  const char *path, *text, *digest;
};

constexpr EmbeddedFile kPrelude[] = {
#include "embedded_files.inc"
};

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

struct Nvrtc {
  SharedLibrary library{"NVRTC", nvrtc_paths()};
  VENDOR_FUNCTION(nvrtcVersion);
  VENDOR_FUNCTION(nvrtcGetErrorString);
  VENDOR_FUNCTION(nvrtcCreateProgram);
  VENDOR_FUNCTION(nvrtcDestroyProgram);
  VENDOR_FUNCTION(nvrtcCompileProgram);
  VENDOR_FUNCTION(nvrtcGetProgramLogSize);
  VENDOR_FUNCTION(nvrtcGetProgramLog);
  VENDOR_FUNCTION(nvrtcGetCUBINSize);
  VENDOR_FUNCTION(nvrtcGetCUBIN);
};

const Nvrtc& nvrtc() {
  static const Nvrtc& api = *new Nvrtc;
  return api;
}

void check_nvrtc(nvrtcResult result) {
  if (result != NVRTC_SUCCESS)
    throw plugin::Failure(TW_FAILED, nvrtc().nvrtcGetErrorString(result));
}

class Program {
 public:
  Program(const std::string& text, const char* name) {
    check_nvrtc(nvrtc().nvrtcCreateProgram(&handle_, text.c_str(), name, 0, nullptr, nullptr));
  }
  ~Program() { nvrtc().nvrtcDestroyProgram(&handle_); }
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  bool compile(std::string_view target) {
    const std::string architecture = fmt::format("--gpu-architecture={}", target);
    // 177 and 550 are about unused names, of which a specialised kernel has many.
    const char* options[] = {architecture.c_str(), "--std=c++20", "--diag-suppress=177,550"};
    return nvrtc().nvrtcCompileProgram(handle_, std::size(options), options) == NVRTC_SUCCESS;
  }
  std::string log() const {
    return read(nvrtc().nvrtcGetProgramLogSize, nvrtc().nvrtcGetProgramLog);
  }
  std::string cubin() const { return read(nvrtc().nvrtcGetCUBINSize, nvrtc().nvrtcGetCUBIN); }

 private:
  std::string read(nvrtcResult (*get_size)(nvrtcProgram, size_t*),
                   nvrtcResult (*get)(nvrtcProgram, char*)) const {
    size_t size = 0;
    check_nvrtc(get_size(handle_, &size));
    std::string bytes(size, '\0');
    check_nvrtc(get(handle_, bytes.data()));
    return bytes;
  }

  nvrtcProgram handle_ = nullptr;
};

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
    int major = 0;
    int minor = 0;
    check_nvrtc(nvrtc().nvrtcVersion(&major, &minor));
    return new std::string(fmt::format("NVRTC {}.{}", major, minor));
  }();
  *version = text.c_str();
}

void compile(const TwSource* source, TwBytesCallback receive, void* context) {
  const std::string text = fmt::format("{}\n#line 1 \"prelude.cu\"\n{}\n{}", source->definitions,
                                       kPrelude[0].text, source->text);
  dump_if_asked(source->name, text, "cu", text);
  Program program(text, source->name);
  if (!program.compile(source->target)) throw plugin::Failure(TW_COMPILE_FAILED, program.log());
  const std::string cubin = program.cubin();
  dump_if_asked(source->name, text, "cubin", cubin);
  receive(context, cubin.data(), cubin.size());
}

}  // namespace

void add_compiler(TwPlugin& table) {
  table.prelude = kPrelude[0].text;
  table.compiler_version = plugin::entry<compiler_version>;
  table.compile = plugin::entry<compile>;
}

}  // namespace tilewright::cuda
