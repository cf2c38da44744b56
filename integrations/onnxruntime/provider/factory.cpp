// The library's entry points, and the factory that offers Tilewright's devices to ONNX Runtime.
#include <tilewright/export.hpp>

#include <algorithm>
#include <climits>
#include <memory>
#include <string>
#include <vector>

#include "integrations/onnxruntime/provider/allocator.hpp"
#include "integrations/onnxruntime/provider/data_transfer.hpp"
#include "integrations/onnxruntime/provider/provider.hpp"
#include "integrations/onnxruntime/provider/stream.hpp"

namespace tilewright::onnx {
namespace {

constexpr const char* kVendor = "Tilewright";

class Factory : public OrtEpFactory {
 public:
  /// `version` is ONNX Runtime's: "1.30.0".
  explicit Factory(const std::string& version)
      : OrtEpFactory{ORT_API_VERSION},
        release_(version.starts_with("1.") ? std::stoi(version.substr(2)) : INT_MAX) {
    GetName = [](const OrtEpFactory*) noexcept { return kProviderName; };
    GetVendor = [](const OrtEpFactory*) noexcept { return kVendor; };
    GetVendorId = [](const OrtEpFactory*) noexcept { return uint32_t{0}; };
    GetVersion = [](const OrtEpFactory*) noexcept { return TILEWRIGHT_VERSION; };
    GetSupportedDevices = kEntry<&Factory::list_devices>;
    CreateEp = kEntry<&Factory::create_provider>;
    ReleaseEp = [](OrtEpFactory*, OrtEp* provider) noexcept { kDelete<Provider>(provider); };
    CreateAllocator = kEntry<&Factory::create_allocator>;
    ReleaseAllocator = [](OrtEpFactory*, OrtAllocator* allocator) noexcept {
      kDelete<CachingAllocator>(allocator);
    };
    CreateDataTransfer = [](OrtEpFactory*, OrtDataTransferImpl** transfer) noexcept {
      return status_of([&] { *transfer = new_data_transfer(); });
    };
    IsStreamAware = [](const OrtEpFactory*) noexcept { return true; };
    CreateSyncStreamForDevice = kEntry<&Factory::create_stream>;
  }

 private:
  OrtEpDevice* declare(const DeviceDescription& device, uint32_t vendor_id, size_t place) {
    const OrtEpApi& api = Ort::GetEpApi();
    const Ort::KeyValuePairs metadata({{"device", device.name}, {"model", device.model}});
    OrtHardwareDevice* hardware = nullptr;
    Ort::ThrowOnError(api.CreateHardwareDevice(
        device.is_gpu ? OrtHardwareDeviceType_GPU : OrtHardwareDeviceType_CPU, vendor_id, place,
        kVendor, metadata, &hardware));
    hardware_.emplace_back(hardware, api.ReleaseHardwareDevice);
    OrtEpDevice* declared = nullptr;
    Ort::ThrowOnError(api.CreateEpDevice(this, hardware, metadata, nullptr, &declared));
    return declared;
  }

  // ONNX Runtime's own search misses GPUs on Linux, so what it found is of no use.
  void list_devices(const OrtHardwareDevice* const* /*found*/, size_t /*found_count*/,
                    OrtEpDevice** devices, size_t most, size_t* count) {
    const std::vector<OfferedDevice>& offered = offered_devices();
    *count = std::min(std::max<size_t>(offered.size(), 1), most);
    for (size_t place = 0; place < *count; ++place) {
      if (offered.empty()) {  // a session can then say why, or plan
        devices[place] = declare(Device().description(), 0, place);
        continue;
      }
      devices[place] = declare(offered[place].description, offered[place].vendor_id, place);
      Ort::ThrowOnError(
          Ort::GetEpApi().EpDevice_AddAllocatorInfo(devices[place], offered[place].memory));
    }
  }

  void create_provider(const OrtHardwareDevice* const* devices,
                       const OrtKeyValuePairs* const* /*metadata*/, size_t count,
                       const OrtSessionOptions* options, const OrtLogger* logger,
                       OrtEp** provider) {
    require(count == 1, "a session runs on one of Tilewright's devices, but several are given");
    const std::vector<OfferedDevice>& offered = offered_devices();
    const size_t place = Ort::GetApi().HardwareDevice_DeviceId(devices[0]);
    *provider = new Provider(offered.empty() ? nullptr : &offered.at(place), Options(*options),
                             logger, release_);
  }

  void create_allocator(const OrtMemoryInfo* memory, const OrtKeyValuePairs* /*options*/,
                        OrtAllocator** allocator) {
    const OfferedDevice* device =
        memory != nullptr ? find_device(Ort::GetEpApi().MemoryInfo_GetMemoryDevice(memory))
                          : nullptr;
    *allocator = device != nullptr ? new CachingAllocator(*device) : nullptr;
  }

  void create_stream(const OrtMemoryDevice* memory, const OrtKeyValuePairs* /*options*/,
                     OrtSyncStreamImpl** stream) {
    const Device device = device_of(memory).open();
    *stream = new_sync_stream(device, Stream::create(device));
  }

  int release_;
  std::vector<std::shared_ptr<OrtHardwareDevice>> hardware_;
};

}  // namespace
}  // namespace tilewright::onnx

// NOLINTBEGIN(readability-identifier-naming): ONNX Runtime looks for these names.
extern "C" TILEWRIGHT_API OrtStatus* CreateEpFactories(const char* /*registration_name*/,
                                                       const OrtApiBase* base,
                                                       const OrtLogger* /*logger*/,
                                                       OrtEpFactory** factories, size_t most,
                                                       size_t* count) {
  const OrtApi* api = base->GetApi(ORT_API_VERSION);
  if (api == nullptr) {
    const std::string message =
        "Tilewright needs ONNX Runtime 1." + std::to_string(ORT_API_VERSION) + " or later";
    return base->GetApi(1)->CreateStatus(ORT_EP_FAIL, message.c_str());
  }
  Ort::InitApi(api);
  return tilewright::onnx::status_of([&] {
    *count = std::min<size_t>(most, 1);
    if (*count == 1) factories[0] = new tilewright::onnx::Factory(base->GetVersionString());
  });
}

extern "C" TILEWRIGHT_API OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
  delete static_cast<tilewright::onnx::Factory*>(factory);
  return nullptr;
}
// NOLINTEND(readability-identifier-naming)
