// The ROCm backend: the HIP runtime, with kernels compiled by HIPRTC.
#include <tilewright/plugin.hpp>

#include "plugins/rocm/compiler.hpp"
#include "plugins/rocm/device.hpp"
#include "plugins/rocm/targets.hpp"

namespace tilewright::rocm {
namespace {

void describe_target(const char* name, TwTarget* target) {
  plugin::copy_struct(target, typical_target(name));
}

void give_compiler_version(const char** version) { *version = compiler_version().c_str(); }

void give_binary(const TwSource* source, TwBytesCallback receive, void* context) {
  const std::string binary = compile(*source);
  receive(context, binary.data(), binary.size());
}

TwPlugin make_table() {
  TwPlugin table{.struct_size = sizeof(TwPlugin),
                 .abi_major = TW_ABI_MAJOR,
                 .abi_minor = TW_ABI_MINOR,
                 .name = "rocm",
                 .prelude = prelude(),
                 .last_error = plugin::last_error,
                 .describe_target = plugin::entry<describe_target>,
                 .compiler_version = plugin::entry<give_compiler_version>,
                 .compile = plugin::entry<give_binary>};
  add_devices(table);
  add_memory(table);
  add_streams(table);
  add_kernels(table);
  return table;
}

}  // namespace
}  // namespace tilewright::rocm

const TwPlugin* tilewright_plugin() {
  static const TwPlugin table = tilewright::rocm::make_table();
  return &table;
}
