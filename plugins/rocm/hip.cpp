#include "plugins/rocm/hip.hpp"

#include <tilewright/plugin.hpp>

#include <fmt/format.h>
#include <unistd.h>

#include "plugins/rocm/library.hpp"

namespace tilewright::rocm {
namespace {

using plugin::Failure;

constexpr const char* kLibraryVariable = "TILEWRIGHT_HIP_LIBRARY";

plugin::SharedLibrary open_runtime() {
  // The runtime brings its own LLVM, which can clash with another driver's. So it stays out of a
  // process that has no AMD GPU to use it on: there is /dev/kfd for one or, under WSL, /dev/dxg.
  if (std::getenv(kLibraryVariable) == nullptr && access("/dev/kfd", F_OK) != 0 &&
      access("/dev/dxg", F_OK) != 0) {
    throw Failure(TW_UNAVAILABLE, "the amdgpu driver is not loaded: there is no /dev/kfd");
  }
  // One that the application has loaded comes first, since its streams and pointers belong to it.
  return {"the HIP runtime (ROCm 6 or 7; see ROCM_PATH)",
          plugin::loaded_first(library_paths(kLibraryVariable, "libamdhip64"))};
}

Hip load_functions() {
  const plugin::SharedLibrary library = open_runtime();
  Hip functions{};
#define TILEWRIGHT_FIND(name, parameters) functions.name = library.find<decltype(Hip::name)>(#name);
  TILEWRIGHT_HIP_FUNCTIONS(TILEWRIGHT_FIND)
  TILEWRIGHT_FIND(hipGetErrorName, (Result))
#undef TILEWRIGHT_FIND
  return functions;
}

TwStatus status_of(Result result) {
  switch (result) {
    case Result::invalid_value:
    case Result::invalid_device:
      return TW_INVALID;
    case Result::out_of_memory:
      return TW_OUT_OF_MEMORY;
    case Result::insufficient_driver:
    case Result::no_device:
      return TW_UNAVAILABLE;
    case Result::ecc_not_correctable:
    case Result::illegal_address:
    case Result::launch_time_out:
    case Result::assertion:
    case Result::launch_failure:
      return TW_DEVICE_LOST;
    default:
      return TW_FAILED;
  }
}

}  // namespace

const Hip& hip() {
  static const Hip functions = load_functions();
  return functions;
}

std::string runtime_folder() try {
  const std::string path = open_runtime().path();
  return path.substr(0, path.rfind('/'));
} catch (const Failure&) {
  return {};
}

void check(Result result, const char* call) {
  if (result == Result::success) return;
  hip().hipGetLastError();  // or the application would find our error as its own
  throw Failure(status_of(result), fmt::format("{}: {}", call, hip().hipGetErrorName(result)));
}

}  // namespace tilewright::rocm
