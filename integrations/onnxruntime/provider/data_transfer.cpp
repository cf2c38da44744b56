#include "integrations/onnxruntime/provider/data_transfer.hpp"

#include <tilewright/tensor.hpp>

#include "integrations/onnxruntime/provider/devices.hpp"
#include "integrations/onnxruntime/provider/stream.hpp"

namespace tilewright::onnx {
namespace {

// ONNX Runtime also copies tensors of dtypes that Tilewright lacks.
Tensor bytes_of(const OrtValue* given) {
  const Ort::ConstValue value(given);
  const auto bytes = static_cast<int64_t>(value.GetTensorSizeInBytes());
  return Tensor::view(const_cast<void*>(value.GetTensorRawData()),
                      TensorSpec::contiguous(DType::boolean, {bytes}), location_of(given));
}

bool can_copy(const OrtDataTransferImpl* /*table*/, const OrtMemoryDevice* from,
              const OrtMemoryDevice* to) noexcept {
  try {
    if (is_host_memory(from)) return find_device(to) != nullptr;
    return find_device(from) != nullptr && (is_host_memory(to) || find_device(to) != nullptr);
  } catch (...) {
    return false;
  }
}

void copy(const OrtValue* source, OrtValue* destination, const Stream& stream) {
  const Tensor from = bytes_of(source), to = bytes_of(destination);
  const bool is_between_devices =
      !from.device().is_host() && !to.device().is_host() && from.device() != to.device();
  if (is_between_devices) return to.copy_from(from.to(Device(), stream));  // the source's stream
  to.copy_from(from, stream);
}

OrtStatus* copy_all(OrtDataTransferImpl* /*table*/, const OrtValue** sources,
                    OrtValue** destinations, OrtSyncStream** streams, size_t count) noexcept {
  return status_of([&] {
    for (size_t i = 0; i < count; ++i) {
      copy(sources[i], destinations[i], stream_of(streams != nullptr ? streams[i] : nullptr));
    }
  });
}

}  // namespace

OrtDataTransferImpl* new_data_transfer() {
  return new OrtDataTransferImpl{ORT_API_VERSION, kDelete<OrtDataTransferImpl>, can_copy, copy_all};
}

}  // namespace tilewright::onnx
