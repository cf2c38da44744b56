#include "tests/support/devices.hpp"

#include <tilewright/error.hpp>

namespace tilewright::test {

void DeviceTest::SetUp() {
  try {
    device_ = Device(GetParam());
  } catch (const InvalidArgument& error) {
    // Lavapipe runs anywhere, so a run without Vulkan is a broken set-up, unless it has a GPU.
    if (GetParam() == "vulkan" && !Device::best().description().is_gpu) FAIL() << error.what();
    GTEST_SKIP() << error.what();
  }
}

}  // namespace tilewright::test
