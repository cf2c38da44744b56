#include "cache/cache.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "cache/layer.hpp"
#include "cache/schema.hpp"
#include "cache/tables.hpp"

namespace tilewright::cache {

/// From the top: what is in memory only, the writable file, other hosts' files, shipped ones.
class Cache::Layers {
 public:
  using Visit = std::function<void(Database&, const std::string& path)>;

  explicit Layers(Options options) : options_(std::move(options)) {
    const Complain complaint = std::bind_front(&Layers::complain, this);
    for (const std::string& path : options_.readonly_paths) {
      shipped_.push_back(std::make_unique<ReadonlyLayer>(anchored(path), complaint));
    }
    if (options_.path.empty()) return;
    options_.path = anchored(options_.path);
    const WritableLayer::Options writable{
        .path = options_.path,
        .host = options_.host.value_or(this_host()),
        .on_network = options_.on_network.value_or(is_on_network_filesystem(options_.path)),
        .busy_timeout_ms = options_.busy_timeout_ms};
    writable_.emplace(writable, complaint);
    unlocked_.emplace(options_.path, kSayNothing);
  }

  void read(const Visit& visit) {
    const auto at = [&](const std::string& path) -> Work {
      return [&](Database& database) { visit(database, path); };
    };
    if (const std::lock_guard lock(memory_mutex_); memory_) at(options_.path)(*memory_);
    if (writable_) {
      // It may be locked, or have been written before hosts shared it.
      if (!writable_->read(at(options_.path))) unlocked_->read(at(options_.path));
      for (ReadonlyLayer* layer : hosts()) layer->read(at(layer->path()));
    }
    for (const auto& layer : shipped_) layer->read(at(layer->path()));
  }

  /// A layer that fails and is tried again may repeat itself, which does no harm.
  template <class Read>
  auto collect(Read read_layer) {
    std::invoke_result_t<Read, Database&> all;
    read([&](Database& database, const std::string& path) {
      for (auto& record : read_layer(database)) {
        if constexpr (requires { record.file; }) record.file = path;
        all.push_back(std::move(record));
      }
    });
    return all;
  }

  /// Returns why the records are not in the file, or nothing.
  std::optional<std::string> write(const Records& records, Caller caller) {
    const std::lock_guard writing(write_mutex_);
    const Work add = [&](Database& database) {
      if (const std::lock_guard lock(memory_mutex_); memory_) merge_records(database, *memory_);
      write_records(database, records);
    };
    const auto trouble = writable_ ? writable_->write(add, caller) : "there is no file";
    const std::lock_guard lock(memory_mutex_);
    if (trouble) {
      keep_in_memory(records);
    } else {
      memory_.reset();
    }
    return trouble;
  }

  std::optional<std::string> save(Caller caller) {
    if (const std::lock_guard lock(memory_mutex_); !writable_ || !memory_) return std::nullopt;
    const std::optional<std::string> trouble = write({}, caller);
    if (!trouble) return std::nullopt;
    return fmt::format("it could not be stored in the cache {}: {}", options_.path, *trouble);
  }

  void complain(const std::string& path, const std::string& trouble) {
    const std::lock_guard lock(complaints_mutex_);
    if (complained_of_.insert(path).second && options_.warn) {
      options_.warn(fmt::format("the cache {} {}", path, trouble));
    }
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr auto kSayNothing = [](const std::string&, const std::string&) {};

  // Read without locks, another host's file may seem damaged for a moment: that is no news.
  std::vector<ReadonlyLayer*> hosts() {
    const std::lock_guard lock(hosts_mutex_);
    if (Clock::now() >= next_listing_) {
      next_listing_ = Clock::now() + std::chrono::seconds(10);
      for (const std::string& path : host_files(options_.path)) {
        hosts_.try_emplace(path, path, kSayNothing);
      }
    }
    std::vector<ReadonlyLayer*> layers;
    for (auto& [path, layer] : hosts_) layers.push_back(&layer);
    return layers;
  }

  void keep_in_memory(const Records& records) {
    try {
      if (!memory_) {
        Database database = Database::in_memory();
        database.run("PRAGMA max_page_count = 65536");  // 256 MiB
        migrate(database);
        memory_ = std::move(database);
      }
      memory_->write_transaction([&] { write_records(*memory_, records); });
    } catch (const FileError& error) {
      complain("in memory", fmt::format("takes no more ({})", error.what()));
    }
  }

  Options options_;
  std::mutex complaints_mutex_;
  std::set<std::string> complained_of_;

  std::mutex memory_mutex_;
  std::optional<Database> memory_;
  std::mutex write_mutex_;
  std::optional<WritableLayer> writable_;
  std::optional<ReadonlyLayer> unlocked_;  ///< the same file

  std::mutex hosts_mutex_;
  std::map<std::string, ReadonlyLayer> hosts_;
  Clock::time_point next_listing_;
  std::vector<std::unique_ptr<ReadonlyLayer>> shipped_;
};

Cache::Cache(Options options) : layers_(std::make_unique<Layers>(std::move(options))) {}
Cache::~Cache() { close(); }

std::vector<Winner> Cache::winners(const std::string& line, const Scope& scope) {
  return layers_->collect([&](Database& database) { return read_winners(database, line, scope); });
}

std::vector<std::string> Cache::family(const std::string& family, const Scope& scope) {
  return layers_->collect([&](Database& database) { return read_family(database, family, scope); });
}

std::vector<std::string> Cache::tuned_lines(const std::string& operator_name, const Scope& scope) {
  return layers_->collect(
      [&](Database& database) { return read_operator(database, operator_name, scope); });
}

std::vector<Range> Cache::ranges(const std::string& family, const Scope& scope) {
  return layers_->collect([&](Database& database) { return read_ranges(database, family, scope); });
}

std::vector<Fault> Cache::faults(const std::string& line, const Scope& scope) {
  return layers_->collect([&](Database& database) { return read_faults(database, line, scope); });
}

std::optional<Binary> Cache::binary(const std::string& key) {
  std::optional<Binary> result;
  layers_->read([&](Database& database, const std::string& path) {
    if (result) return;
    std::optional<CheckedBinary> found = read_binary(database, key);
    if (!found) return;
    if (found->intact) {
      result = std::move(found->binary);
    } else {
      layers_->complain(path, "holds a damaged binary, which will not be used");
    }
  });
  return result;
}

bool Cache::store(const Records& records) { return !layers_->write(records, Caller::call); }
std::optional<std::string> Cache::save() { return layers_->save(Caller::command); }
void Cache::close() { layers_->save(Caller::call); }

}  // namespace tilewright::cache
