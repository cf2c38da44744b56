// A CUDA program that keeps its own context, stream, memory and log, and has Tilewright's operators
// in a graph of its own. It checks what the graph computes, and ends with status 1 if that is
// wrong.
#include <cuda.h>
#include <dlpack/dlpack.h>
#include <tilewright/tilewright.hpp>

#include <cmath>
#include <iostream>
#include <memory>
#include <vector>

namespace tw = tilewright;

namespace {

constexpr int kChannels = 8;
constexpr int kSide = 64;

void check(CUresult result) {
  const char* name = "an unknown error";
  cuGetErrorName(result, &name);
  if (result != CUDA_SUCCESS) throw std::runtime_error(std::string("CUDA reports ") + name);
}

/// Stands for the application's allocator. It hands out slices of one block, and so is also safe
/// during a capture, which cuMemAlloc is not.
class Heap {
 public:
  Heap() { check(cuMemAlloc(&block_, kBytes)); }
  ~Heap() { cuMemFree(block_); }
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;

  void* take(int64_t bytes) {
    if (used_ + bytes > kBytes) return nullptr;
    const CUdeviceptr address = block_ + used_;
    used_ += (bytes + 255) / 256 * 256;
    return reinterpret_cast<void*>(address);
  }

 private:
  static constexpr int64_t kBytes = 256 << 20;
  CUdeviceptr block_ = 0;
  int64_t used_ = 0;
};

void upload(const tw::Tensor& tensor, const std::vector<float>& values, CUstream stream) {
  check(cuMemcpyHtoDAsync(reinterpret_cast<CUdeviceptr>(tensor.data()), values.data(),
                          values.size() * sizeof(float), stream));
}

// Any library that speaks DLPack could take the tensor from here.
std::vector<float> download(const tw::Tensor& tensor, CUstream stream) {
  DLManagedTensorVersioned* exported = tensor.to_dlpack();
  const std::shared_ptr<void> owner(exported, exported->deleter);
  std::vector<float> values(tensor.spec().elements());
  check(cuMemcpyDtoHAsync(values.data(), reinterpret_cast<CUdeviceptr>(exported->dl_tensor.data),
                          values.size() * sizeof(float), stream));
  check(cuStreamSynchronize(stream));
  return values;
}

bool run(CUcontext context, CUstream stream) {
  Heap heap;
  tw::Settings settings = tw::Settings::from_environment();
  settings.allocator = [&heap](tw::Device, int64_t bytes) {
    return std::shared_ptr<void>(heap.take(bytes), [](void*) {});
  };
  const tw::Runtime runtime(settings);
  const tw::Device device = tw::Device::adopt("cuda", context);

  const auto own_tensor = [&](const tw::Dims& shape) {
    const auto spec = tw::TensorSpec::contiguous(tw::DType::f32, shape);
    return tw::Tensor::view(heap.take(spec.span_bytes()), spec, device);
  };
  const tw::Tensor image = own_tensor({1, kChannels, kSide, kSide});
  const tw::Tensor weight = own_tensor({kChannels, kChannels, 3, 3});
  upload(image, std::vector<float>(image.spec().elements()), stream);
  upload(weight, std::vector<float>(weight.spec().elements(), 0.125f), stream);

  const tw::Conv2d conv({}, runtime);
  const tw::Mean mean({}, runtime);
  const auto network = [&] {
    return mean(conv(image, weight, {}, {}, tw::Stream(stream)), tw::Stream(stream));
  };

  network();  // tunes, which a call in a capture does not
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  check(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  const tw::Tensor result = network();
  check(cuStreamEndCapture(stream, &graph));
  check(cuGraphInstantiate(&executable, graph, 0));

  bool is_right = true;
  for (const float brightness : {1.0f, 2.0f, 3.0f}) {
    upload(image, std::vector<float>(image.spec().elements(), brightness), stream);
    check(cuGraphLaunch(executable, stream));
    const float value = download(result, stream).front();
    std::cout << "brightness " << brightness << " gives " << value << '\n';
    is_right &= std::abs(value - brightness * kChannels * 9 * 0.125f) < 1e-2f;
  }
  check(cuGraphExecDestroy(executable));
  check(cuGraphDestroy(graph));
  return is_right;
}

}  // namespace

int main() try {
  tw::set_log_callback([](tw::LogLevel, std::string_view message) {
    std::cerr << "[operators] " << message << '\n';
  });
  CUdevice gpu = 0;
  CUcontext context = nullptr;
  CUstream stream = nullptr;
  check(cuInit(0));
  check(cuDeviceGet(&gpu, 0));
  // An adopted context stays in use for the life of the process.
  check(cuDevicePrimaryCtxRetain(&context, gpu));
  check(cuCtxSetCurrent(context));
  check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  const bool is_right = run(context, stream);
  check(cuStreamDestroy(stream));
  return is_right ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
