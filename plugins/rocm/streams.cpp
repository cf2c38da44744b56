// Streams, events and recordings, which are HIP graphs.
#include <tilewright/plugin.hpp>

#include <atomic>

#include "plugins/rocm/device.hpp"

namespace tilewright::rocm {
namespace {

/// No handle has the top bit.
uint64_t new_stream_id() {
  static std::atomic<uint64_t> next = uint64_t{1} << 63;
  return next++;
}

/// ROCm 6 has no hipStreamGetId, so an application's stream goes by its handle. A later stream may
/// get the same one, but only once the first has finished its work.
uint64_t id_of(TwDevice* device, TwStream* stream) {
  const auto handle = reinterpret_cast<uintptr_t>(stream);
  if (handle <= kLegacyStream) return kLegacyStream;
  if (handle == kPerThreadStream) {
    thread_local const uint64_t id = new_stream_id();
    return id;
  }
  const std::lock_guard lock(device->mutex);
  const auto own = device->own_streams.find(stream);
  return own == device->own_streams.end() ? handle : own->second.id;
}

void create_stream(TwDevice* device, TwStream** stream) {
  const BesideCaptures scope(device);
  TILEWRIGHT_HIP(hipStreamCreateWithFlags, stream, kStreamNonBlocking);
  const std::lock_guard lock(device->mutex);
  device->own_streams[*stream] = {new_stream_id(), nullptr};
}

void destroy_stream(TwDevice* device, TwStream* stream) {
  {
    const std::lock_guard lock(device->mutex);
    device->own_streams.erase(stream);
  }
  const BesideCaptures scope(device);
  TILEWRIGHT_HIP(hipStreamDestroy, stream);
}

void synchronize(TwDevice* device, TwStream* stream) {
  const BesideCaptures scope(device);
  TILEWRIGHT_HIP(hipStreamSynchronize, stream);
}

void describe_stream(TwDevice* device, TwStream* stream, TwStreamState* state) {
  CaptureStatus status = CaptureStatus::none;
  unsigned long long capture = 0;
  const uint64_t id = id_of(device, stream);
  if (id != kLegacyStream) TILEWRIGHT_HIP(hipStreamGetCaptureInfo, stream, &status, &capture);
  plugin::copy_struct(state,
                      {.id = id, .capture_id = status == CaptureStatus::none ? 0 : capture + 1});
}

/// What an application's capture uses is kept for good. Its executable graph may outlive the graph,
/// and HIP does not promise to hand user objects on from one to the other.
void keep_with_capture(TwDevice* device, TwStream* stream, TwReleaseCallback release,
                       void* context) {
  const std::lock_guard lock(device->mutex);
  const auto own = device->own_streams.find(stream);
  if (own != device->own_streams.end() && own->second.recording) {
    own->second.recording->keepsakes.push_back({release, context});
  }
}

void create_event(TwDevice* device, TwEvent** event) {
  const CurrentDevice scope(device);
  TILEWRIGHT_HIP(hipEventCreate, event);
}

void destroy_event(TwDevice* /*device*/, TwEvent* event) { TILEWRIGHT_HIP(hipEventDestroy, event); }

void record_event(TwDevice* device, TwStream* stream, TwEvent* event) {
  const CurrentDevice scope(device);
  TILEWRIGHT_HIP(hipEventRecord, event, stream);
}

void wait_event(TwDevice* device, TwStream* stream, TwEvent* event) {
  const CurrentDevice scope(device);
  TILEWRIGHT_HIP(hipStreamWaitEvent, stream, event, 0);
}

void query_event(TwDevice* device, TwEvent* event, uint32_t* is_complete) {
  const BesideCaptures scope(device);
  const Result result = hip().hipEventQuery(event);
  *is_complete = result == Result::success ? 1 : 0;
  if (result != Result::not_ready) return check(result, "hipEventQuery");
  hip().hipGetLastError();  // or the application would take "not ready" for an error of its own
}

void elapsed_seconds(TwDevice* device, TwEvent* start, TwEvent* end, double* seconds) {
  const BesideCaptures scope(device);
  float milliseconds = 0;
  TILEWRIGHT_HIP(hipEventSynchronize, end);
  TILEWRIGHT_HIP(hipEventElapsedTime, &milliseconds, start, end);
  *seconds = milliseconds * 1e-3;
}

TwDevice::OwnStream& own_stream(TwDevice* device, TwStream* stream) {
  const auto own = device->own_streams.find(stream);
  if (own != device->own_streams.end()) return own->second;
  throw plugin::Failure(TW_INVALID, "only a created stream can record");
}

void begin_recording(TwDevice* device, TwStream* stream) {
  const CurrentDevice scope(device);
  const std::lock_guard lock(device->mutex);
  TwDevice::OwnStream& own = own_stream(device, stream);
  TILEWRIGHT_HIP(hipStreamBeginCapture, stream, CaptureMode::relaxed);
  own.recording = std::make_unique<TwRecording>();
}

void destroy_recording(TwDevice* device, TwRecording* recording) {
  const std::unique_ptr<TwRecording> owner(recording);
  const BesideCaptures scope(device);
  if (recording->executable != nullptr) {
    wait_for_device();
    hip().hipGraphExecDestroy(recording->executable);
  }
  if (recording->graph != nullptr) hip().hipGraphDestroy(recording->graph);
  for (const Keepsake& keepsake : recording->keepsakes) keepsake.release(keepsake.context);
}

void end_recording(TwDevice* device, TwStream* stream, TwRecording** ended) {
  const BesideCaptures scope(device);
  std::unique_lock lock(device->mutex);
  TwRecording* recording = own_stream(device, stream).recording.release();
  lock.unlock();
  if (recording == nullptr) throw plugin::Failure(TW_INVALID, "the stream is not recording");
  try {
    TILEWRIGHT_HIP(hipStreamEndCapture, stream, &recording->graph);
    TILEWRIGHT_HIP(hipGraphInstantiateWithFlags, &recording->executable, recording->graph, 0);
  } catch (const plugin::Failure&) {
    destroy_recording(device, recording);
    throw;
  }
  *ended = recording;
}

void replay(TwDevice* device, TwStream* stream, TwRecording* recording) {
  const CurrentDevice scope(device);
  TILEWRIGHT_HIP(hipGraphLaunch, recording->executable, stream);
}

}  // namespace

void add_streams(TwPlugin& table) {
  table.create_stream = plugin::entry<create_stream>;
  table.destroy_stream = plugin::quiet_entry<destroy_stream>;
  table.synchronize = plugin::entry<synchronize>;
  table.describe_stream = plugin::entry<describe_stream>;
  table.keep_with_capture = plugin::entry<keep_with_capture>;
  table.create_event = plugin::entry<create_event>;
  table.destroy_event = plugin::quiet_entry<destroy_event>;
  table.record_event = plugin::entry<record_event>;
  table.wait_event = plugin::entry<wait_event>;
  table.query_event = plugin::entry<query_event>;
  table.elapsed_seconds = plugin::entry<elapsed_seconds>;
  table.begin_recording = plugin::entry<begin_recording>;
  table.end_recording = plugin::entry<end_recording>;
  table.replay = plugin::entry<replay>;
  table.destroy_recording = plugin::quiet_entry<destroy_recording>;
}

}  // namespace tilewright::rocm
