// Streams and events, as ONNX Runtime's sync streams and notifications.
#pragma once

#include <tilewright/device.hpp>

#include "integrations/onnxruntime/provider/api.hpp"

namespace tilewright::onnx {

/// The default stream for null.
Stream stream_of(OrtSyncStream* stream);

/// Waits for the stream, unless the application is capturing it into a graph.
void finish(Device device, const Stream& stream);

OrtSyncStreamImpl* new_sync_stream(Device device, Stream stream);

}  // namespace tilewright::onnx
