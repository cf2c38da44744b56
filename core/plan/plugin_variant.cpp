#include "core/plan/plugin_variant.hpp"

#include <tilewright/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "core/base/hash.hpp"
#include "core/base/source_digest.hpp"
#include "core/base/text.hpp"
#include "core/dispatch/jit.hpp"

namespace tilewright::core {
namespace {

/// What an older, shorter struct lacks is zero.
template <class Struct>
Struct current_version_of(const Struct& given) {
  Struct copy{};
  std::memcpy(&copy, &given, std::min(given.struct_size, sizeof copy));
  return copy;
}

KernelText text_of(const TwVariantKernel& kernel) {
  if (kernel.name == nullptr || kernel.bytes == nullptr) throw Error("a kernel lacks a field");
  const std::string bytes(static_cast<const char*>(kernel.bytes), kernel.size);
  return kernel.is_binary != 0 ? precompiled_kernel(kernel.name, bytes)
                               : KernelText{kernel.name, bytes, source_digest(bytes)};
}

TwTarget to_abi(const Target& target) {
  TwTarget abi{.struct_size = sizeof(TwTarget),
               .features = target.features,
               .compute_units = static_cast<uint32_t>(target.compute_units),
               .subgroup_size = static_cast<uint32_t>(target.subgroup_size),
               .max_workgroup_size = static_cast<uint32_t>(target.max_workgroup_size),
               .shared_bytes = static_cast<uint32_t>(target.shared_bytes),
               .dynamic_shared_bytes = static_cast<uint32_t>(target.dynamic_shared_bytes),
               .matrix_shape_count = static_cast<uint32_t>(target.matrix_shapes.size()),
               .cache_bytes = static_cast<uint64_t>(target.cache_bytes),
               .max_unrolled_products = static_cast<uint64_t>(target.max_unrolled_products)};
  target.name.copy(abi.name, sizeof abi.name - 1);
  std::ranges::copy(target.matrix_shapes, abi.matrix_shapes);
  return abi;
}

TwTensorSpec to_abi(const std::string& name, const TensorSpec& spec) {
  return {.struct_size = sizeof(TwTensorSpec),
          .name = name.c_str(),
          .dtype = static_cast<uint32_t>(spec.dtype),
          .alignment = static_cast<uint32_t>(spec.alignment),
          .rank = static_cast<uint32_t>(spec.rank()),
          .shape = spec.shape.begin(),
          .strides = spec.strides.begin()};
}

}  // namespace

class PluginVariant::Bound final : public Variant {
 public:
  Bound(const PluginVariant& variant, std::shared_ptr<const CallerProblem> problem)
      : variant_(variant), problem_(std::move(problem)) {}

  std::string_view name() const override { return variant_.table_.name; }

  /// Never a good fit: it has to win by its time.
  Fit fit(const Problem& /*problem*/, const Target& target) const override {
    const Answer answer = ask(target);
    return answer.refusal.empty() ? Fit::possible() : Fit::refused(answer.refusal);
  }

  std::vector<Config> configs(const Problem& /*problem*/, const Target& target) const override {
    return ask(target).configs;
  }

  Plan plan(const Problem& /*problem*/, const Target& target, const Config& config,
            Binding /*binding*/) const override {
    const Answer answer = ask(target);
    const size_t index = std::ranges::find(answer.configs, config) - answer.configs.begin();
    if (index < answer.plans.size()) return answer.plans[index];
    throw InvalidArgument(fmt::format("the plugin no longer offers '{}'", config.text()));
  }

 private:
  struct Answer {
    const Bound* asker;
    const Target* target;
    std::vector<Config> configs;
    std::vector<Plan> plans;
    std::string refusal;
  };

  Answer ask(const Target& target) const {
    std::vector<TwTensorSpec> specs;
    std::vector<const TwTensorSpec*> tensors;
    specs.reserve(problem_->tensors.size());
    tensors.reserve(problem_->tensors.size());
    for (const auto& [name, spec] : problem_->tensors) {
      tensors.push_back(&specs.emplace_back(to_abi(name, spec)));
    }
    const TwProblem problem{sizeof(TwProblem), problem_->call.c_str(),
                            static_cast<uint32_t>(tensors.size()), tensors.data()};
    const TwTarget described = to_abi(target);
    Answer answer{this, &target};
    if (const char* reason = variant_.table_.plan(&problem, &described, receive, &answer)) {
      answer.refusal = reason;
    }
    return answer;
  }

  static void receive(void* context, const TwVariantPlan* given) noexcept {
    Answer& answer = *static_cast<Answer*>(context);
    try {
      const TwVariantPlan plan = current_version_of(*given);
      const auto config = Config::parse(plan.config != nullptr ? plan.config : "");
      if (!config) throw Error(fmt::format("'{}' is not a list of name=number", plan.config));
      answer.plans.push_back(answer.asker->plan_of(plan, *config, *answer.target));
      answer.configs.push_back(*config);
    } catch (const std::exception& error) {
      answer.refusal = fmt::format("the plugin gave a bad plan: {}", error.what());
    }
  }

  Plan plan_of(const TwVariantPlan& given, const Config& config, const Target& target) const {
    Plan plan;
    const Place scratch = plan.add_scratch(static_cast<int64_t>(given.scratch_bytes));
    for (const TwVariantLaunch* launch : std::span(given.launches, given.launch_count)) {
      plan.launches.push_back(launch_of(current_version_of(*launch), config, scratch, target));
    }
    return plan;
  }

  Launch launch_of(const TwVariantLaunch& given, const Config& config, const Place& scratch,
                   const Target& target) const {
    if (given.kernel >= variant_.kernels_.size())
      throw Error("it names a kernel that is not there");
    const auto threads = static_cast<int>(given.workgroup_size);
    if (threads < 1 || threads > target.max_workgroup_size || threads % target.subgroup_size != 0) {
      throw Error(fmt::format("the device cannot run workgroups of {} threads", threads));
    }
    Launch launch(variant_.kernels_[given.kernel], Binding::generic, /*wide_indices=*/true);
    launch.grid(given.workgroups, threads);
    int slot = 0;
    for (const auto& [name, spec] : problem_->tensors) {
      launch.address(upper_case(name), Place(Place::Memory::operand, slot++, 0));
    }
    launch.address("SCRATCH", scratch);
    if (given.value_count > 0) launch.extents("VALUE", {given.values, given.value_count});
    for (const auto& [name, value] : config.items()) launch.constant(upper_case(name), value);
    return launch;
  }

  const PluginVariant& variant_;
  std::shared_ptr<const CallerProblem> problem_;
};

PluginVariant::PluginVariant(const TwVariant& variant) : table_(current_version_of(variant)) {
  if (table_.abi_major != TW_ABI_MAJOR) {
    throw Error(fmt::format("a variant is built for plugin ABI {}, and this library has ABI {}",
                            table_.abi_major, TW_ABI_MAJOR));
  }
  if (table_.name == nullptr || table_.version == nullptr || table_.backend == nullptr ||
      table_.kind == nullptr || table_.plan == nullptr) {
    throw Error("a variant lacks a required field");
  }
  fingerprint_ = digest({table_.name, table_.version});
  for (const TwVariantKernel* kernel : std::span(table_.kernels, table_.kernel_count)) {
    kernels_.push_back(text_of(current_version_of(*kernel)));
    fingerprint_ = digest({fingerprint_, kernels_.back().digest});
  }
}

AddedVariant PluginVariant::bind(std::shared_ptr<const CallerProblem> problem) const {
  return {table_.backend, fingerprint_, std::make_shared<Bound>(*this, std::move(problem))};
}

}  // namespace tilewright::core
