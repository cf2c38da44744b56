#include "core/dispatch/jit.hpp"

#include <tilewright/error.hpp>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <list>
#include <mutex>
#include <unordered_map>
#include <unordered_set>

#include "core/base/hash.hpp"
#include "core/base/log.hpp"

namespace tilewright::core {
namespace {

// No source starts with a zero byte.
constexpr char kPrecompiledMark = '\0';

bool is_switched_on(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && std::string_view(value) == "1";
}

// They are part of a binary's key, so one with line information never stands for one without.
std::string keyed_definitions(const Target& target, const Launch& launch) {
  static const bool has_line_info = is_switched_on("TILEWRIGHT_LINE_INFO");
  return launch.definitions(target) + (has_line_info ? "#define TW_LINE_INFO 1\n" : "");
}

std::shared_ptr<const Module> load(Device& device, const Launch& launch, Binary binary) {
  Kernel kernel =
      device.load({.struct_size = sizeof(TwBinary),
                   .name = launch.text().name.c_str(),
                   .bytes = binary.bytes.data(),
                   .size = binary.bytes.size(),
                   .workgroup_size = static_cast<uint32_t>(launch.workgroup_size()),
                   .argument_bytes = static_cast<uint32_t>(launch.argument_bytes()),
                   .dynamic_shared_bytes = static_cast<uint32_t>(launch.dynamic_shared_bytes()),
                   .cluster_size = static_cast<uint32_t>(launch.cluster_size())});
  const int64_t bytes = device.kernel_bytes(binary.bytes.size());
  return std::make_shared<Module>(Module{std::move(kernel), std::move(binary), bytes});
}

}  // namespace

KernelText precompiled_kernel(std::string name, std::string_view binary) {
  const std::string text = kPrecompiledMark + std::string(binary);
  return {std::move(name), text, digest({text})};
}

std::string binary_key(const Plugin& plugin, const Target& target, const Launch& launch) {
  return digest({plugin.name(), target.name, plugin.prelude_digest(),
                 keyed_definitions(target, launch), launch.text().digest});
}

bool reports_spills() {
  static const bool is_on = is_switched_on("TILEWRIGHT_REPORT_SPILLS");
  return is_on;
}

Binary compile(const Plugin& plugin, const Target& target, const Launch& launch) {
  if (const std::string& text = launch.text().text; text.starts_with(kPrecompiledMark)) {
    return {binary_key(plugin, target, launch), text.substr(1),
            plugin.compiler_version().value_or("")};
  }
  const auto start = std::chrono::steady_clock::now();
  const std::string definitions =
      keyed_definitions(target, launch) + (reports_spills() ? "#define TW_REPORT_SPILLS 1\n" : "");
  std::string bytes = plugin.compile({.struct_size = sizeof(TwSource),
                                      .target = target.name.c_str(),
                                      .name = launch.text().name.c_str(),
                                      .definitions = definitions.c_str(),
                                      .text = launch.text().text.c_str()});
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  log_debug("compiled {} for {} in {:.0f} ms", launch.text().name, target.name, time.count());
  return {binary_key(plugin, target, launch), std::move(bytes),
          plugin.compiler_version().value_or("")};
}

class Jit::Modules {
 public:
  Modules(BinaryStore* store, int64_t retained_bytes) : store_(store), room_(retained_bytes) {}

  std::shared_ptr<const Module> get(Device& device, const Launch& launch, bool may_compile) {
    const std::string key = binary_key(device.plugin(), device.target(), launch);
    const std::string id = id_of(device, launch, key);
    if (auto module = find_or_claim(id, may_compile)) return module;
    std::shared_ptr<const Module> module;
    try {
      module = load_stored(device, launch, key);
      if (!module && may_compile) {
        ++compile_count;
        module = compile_and_load(device, launch);
      }
    } catch (...) {
      publish(id, nullptr, may_compile);
      throw;
    }
    publish(id, module, may_compile);
    return module;
  }

  void reject(Device& device, const Launch& launch, std::string reason) {
    const std::string key = binary_key(device.plugin(), device.target(), launch);
    const std::lock_guard lock(mutex_);
    rejected_[id_of(device, launch, key)] = std::move(reason);
  }

  std::atomic<int64_t> compile_count = 0;

 private:
  static std::string id_of(const Device& device, const Launch& launch, const std::string& key) {
    return fmt::format("{} {} {}", fmt::ptr(&device), key, launch.dynamic_shared_bytes());
  }

  // Only a thread that may compile claims the module, or waits for another's claim.
  std::shared_ptr<const Module> find_or_claim(const std::string& id, bool may_compile) {
    std::unique_lock lock(mutex_);
    if (const auto found = rejected_.find(id); found != rejected_.end()) {
      throw CompileError(found->second);
    }
    if (may_compile) published_.wait(lock, [&] { return !claimed_.contains(id); });
    const auto found = loaded_.find(id);
    std::shared_ptr<const Module> module = found != loaded_.end() ? found->second.lock() : nullptr;
    if (module) {
      const auto recent = std::ranges::find(recent_, module);
      if (recent != recent_.end()) recent_.splice(recent_.begin(), recent_, recent);
    } else if (may_compile) {
      claimed_.insert(id);
    }
    return module;
  }

  void publish(const std::string& id, const std::shared_ptr<const Module>& module, bool claimed) {
    std::list<std::shared_ptr<const Module>> evicted;  // unloaded outside the lock
    const std::lock_guard lock(mutex_);
    if (claimed) claimed_.erase(id);
    published_.notify_all();
    if (!module) return;
    std::erase_if(loaded_, [](const auto& entry) { return entry.second.expired(); });
    loaded_[id] = module;
    recent_.push_front(module);
    room_ -= module->loaded_bytes;
    while (room_ < 0 && recent_.size() > 1) {
      room_ += recent_.back()->loaded_bytes;
      evicted.splice(evicted.end(), recent_, std::prev(recent_.end()));
    }
  }

  // A kernel that the device refuses is of as little use as one that does not compile, and gives
  // way to the next candidate in the same manner.
  static std::shared_ptr<const Module> compile_and_load(Device& device, const Launch& launch) {
    Binary binary = compile(device.plugin(), device.target(), launch);
    try {
      return load(device, launch, std::move(binary));
    } catch (const DeviceLost&) {
      throw;
    } catch (const OutOfMemory&) {
      throw;
    } catch (const Error& error) {
      throw CompileError(fmt::format("cannot load {}: {}", launch.text().name, error.what()));
    }
  }

  std::shared_ptr<const Module> load_stored(Device& device, const Launch& launch,
                                            const std::string& key) {
    std::optional<Binary> binary = store_ != nullptr ? store_->find_binary(key) : std::nullopt;
    if (!binary) return nullptr;
    try {
      return load(device, launch, std::move(*binary));
    } catch (const DeviceLost&) {
      throw;
    } catch (const Error& error) {
      // Such as a binary from a newer toolkit than this driver knows.
      log_debug("the stored binary of {} does not load: {}", launch.text().name, error.what());
      return nullptr;
    }
  }

  BinaryStore* store_;
  int64_t room_;  ///< the bytes that `recent_` can still take
  std::mutex mutex_;
  std::condition_variable published_;
  std::unordered_set<std::string> claimed_;
  std::unordered_map<std::string, std::string> rejected_;  ///< with the reason
  std::unordered_map<std::string, std::weak_ptr<const Module>> loaded_;
  std::list<std::shared_ptr<const Module>> recent_;
};

Jit::Jit(BinaryStore* store, int64_t retained_bytes)
    : modules_(std::make_unique<Modules>(store, retained_bytes)) {}

Jit::~Jit() = default;

std::shared_ptr<const Module> Jit::module(Device& device, const Launch& launch) {
  return modules_->get(device, launch, true);
}

std::shared_ptr<const Module> Jit::compiled_module(Device& device, const Launch& launch) {
  try {
    return modules_->get(device, launch, false);
  } catch (const CompileError&) {
    return nullptr;  // it has been rejected
  }
}

void Jit::reject(Device& device, const Launch& launch, std::string reason) {
  modules_->reject(device, launch, std::move(reason));
}

int64_t Jit::compile_count() const { return modules_->compile_count; }

}  // namespace tilewright::core
