#pragma once

#include <gmock/gmock.h>

#include <tilewright/error.hpp>
#include <tilewright/log.hpp>
#include <tilewright/runtime.hpp>

#include "tests/support/devices.hpp"
#include "tests/support/temporary_folder.hpp"

namespace tilewright::test {

/// Gives each test a cache of its own, and keeps the warnings.
class TuningFixture : public DeviceTest {
 protected:
  TuningFixture() {
    set_log_callback([this](LogLevel level, std::string_view message) {
      if (level == LogLevel::warning) {
        warnings.emplace_back(message);
      }
    });
  }
  ~TuningFixture() override { set_log_callback({}); }

  /// With no budget, a search ends with the first candidate that is right.
  Settings settings(TuningMode mode = TuningMode::first_call) const {
    return {.tuning = mode, .cache_path = cache_path, .budget_seconds = 0};
  }

  TemporaryFolder folder;
  std::string cache_path = folder / "cache.sqlite";
  std::vector<std::string> warnings;
};

}  // namespace tilewright::test
