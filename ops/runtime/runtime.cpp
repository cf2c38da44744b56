#include <tilewright/error.hpp>
#include <tilewright/runtime.hpp>

#include <fmt/format.h>

#include <cstdlib>
#include <utility>

#include "core/base/log.hpp"
#include "ops/runtime/runtime_state.hpp"
#include "ops/syntax/literals.hpp"
#include "ops/syntax/refusal.hpp"
#include "tuner/tuner.hpp"

namespace tilewright {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

TuningMode mode_named(std::string_view name) {
  if (name.empty() || name == "first-call") return TuningMode::first_call;
  if (name == "background") return TuningMode::background;
  if (name == "off") return TuningMode::off;
  if (name == "cache-only") return TuningMode::cache_only;
  throw InvalidArgument(fmt::format(
      "TILEWRIGHT_TUNING is '{}'; it has to be first-call, background, off or cache-only", name));
}

double number_in(const char* name, double fallback) {
  const std::string text = variable(name);
  if (text.empty()) return fallback;
  return ops::concerning(name, [&] { return ops::parse_real(text); });
}

// The XDG specification has a relative path ignored.
std::string default_cache_path() {
  if (const std::string folder = variable("XDG_CACHE_HOME"); folder.starts_with('/')) {
    return folder + "/tilewright/cache.sqlite";
  }
  const std::string home = variable("HOME");
  return home.empty() ? "" : home + "/.cache/tilewright/cache.sqlite";
}

std::vector<std::string> split_paths(std::string_view list) {
  std::vector<std::string> paths;
  while (!list.empty()) {
    const std::string_view path = list.substr(0, list.find(':'));
    if (!path.empty()) paths.emplace_back(path);
    list.remove_prefix(std::min(list.size(), path.size() + 1));
  }
  return paths;
}

Settings validated(Settings settings) {
  const auto require = [](bool holds, std::string_view name, auto value, std::string_view rule) {
    if (holds) return;
    throw InvalidArgument(fmt::format("Settings::{} is {}; it has to be {}", name, value, rule));
  };
  require(settings.budget_seconds >= 0, "budget_seconds", settings.budget_seconds, "0 or more");
  require(settings.background_share > 0 && settings.background_share <= 1, "background_share",
          settings.background_share, "above 0 and at most 1");
  require(settings.background_memory_bytes >= 0, "background_memory_bytes",
          settings.background_memory_bytes, "0 or more");
  require(settings.loaded_problems >= 1, "loaded_problems", settings.loaded_problems, "1 or more");
  require(settings.loaded_kernel_bytes >= 0, "loaded_kernel_bytes", settings.loaded_kernel_bytes,
          "0 or more");
  require(settings.neighbour_ratio >= 1, "neighbour_ratio", settings.neighbour_ratio, "1 or more");
  return settings;
}

// A forked child has neither the worker's thread nor a right to the cache's connection.
void destroy_unless_forked(ops::RuntimeState* state) {
  if (!core::is_forked_child()) delete state;
}

}  // namespace

Settings Settings::from_environment() {
  Settings settings{.tuning = mode_named(variable("TILEWRIGHT_TUNING")),
                    .cache_path = variable("TILEWRIGHT_CACHE"),
                    .readonly_caches = split_paths(variable("TILEWRIGHT_CACHE_READONLY")),
                    .capture_path = variable("TILEWRIGHT_CAPTURE")};
  settings.budget_seconds = number_in("TILEWRIGHT_BUDGET", settings.budget_seconds);
  settings.neighbour_ratio = number_in("TILEWRIGHT_NEIGHBOUR_RATIO", settings.neighbour_ratio);
  if (settings.cache_path.empty()) settings.cache_path = default_cache_path();
  if (settings.cache_path.empty() && settings.tuning != TuningMode::cache_only) {
    core::warn_once(
        "none of TILEWRIGHT_CACHE, XDG_CACHE_HOME and HOME is set, so what is tuned now will not "
        "outlive this process");
  }
  return settings;
}

Runtime::Runtime(Settings settings)
    : state_(new ops::RuntimeState(validated(std::move(settings))), destroy_unless_forked) {}

// Never destroyed, since static objects may call operators to the very end.
const Runtime& Runtime::shared() {
  static const Runtime& runtime = []() -> const Runtime& {
    const auto* created = new Runtime(Settings::from_environment());
    std::atexit([] {
      if (!core::is_forked_child()) shared().internal().tuner().context().store.cache().close();
    });
    return *created;
  }();
  return runtime;
}

const Settings& Runtime::settings() const { return state_->settings(); }
Statistics Runtime::statistics() const { return state_->tuner().statistics(); }
void Runtime::pause_tuning() const { state_->tuner().background().pause(); }
void Runtime::resume_tuning() const { state_->tuner().background().resume(); }

void Runtime::wait_for_tuning() const {
  state_->tuner().background().wait();
  state_->tuner().finish_generic_forms();
}

void Runtime::freeze_kernels(bool frozen) const { state_->tuner().freeze_kernels(frozen); }

namespace ops {

RuntimeState::RuntimeState(Settings settings)
    : settings_(std::move(settings)),
      tuner_(std::make_unique<tuner::Tuner>(settings_)),
      dispatcher_(*tuner_, settings_) {}

// The worker must not swap a winner into a dispatcher that is going.
RuntimeState::~RuntimeState() { tuner_->background().stop(); }

core::Candidate RuntimeState::current_choice(const core::Request& request, core::Device& device) {
  const auto winners = tuner().context().store.winners(tuner::Job(request, device));
  return winners.empty() ? core::best_guess(request, device.target()) : winners.front().candidate;
}

}  // namespace ops
}  // namespace tilewright
