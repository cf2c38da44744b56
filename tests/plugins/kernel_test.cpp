#include "tests/plugins/kernel_test.hpp"

#include <fmt/format.h>

#include "core/base/math.hpp"

namespace tilewright::test {
namespace {

constexpr std::string_view kHelpers = R"(
#define DATA argument_u64(0)
FN u64 word_address(i32 i) { return DATA + u64(i) * u64(4); }
FN u32 word(i32 i) { return load_u32(word_address(i)); }
FN void set_word(i32 i, u32 value) { store_u32(word_address(i), value); }
)";

}  // namespace

TestKernel::TestKernel(core::Device& device, const KernelSource& source)
    : device_(device), arguments_(source.arguments) {
  core::Target target = device.target();
  if (!source.target.empty()) target.name = source.target;
  const core::KernelText text{"test_kernel", std::string(kHelpers) + source.text, {}};
  core::Launch launch(text, core::Binding::generic, false);
  launch.grid(1, source.subgroups * target.subgroup_size)
      .address("UNUSED", {core::Place::Memory::scratch, 0, 0});
  for (size_t i = 0; i < arguments_.size(); ++i) launch.extent(fmt::format("UNUSED_{}", i), 0);
  if (source.matrix) launch.matrix(*source.matrix);

  const std::string bytes = core::compile(device.plugin(), target, launch).bytes;
  kernel_ = device.load({.struct_size = sizeof(TwBinary),
                         .name = text.name.c_str(),
                         .bytes = bytes.data(),
                         .size = bytes.size(),
                         .workgroup_size = static_cast<uint32_t>(launch.workgroup_size()),
                         .argument_bytes = static_cast<uint32_t>(launch.argument_bytes()),
                         .cluster_size = 1});
}

void TestKernel::launch(core::StreamHandle stream, core::Address data, uint32_t workgroups) const {
  Words block = {static_cast<uint32_t>(data), static_cast<uint32_t>(data >> 32)};
  block.insert(block.end(), arguments_.begin(), arguments_.end());
  block.push_back(0);
  device_.launch(stream, {sizeof(TwLaunch), kernel_.get(), block.data(), workgroups});
}

core::Buffer to_device(core::Device& device, const Words& words) {
  const core::Buffer buffer = device.allocate(std::ssize(words) * 4);
  device.upload(nullptr, buffer.address(), words.data(), buffer.bytes());
  device.synchronize(nullptr);
  return buffer;
}

Words to_host(core::Device& device, const core::Buffer& buffer, core::StreamHandle stream) {
  Words words(buffer.bytes() / 4);
  device.download(stream, words.data(), buffer.address(), buffer.bytes());
  return words;
}

Words KernelTest::run(const KernelSource& source, const Words& data, uint32_t workgroups) const {
  const core::Buffer buffer = to_device(core_device(), data);
  TestKernel(core_device(), source).launch(nullptr, buffer.address(), workgroups);
  return to_host(core_device(), buffer);
}

std::vector<Words> KernelTest::evaluate(const std::vector<std::string>& expressions, const Words& a,
                                        const Words& b, const std::string& target,
                                        const std::string& functions) const {
  const size_t count = a.size();
  std::string text = fmt::format(R"(KERNEL {{
    i32 i = workgroup_id() * WORKGROUP_SIZE + thread_id();
    if (i >= {0}) return;
    u32 a = word(i), b = word({0} + i);
    f32 x = bits_f32(a), y = bits_f32(b);)",
                                 count);
  for (size_t j = 0; j < expressions.size(); ++j) {
    text += fmt::format("\nset_word({} + i, u32({}));", (2 + j) * count, expressions[j]);
  }
  Words data = a;
  data.insert(data.end(), b.begin(), b.end());
  data.resize((2 + expressions.size()) * count);
  data = run({.text = functions + text + "}", .target = target}, data,
             core::ceil_div(std::ssize(a), 2 * lanes()));

  std::vector<Words> results;
  for (auto first = data.begin() + 2 * count; first != data.end(); first += count) {
    results.emplace_back(first, first + count);
  }
  return results;
}

}  // namespace tilewright::test
