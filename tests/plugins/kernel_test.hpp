// Runs a kernel text on a device, with no operator, plan or cache in between.
#pragma once

#include <gmock/gmock.h>

#include <span>
#include <vector>

#include "core/dispatch/jit.hpp"
#include "tests/support/devices.hpp"

namespace tilewright::test {

using Words = std::vector<uint32_t>;

struct KernelSource {
  /// It may use DATA, the address that it is launched on, and word(i) and set_word(i, value) there.
  std::string text;
  int subgroups = 2;
  /// 32-bit arguments, which follow DATA from byte 8 on.
  Words arguments;
  std::optional<core::MatrixShape> matrix;
  /// Empty for the device's own.
  std::string target;
};

class TestKernel {
 public:
  TestKernel(core::Device& device, const KernelSource& source);

  void launch(core::StreamHandle stream, core::Address data, uint32_t workgroups = 1) const;
  void set_arguments(const Words& arguments) { arguments_ = arguments; }

 private:
  core::Device& device_;
  Words arguments_;
  core::Kernel kernel_;
};

core::Buffer to_device(core::Device& device, const Words& words);
Words to_host(core::Device& device, const core::Buffer& buffer,
              core::StreamHandle stream = nullptr);

class KernelTest : public DeviceTest {
 protected:
  int lanes() const { return core_device().target().subgroup_size; }
  /// What the kernel leaves of `data`.
  Words run(const KernelSource& source, const Words& data, uint32_t workgroups = 1) const;
  /// For each expression of the words `a` and `b`, its value for each pair. It may call what
  /// `functions` defines.
  std::vector<Words> evaluate(const std::vector<std::string>& expressions, const Words& a,
                              const Words& b, const std::string& target = {},
                              const std::string& functions = {}) const;
};

}  // namespace tilewright::test
