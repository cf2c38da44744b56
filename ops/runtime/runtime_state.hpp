#pragma once

#include <tilewright/runtime.hpp>

#include <memory>

#include "core/base/process.hpp"
#include "core/dispatch/dispatcher.hpp"

namespace tilewright::tuner {
class Tuner;
}

namespace tilewright::ops {

/// What the copies of a Runtime share: a dispatcher whose selector is the tuner.
class RuntimeState {
 public:
  explicit RuntimeState(Settings settings);
  ~RuntimeState();

  const Settings& settings() const { return settings_; }
  core::Dispatcher& dispatcher() {
    core::refuse_forked_child();
    return dispatcher_;
  }
  tuner::Tuner& tuner() {
    core::refuse_forked_child();
    return *tuner_;
  }

  /// The stored winner, else the best guess. It compiles and runs nothing.
  core::Candidate current_choice(const core::Request& request, core::Device& device);

 private:
  Settings settings_;
  std::unique_ptr<tuner::Tuner> tuner_;
  core::Dispatcher dispatcher_;
};

}  // namespace tilewright::ops
