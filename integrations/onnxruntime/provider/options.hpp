// A session's provider options, as docs/onnx.md describes them.
#pragma once

#include <tilewright/runtime.hpp>

#include <optional>
#include <string>

#include "integrations/onnxruntime/provider/api.hpp"
#include "integrations/onnxruntime/translate/builder.hpp"

namespace tilewright::onnx {

struct Options {
  /// Throws InvalidArgument for an unknown name or value.
  explicit Options(const OrtSessionOptions& session);

  std::optional<Device> device;
  Precision precision = Precision::tf32;
  std::optional<Runtime> runtime;  ///< if an option changes the settings
  Stream stream;
  std::string save_path;
  std::string workload_path;
  bool only_plans = false;
};

}  // namespace tilewright::onnx
