#include "integrations/onnxruntime/provider/options.hpp"

#include <charconv>
#include <string_view>

namespace tilewright::onnx {
namespace {

/// ONNX Runtime files a provider's options under its name, among the session's.
constexpr std::string_view kPrefix = "ep.tilewrightexecutionprovider.";

TuningMode tuning_named(const std::string& name) {
  if (name == "first-call") return TuningMode::first_call;
  if (name == "background") return TuningMode::background;
  if (name == "off") return TuningMode::off;
  if (name == "cache-only") return TuningMode::cache_only;
  throw InvalidArgument("tuning is '" + name +
                        "'; it has to be first-call, background, off or cache-only");
}

Stream stream_at(const std::string& text) {
  const bool is_hex = text.starts_with("0x");
  const char* const end = text.data() + text.size();
  uintptr_t handle = 0;
  const auto [stop, error] =
      std::from_chars(text.data() + (is_hex ? 2 : 0), end, handle, is_hex ? 16 : 10);
  require(error == std::errc() && stop == end,
          "user_compute_stream is '" + text + "'; it has to be a stream's handle, as a number");
  return Stream(reinterpret_cast<void*>(handle));
}

}  // namespace

Options::Options(const OrtSessionOptions& session) {
  OrtKeyValuePairs* entries = nullptr;
  Ort::ThrowOnError(Ort::GetApi().GetSessionOptionsConfigEntries(&session, &entries));
  std::optional<Settings> settings;
  const auto changed = [&]() -> Settings& {
    return settings ? *settings : settings.emplace(Settings::from_environment());
  };
  for (const auto& [key, value] : Ort::KeyValuePairs(entries).GetKeyValuePairs()) {
    if (!key.starts_with(kPrefix)) continue;
    const std::string name = key.substr(kPrefix.size());
    if (name == "device") {
      device = Device(value);
      require(!device->is_host(), "device is 'host'; name one such as cuda or vulkan:1");
    } else if (name == "precision") {
      precision = precision_named(value);
    } else if (name == "tuning") {
      changed().tuning = tuning_named(value);
    } else if (name == "cache") {
      changed().cache_path = value;
    } else if (name == "user_compute_stream") {
      stream = stream_at(value);
    } else if (name == "save") {
      save_path = value;
    } else if (name == "workload") {
      workload_path = value;
    } else if (name == "plan_only") {
      require(value == "0" || value == "1", "plan_only is '" + value + "'; it has to be 0 or 1");
      only_plans = value == "1";
    } else {
      require(name == "device_id",  // by which ONNX Runtime has chosen the device already
              "there is no provider option '" + name +
                  "'; they are device, device_id, precision, tuning, cache, user_compute_stream, "
                  "save, workload and plan_only");
    }
  }
  if (settings) runtime.emplace(*settings);
}

}  // namespace tilewright::onnx
