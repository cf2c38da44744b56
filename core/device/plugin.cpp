#include "core/device/plugin.hpp"

#include <tilewright/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "core/base/source_digest.hpp"

namespace tilewright::core {
namespace {

template <class... Entries>
bool all_present(Entries... entries) {
  return ((entries != nullptr) && ...);
}

bool is_complete(const TwPlugin& t) {
  return all_present(t.name, t.prelude, t.last_error, t.describe_target, t.compiler_version,
                     t.compile, t.count_devices, t.describe_device, t.open_device, t.close_device,
                     t.allocate, t.release, t.available_memory, t.upload, t.download, t.copy,
                     t.fill, t.create_stream, t.destroy_stream, t.synchronize, t.describe_stream,
                     t.keep_with_capture, t.create_event, t.destroy_event, t.record_event,
                     t.elapsed_seconds, t.begin_recording, t.end_recording, t.replay,
                     t.destroy_recording, t.load, t.unload, t.launch);
}

}  // namespace

Plugin::Plugin(const TwPlugin* table) {
  if (table == nullptr) throw Error("its start-up failed");
  if (table->abi_major != TW_ABI_MAJOR) {
    throw Error(fmt::format("it is built for plugin ABI {}, and this library has ABI {}",
                            table->abi_major, TW_ABI_MAJOR));
  }
  std::memcpy(&table_, table, std::min(table->struct_size, sizeof table_));
  if (!is_complete(table_)) throw Error("its table lacks a required entry");
  name_ = table_.name;
  prelude_digest_ = source_digest(table_.prelude);
}

std::optional<Target> Plugin::find_target(const std::string& name) const {
  TwTarget target{.struct_size = sizeof(TwTarget)};
  const TwStatus status = table_.describe_target(name.c_str(), &target);
  if (status == TW_INVALID) return std::nullopt;
  check(status);
  return Target::from_abi(name_, target);
}

std::optional<std::string> Plugin::compiler_version() const {
  const BackendCall scope;
  const char* version = nullptr;
  if (table_.compiler_version(&version) != TW_OK) return std::nullopt;
  return version;
}

std::string Plugin::compile(const TwSource& source) const {
  std::string binary;
  const auto receive = [](void* context, const void* bytes, size_t size) {
    static_cast<std::string*>(context)->append(static_cast<const char*>(bytes), size);
  };
  const BackendCall scope;
  if (table_.compile(&source, receive, &binary) != TW_OK) {
    throw CompileError(fmt::format("{}: cannot compile {} for {}: {}", name_, source.name,
                                   source.target, table_.last_error()));
  }
  return binary;
}

void Plugin::fail(TwStatus status) const {
  const std::string message = fmt::format("{}: {}", name_, table_.last_error());
  switch (status) {
    case TW_INVALID:
      throw InvalidArgument(message);
    case TW_OUT_OF_MEMORY:
      throw OutOfMemory(message);
    case TW_COMPILE_FAILED:
      throw CompileError(message);
    case TW_DEVICE_LOST:
      throw DeviceLost(message);
    default:
      throw Error(message);
  }
}

}  // namespace tilewright::core
