// Runs a test once on each backend.
#pragma once

#include <tilewright/device.hpp>

#include <gtest/gtest.h>

#include <string>

#include "core/device/device.hpp"

namespace tilewright::test {

/// Derive a fixture from this, write TEST_P, and end with TILEWRIGHT_ON_EACH_BACKEND(Fixture). On
/// a backend that has no device, the tests say that they were skipped.
class DeviceTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;
  Device device() const { return device_; }
  core::Device& core_device() const { return *device_.internal(); }

 private:
  Device device_;
};

}  // namespace tilewright::test

#define TILEWRIGHT_ON_EACH_BACKEND(Fixture)                              \
  INSTANTIATE_TEST_SUITE_P(, Fixture, testing::Values("vulkan", "cuda"), \
                           [](const auto& backend) { return backend.param; })
