#include "integrations/onnxruntime/provider/stream.hpp"

#include <optional>
#include <utility>

namespace tilewright::onnx {
namespace {

class Notification : public OrtSyncNotificationImpl {
 public:
  Notification(Device device, Stream stream)
      : OrtSyncNotificationImpl{ORT_API_VERSION}, device_(device), stream_(std::move(stream)) {
    Release = kDelete<Notification>;
    Activate = kEntry<&Notification::record>;
    WaitOnDevice = kEntry<&Notification::block>;
    WaitOnHost = kEntry<&Notification::wait>;
  }

 private:
  void record() { event_.emplace(device_, stream_); }
  void wait() {
    if (event_) event_->synchronize();
  }
  // Another provider's stream may be of another backend, and nothing tells which.
  void block(OrtSyncStream* consumer) {
    if (stream_of(consumer).native() != stream_.native() || stream_.native() == nullptr) wait();
  }

  Device device_;
  Stream stream_;
  std::optional<Event> event_;
};

class SyncStream : public OrtSyncStreamImpl {
 public:
  SyncStream(Device device, Stream stream)
      : OrtSyncStreamImpl{ORT_API_VERSION}, device_(device), stream_(std::move(stream)) {
    Release = kDelete<SyncStream>;
    GetHandle = [](OrtSyncStreamImpl* table) noexcept {
      return static_cast<SyncStream*>(table)->stream_.native();
    };
    CreateNotification = kEntry<&SyncStream::create_notification>;
    Flush = kEntry<&SyncStream::flush>;
    OnSessionRunEnd = [](OrtSyncStreamImpl*) noexcept -> OrtStatus* { return nullptr; };
  }

 private:
  void create_notification(OrtSyncNotificationImpl** notification) {
    *notification = new Notification(device_, stream_);
  }
  void flush() { finish(device_, stream_); }

  Device device_;
  Stream stream_;
};

}  // namespace

Stream stream_of(OrtSyncStream* stream) {
  return Stream(stream != nullptr ? Ort::GetApi().SyncStream_GetHandle(stream) : nullptr);
}

void finish(Device device, const Stream& stream) {
  if (!stream.is_capturing(device)) stream.synchronize(device);
}

OrtSyncStreamImpl* new_sync_stream(Device device, Stream stream) {
  return new SyncStream(device, std::move(stream));
}

}  // namespace tilewright::onnx
