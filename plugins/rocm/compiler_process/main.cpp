// HIPRTC, in a process of its own. It crashes on an architecture that it does not know, and beside
// another copy of LLVM such as lavapipe's. Its threads would not run in parallel either.
#include <sys/resource.h>

#include <iostream>
#include <iterator>
#include <memory>
#include <string>

#include "plugins/rocm/compiler_process/protocol.hpp"
#include "plugins/rocm/library.hpp"

namespace tilewright::rocm {
namespace {

struct Program;

/// Each function returns a hiprtcResult, which is 0 for success.
class Hiprtc {
 public:
  bool is_installed() const { return library_ != nullptr; }

  template <class... Arguments>
  bool call(const char* name, Arguments... arguments) const {
    const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library_, name));
    return function != nullptr && function(arguments...) == 0;
  }

  /// What the pair of functions NAMESize and NAME hand out.
  std::string fetch(const std::string& name, Program* program) const {
    size_t size = 0;
    if (!call((name + "Size").c_str(), program, &size) || size == 0) return {};
    std::string bytes(size, '\0');
    return call(name.c_str(), program, bytes.data()) ? bytes : "";
  }

 private:
  void* library_ = open_library("TILEWRIGHT_HIPRTC_LIBRARY", "libhiprtc");
};

CompilerExit print_version(const Hiprtc& hiprtc) {
  int major = 0;
  int minor = 0;
  if (!hiprtc.call("hiprtcVersion", &major, &minor)) return CompilerExit::not_installed;
  std::cout << "HIPRTC " << major << '.' << minor << std::flush;
  return CompilerExit::done;
}

CompilerExit compile(const Hiprtc& hiprtc, const std::string& target) {
  const std::string source(std::istreambuf_iterator<char>(std::cin), {});
  const std::string architecture = "--offload-arch=" + target;
  // Parsing HIP's built-in header would take longer than compiling most kernels.
  const char* options[] = {architecture.c_str(), "-O3", "-std=c++17", "--hiprtc-no-builtin-header"};
  const char** const no_headers = nullptr;
  Program* program = nullptr;
  if (!hiprtc.call("hiprtcCreateProgram", &program, source.c_str(), "kernel.hip", 0, no_headers,
                   no_headers)) {
    std::cerr << "hiprtcCreateProgram failed";
    return CompilerExit::refused;
  }
  const auto destroy = [&](Program** each) { hiprtc.call("hiprtcDestroyProgram", each); };
  const std::unique_ptr<Program*, decltype(destroy)> owner(&program, destroy);
  if (!hiprtc.call("hiprtcCompileProgram", program, static_cast<int>(std::size(options)),
                   options)) {
    std::cerr << hiprtc.fetch("hiprtcGetProgramLog", program);
    return CompilerExit::refused;
  }
  std::cout << hiprtc.fetch("hiprtcGetCode", program) << std::flush;
  return std::cout ? CompilerExit::done : CompilerExit::refused;
}

CompilerExit serve(const std::string& request) {
  const rlimit no_core_file{0, 0};
  setrlimit(RLIMIT_CORE, &no_core_file);
  const Hiprtc hiprtc;
  if (!hiprtc.is_installed()) return CompilerExit::not_installed;
  return request == "--version" ? print_version(hiprtc) : compile(hiprtc, request);
}

}  // namespace
}  // namespace tilewright::rocm

int main(int argc, char** argv) try {
  if (argc == 2) return static_cast<int>(tilewright::rocm::serve(argv[1]));
  std::cerr << "This program is the ROCm plugin's, which starts it.\n";
  return 2;
} catch (const std::exception& error) {
  std::cerr << error.what();
  return 1;
}
