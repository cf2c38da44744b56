#include "core/base/log.hpp"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <unordered_set>

namespace tilewright {
namespace {

LogLevel level_from_environment() {
  const char* variable = std::getenv("TILEWRIGHT_LOG");
  const std::string_view name = variable != nullptr ? variable : "";
  if (name == "debug") return LogLevel::debug;
  return name == "silent" ? LogLevel::silent : LogLevel::warning;
}

struct Log {
  std::atomic<LogLevel> level = level_from_environment();
  std::recursive_mutex mutex;
  LogCallback callback;
  std::unordered_set<std::string> warnings;
};

// Never destroyed: other static objects' destructors may log.
Log& the_log() {
  static Log& log = *new Log;
  return log;
}

}  // namespace

void set_log_level(LogLevel level) { the_log().level = level; }

void set_log_callback(LogCallback callback) {
  const std::lock_guard lock(the_log().mutex);
  the_log().callback = std::move(callback);
}

bool core::is_logged(LogLevel level) { return level >= the_log().level; }

void core::log(LogLevel level, std::string_view message) {
  if (!is_logged(level)) return;
  const std::lock_guard lock(the_log().mutex);
  if (the_log().callback) return the_log().callback(level, message);
  const std::string line =
      fmt::format("tilewright: {}{}\n", level == LogLevel::warning ? "warning: " : "", message);
  std::fputs(line.c_str(), stderr);
}

void core::warn_once(const std::string& message) {
  const std::lock_guard lock(the_log().mutex);
  if (the_log().warnings.insert(message).second) log(LogLevel::warning, message);
}

}  // namespace tilewright
