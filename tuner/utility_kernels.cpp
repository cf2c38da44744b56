#include "tuner/utility_kernels.hpp"

#include <fmt/format.h>

#include <limits>
#include <map>
#include <string>

#include "core/base/source_digest.hpp"
#include "embedded_files.hpp"

namespace tilewright::tuner {
namespace {

using Texts = std::map<std::string_view, core::KernelText>;

Texts read_texts() {
  Texts texts;
  for (const EmbeddedFile& file : kEmbeddedFiles) {
    const std::string_view name = file.path.substr(0, file.path.find('.'));
    texts[name] = {.name = "tuner_" + std::string(name.substr(name.find('/') + 1)),
                   .text = fmt::format("#define idx i64\n#line 1 \"{}\"\n{}", file.path, file.text),
                   .digest = core::source_digest(file.text)};
  }
  return texts;
}

}  // namespace

// Neither static is ever destroyed: a worker may still be tuning while the process exits.

core::Launch utility_launch(std::string_view name) {
  static const auto& texts = *new Texts(read_texts());
  return {texts.at(name), core::Binding::generic, /*wide_indices=*/true};
}

std::shared_ptr<const core::Executable> build_utility(core::Device& device, core::Plan plan) {
  static auto& jit = *new core::Jit(nullptr, std::numeric_limits<int64_t>::max());
  return core::Executable::build(jit, device, std::move(plan));
}

std::shared_ptr<const core::Executable> build_utility(core::Device& device, core::Launch launch) {
  core::Plan plan;
  plan.launches.push_back(std::move(launch));
  return build_utility(device, std::move(plan));
}

}  // namespace tilewright::tuner
