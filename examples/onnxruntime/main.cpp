// Runs an ONNX model of one f32 input on Tilewright's provider: with its tensors on the device, and
// on a stream of the application's. It then compares the result with the CPU provider's.
#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <exception>
#include <iostream>
#include <span>
#include <string>
#include <vector>

namespace {

// Tilewright lists its best device first.
Ort::ConstEpDevice best_device(const Ort::Env& env) {
  for (const Ort::ConstEpDevice& device : env.GetEpDevices()) {
    if (device.EpName() == std::string("TilewrightExecutionProvider")) return device;
  }
  throw std::runtime_error("the library is not Tilewright's provider");
}

std::span<float> elements(Ort::Value& tensor) {
  return {tensor.GetTensorMutableData<float>(), tensor.GetTensorSizeInBytes() / sizeof(float)};
}

std::vector<Ort::Value> tensor_in(OrtAllocator* allocator, const std::vector<int64_t>& shape) {
  std::vector<Ort::Value> one;
  one.push_back(Ort::Value::CreateTensor<float>(allocator, shape.data(), shape.size()));
  return one;
}

void run(const char* library, const char* model) {
  Ort::Env env;
  env.RegisterExecutionProviderLibrary("tilewright", library);
  const Ort::ConstEpDevice device = best_device(env);
  Ort::SessionOptions options;
  options.AppendExecutionProvider_V2(env, {device}, Ort::KeyValuePairs({{"precision", "f32"}}));
  Ort::Session session(env, model, options);

  const std::string input = session.GetInputNames().at(0), output = session.GetOutputNames().at(0);
  std::vector<int64_t> shape = session.GetInputTypeInfo(0).GetTensorTypeAndShapeInfo().GetShape();
  std::ranges::replace(shape, -1, 1);
  Ort::AllocatorWithDefaultOptions host;
  std::vector<Ort::Value> x = tensor_in(host, shape);
  std::ranges::generate(elements(x[0]), [angle = 0.0F]() mutable { return std::sin(++angle); });

  const Ort::ConstMemoryInfo memory = device.GetMemoryInfo(OrtDeviceMemoryType_DEFAULT);
  Ort::SyncStream stream = device.CreateSyncStream();
  const std::vector<Ort::Value> x_on_device = tensor_in(env.GetSharedAllocator(memory), shape);
  Ort::ThrowOnError(env.CopyTensors(x, x_on_device, stream));
  Ort::IoBinding binding(session);
  binding.BindInput(input.c_str(), x_on_device[0]);
  binding.BindOutput(output.c_str(), memory);
  session.Run(Ort::RunOptions().SetSyncStream(stream), binding);
  const std::vector<Ort::Value> y_on_device = binding.GetOutputValues();
  std::vector<Ort::Value> y =
      tensor_in(host, y_on_device[0].GetTensorTypeAndShapeInfo().GetShape());
  Ort::ThrowOnError(env.CopyTensors(y_on_device, y, stream));

  Ort::Session on_cpu(env, model, Ort::SessionOptions());
  const char *input_name = input.c_str(), *output_name = output.c_str();
  std::vector<Ort::Value> expected = on_cpu.Run({}, &input_name, x.data(), 1, &output_name, 1);
  const std::span<float> ours = elements(y[0]), theirs = elements(expected[0]);
  double squares = 0;
  for (size_t i = 0; i < ours.size(); ++i) squares += std::pow(ours[i] - theirs[i], 2);
  std::cout << ours.size() << " values from " << device.EpMetadata().GetValue("device")
            << "; their distance from the CPU provider's is " << std::sqrt(squares) << '\n';
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 3) {
    std::cerr << "usage: example_onnxruntime PATH/libtilewright_onnxruntime.so MODEL.onnx\n";
    return 2;
  }
  try {
    run(arguments[1], arguments[2]);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
