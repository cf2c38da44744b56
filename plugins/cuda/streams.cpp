// Streams, events and graphs. The ABI's handles are the driver's own.
#include "plugins/cuda/backend.hpp"

namespace tilewright::cuda {
namespace {

using cuda::native;
CUevent native(TwEvent* event) { return reinterpret_cast<CUevent>(event); }
CUgraphExec native(TwRecording* recording) { return reinterpret_cast<CUgraphExec>(recording); }

struct Capture {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  cuuint64_t id = 0;
  CUgraph graph = nullptr;
};

// The application's capture, or our own recording.
Capture capture_of(TwDevice* device, TwStream* stream) {
  if (const Recorder* recorder = device->recorders.find(stream)) {
    return {CU_STREAM_CAPTURE_STATUS_ACTIVE, recorder->id(), recorder->graph()};
  }
  Capture capture;
  check(driver().stream_capture_info(native(stream), &capture.status, &capture.id, &capture.graph,
                                     nullptr, nullptr),
        "querying the stream");
  if (capture.status == CU_STREAM_CAPTURE_STATUS_INVALIDATED) {
    throw plugin::Failure(TW_FAILED, "the stream's capture was invalidated by an earlier error");
  }
  return capture;
}

void create_stream(TwDevice* device, TwStream** stream) {
  const BesideCaptures scope(device->context);
  CUstream created = nullptr;
  check(driver().cuStreamCreate(&created, CU_STREAM_NON_BLOCKING), "creating a stream");
  *stream = reinterpret_cast<TwStream*>(created);
}

void destroy_stream(TwDevice* device, TwStream* stream) {
  const BesideCaptures scope(device->context);
  driver().cuStreamDestroy(native(stream));
}

void synchronize(TwDevice* device, TwStream* stream) {
  const BesideCaptures scope(device->context);
  check(driver().cuStreamSynchronize(native(stream)), "waiting for the device");
}

void describe_stream(TwDevice* device, TwStream* stream, TwStreamState* result) {
  const CurrentContext scope(device->context);
  const Capture capture = capture_of(device, stream);
  TwStreamState state{};
  if (capture.status == CU_STREAM_CAPTURE_STATUS_NONE) {
    unsigned long long id = 0;
    check(driver().cuStreamGetId(native(stream), &id), "identifying the stream");
    state.id = id;
  } else {
    // Within one capture the handle tells streams apart, but for the one that each thread has.
    static thread_local const char this_thread = 0;
    const bool per_thread = native(stream) == CU_STREAM_PER_THREAD;
    state.id =
        per_thread ? reinterpret_cast<uint64_t>(&this_thread) : reinterpret_cast<uint64_t>(stream);
    state.capture_id = capture.id + 1;
  }
  plugin::copy_struct(result, state);
}

// Executable graphs inherit their graph's references to a user object.
void keep_with_capture(TwDevice* device, TwStream* stream, TwReleaseCallback release,
                       void* context) {
  const CurrentContext scope(device->context);
  CUgraph graph = capture_of(device, stream).graph;
  if (graph == nullptr) throw plugin::Failure(TW_INVALID, "the stream is not being captured");
  CUuserObject object = nullptr;
  check(
      driver().cuUserObjectCreate(&object, context, release, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC),
      "tying memory to a graph");
  check(driver().cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE),
        "tying memory to a graph");
}

void create_event(TwDevice* device, TwEvent** event) {
  const BesideCaptures scope(device->context);
  CUevent created = nullptr;
  check(driver().cuEventCreate(&created, CU_EVENT_DEFAULT), "creating an event");
  *event = reinterpret_cast<TwEvent*>(created);
}

void destroy_event(TwDevice* device, TwEvent* event) {
  const BesideCaptures scope(device->context);
  driver().cuEventDestroy(native(event));
}

void record_event(TwDevice* device, TwStream* stream, TwEvent* event) {
  const CurrentContext scope(device->context);
  check(driver().cuEventRecord(native(event), native(stream)), "recording an event");
}

void wait_event(TwDevice* device, TwStream* stream, TwEvent* event) {
  const CurrentContext scope(device->context);
  check(driver().cuStreamWaitEvent(native(stream), native(event), CU_EVENT_WAIT_DEFAULT),
        "making a stream wait");
}

void query_event(TwDevice* device, TwEvent* event, uint32_t* is_complete) {
  const BesideCaptures scope(device->context);
  const CUresult result = driver().cuEventQuery(native(event));
  if (result != CUDA_ERROR_NOT_READY) check(result, "querying an event");
  *is_complete = result == CUDA_SUCCESS ? 1 : 0;
}

void elapsed_seconds(TwDevice* device, TwEvent* start, TwEvent* end, double* seconds) {
  const BesideCaptures scope(device->context);
  float milliseconds = 0;
  check(driver().cuEventSynchronize(native(end)), "waiting for the device");
  check(driver().event_elapsed_time(&milliseconds, native(start), native(end)), "reading a time");
  *seconds = milliseconds * 1e-3;
}

void begin_recording(TwDevice* device, TwStream* stream) {
  const BesideCaptures scope(device->context);
  device->recorders.begin(stream, device->context);
}

void end_recording(TwDevice* device, TwStream* stream, TwRecording** recording) {
  const BesideCaptures scope(device->context);
  const std::unique_ptr<Recorder> recorder = device->recorders.end(stream);
  CUgraphExec executable = nullptr;
  check(driver().cuGraphInstantiate(&executable, recorder->graph(), 0), "instantiating a graph");
  *recording = reinterpret_cast<TwRecording*>(executable);
}

void replay(TwDevice* device, TwStream* stream, TwRecording* recording) {
  const BesideCaptures scope(device->context);
  check(driver().cuGraphLaunch(native(recording), native(stream)), "launching a graph");
}

void destroy_recording(TwDevice* device, TwRecording* recording) {
  const BesideCaptures scope(device->context);
  driver().cuGraphExecDestroy(native(recording));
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

}  // namespace tilewright::cuda
