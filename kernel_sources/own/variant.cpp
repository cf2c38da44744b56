#include <tilewright/error.hpp>

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "core/base/hash.hpp"
#include "core/base/source_digest.hpp"
#include "core/base/text.hpp"
#include "kernel_sources/own/problem.hpp"

namespace tilewright::kernels {
namespace {

class Case final : public KernelCase {
 public:
  Case(const core::Problem& problem, const Target& target, const Config& config)
      : problem_(problem), target_(target), config_(config) {}

  int64_t operator[](std::string_view parameter) const override {
    const auto found = std::ranges::find(config_.items(), parameter, &Config::Item::first);
    if (found == config_.items().end()) {
      throw InvalidArgument(fmt::format("the definition has no parameter '{}'", parameter));
    }
    return found->second;
  }
  const TensorSpec& tensor(std::string_view name) const override {
    return operand_named(problem_, name);
  }
  int subgroup_size() const override { return target_.subgroup_size; }
  int compute_units() const override { return target_.compute_units; }
  int shared_bytes() const override { return target_.shared_bytes; }

 private:
  const core::Problem& problem_;
  const Target& target_;
  const Config& config_;
};

// Never destroyed: a captured graph's plan may outlive the kernel's object.
const core::KernelText& text_of(const KernelDefinition& definition) {
  static auto& mutex = *new std::mutex;
  static auto& texts = *new std::map<std::string, core::KernelText>;
  const std::string text =
      fmt::format("{}#line 1 \"{}\"\n{}\n", kernel_text("common/elements.kernel").text,
                  definition.name, definition.source);
  const core::KernelText kernel{"own_" + definition.name, text, core::source_digest(text)};
  const std::lock_guard lock(mutex);
  return texts.try_emplace(core::digest({text}), kernel).first->second;
}

// Those that depart least from the best guess come first.
std::vector<Config> combinations(const std::vector<KernelDefinition::Parameter>& parameters) {
  using Ranked = std::pair<size_t, Config>;
  std::vector<Ranked> all(1);
  for (const KernelDefinition::Parameter& parameter : parameters) {
    std::vector<Ranked> longer;
    for (const auto& [departure, config] : all) {
      for (size_t i = 0; i < parameter.values.size(); ++i) {
        longer.emplace_back(departure + i, config).second.set(parameter.name, parameter.values[i]);
      }
    }
    all = std::move(longer);
  }
  std::ranges::stable_sort(all, {}, &Ranked::first);
  std::vector<Config> configs(all.size());
  std::ranges::transform(all, configs.begin(), &Ranked::second);
  return configs;
}

}  // namespace

OwnVariant::OwnVariant(KernelDefinition definition)
    : definition_(std::move(definition)),
      text_(text_of(definition_)),
      kind_{"own kernel", fingerprint(), {this}} {}

std::string OwnVariant::fingerprint() { return folder_fingerprint("own"); }

std::string OwnVariant::identity() const {
  std::string space;
  for (const KernelDefinition::Parameter& parameter : definition_.parameters) {
    space += fmt::format("{}={};", parameter.name, fmt::join(parameter.values, ","));
  }
  return core::digest({definition_.name, core::source_digest(definition_.source), space,
                       definition_.backend, fmt::to_string(fmt::join(definition_.inputs, " "))});
}

Fit OwnVariant::fit(const core::Problem& /*problem*/, const Target& target) const {
  if (definition_.backend.empty() || definition_.backend == target.backend) return Fit::good();
  return Fit::refused(
      fmt::format("its source is for {}, not {}", definition_.backend, target.backend));
}

std::vector<Config> OwnVariant::configs(const core::Problem& problem, const Target& target) const {
  std::vector<Config> configs = combinations(definition_.parameters);
  std::erase_if(configs, [&](const Config& config) {
    return definition_.allows && !definition_.allows(Case(problem, target, config));
  });
  return configs;
}

Plan OwnVariant::plan(const core::Problem& problem, const Target& target, const Config& config,
                      Binding binding) const {
  const auto [workgroups, size] = definition_.grid(Case(problem, target, config));
  if (workgroups < 1 || size < 1 || size > target.max_workgroup_size ||
      size % target.subgroup_size != 0) {
    throw InvalidArgument(fmt::format(
        "its grid has {} workgroups of {}; it needs at least 1, of a multiple of {} up to {}",
        workgroups, size, target.subgroup_size, target.max_workgroup_size));
  }
  Launch launch(text_, binding, core::needs_wide_indices(problem));
  launch.grid(workgroups, size);
  for (const auto& [name, value] : config.items()) launch.constant(core::upper_case(name), value);
  for (const Operand& operand : problem.operands()) {
    const std::string name = core::upper_case(operand.name);
    launch.address(name, operand)
        .constant(name + "_DTYPE", operand.dtype)
        .constant(name + "_RANK", operand.rank())
        .constant(name + "_ALIGNMENT", operand.alignment)
        .extents(name + "_SHAPE", operand.shape)
        .extents(name + "_STRIDE", operand.strides);
  }
  Plan plan;
  plan.launches.push_back(std::move(launch));
  return plan;
}

}  // namespace tilewright::kernels
