#include "plugins/cuda/driver.hpp"

namespace tilewright::cuda {
namespace {

TwStatus status_of(CUresult result) {
  switch (result) {
    case CUDA_ERROR_OUT_OF_MEMORY:
      return TW_OUT_OF_MEMORY;
    case CUDA_ERROR_NO_DEVICE:
    case CUDA_ERROR_STUB_LIBRARY:
      return TW_UNAVAILABLE;
    // The errors that stay with the context.
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_ECC_UNCORRECTABLE:
      return TW_DEVICE_LOST;
    default:
      return TW_FAILED;
  }
}

}  // namespace

const Driver& driver() {
  static const Driver& api = *[] {
    Driver opened;
    const CUresult result = opened.cuInit(0);
    if (result != CUDA_SUCCESS) fail(opened, result, "starting the driver");
    return new Driver(opened);
  }();
  return api;
}

void fail(const Driver& api, CUresult result, std::string_view action) {
  const char* name = nullptr;
  const char* meaning = nullptr;
  if (api.cuGetErrorName(result, &name) != CUDA_SUCCESS) name = "an unknown error";
  if (api.cuGetErrorString(result, &meaning) != CUDA_SUCCESS) meaning = "no description";
  throw plugin::Failure(status_of(result),
                        fmt::format("{} failed: {} ({})", action, meaning, name));
}

CurrentContext::CurrentContext(CUcontext context) {
  CUcontext current = nullptr;
  check(driver_.cuCtxGetCurrent(&current), "reading the current context");
  if (current == context) return;
  check(driver_.cuCtxPushCurrent(context), "making the context current");
  pushed_ = true;
}

CurrentContext::~CurrentContext() {
  CUcontext popped = nullptr;
  if (pushed_) driver_.cuCtxPopCurrent(&popped);
}

}  // namespace tilewright::cuda
