#include "tests/tuner/doubling.hpp"

#include <fmt/format.h>

#include <limits>
#include <random>

#include "core/base/math.hpp"
#include "core/base/source_digest.hpp"
#include "embedded_files.hpp"

namespace tilewright::test {
namespace {

const core::KernelText kText{"doubling", kEmbeddedFiles[0].text,
                             core::source_digest(kEmbeddedFiles[0].text)};

class DoublingProblem : public core::Problem {
 public:
  DoublingProblem(const core::Kind& kind, const Doubling::Shape& shape)
      : kind_(kind), reference_cost_(shape.reference_cost) {
    add_input("input", {DType::f32, {shape.count}, {1}, shape.alignment});
    add_output("output", {DType::f32, {shape.count}, {shape.output_stride}, shape.alignment});
  }

  const core::Kind& kind() const override { return kind_; }
  int64_t reference_cost() const override { return reference_cost_; }
  bool can_run_in_place() const override { return true; }

  void draw_input(const core::Operand&, core::InputStyle style, uint64_t seed,
                  std::span<double> values) const override {
    std::mt19937_64 random(seed);
    for (double& value : values) value = std::uniform_real_distribution(1.0, 2.0)(random);
    if (style == core::InputStyle::plain) return;
    values[0] = std::numeric_limits<double>::infinity();
    for (size_t i = 5; i < values.size(); i += 97) values[i] = std::nan("");
  }

  void reference(std::span<const core::InputValues> inputs, const core::Operand&,
                 std::span<const int64_t> elements, std::span<double> results) const override {
    for (size_t i = 0; i < elements.size(); ++i) results[i] = 2 * inputs[0][elements[i]];
  }

 private:
  const core::Kind& kind_;
  int64_t reference_cost_;
};

}  // namespace

core::Config config_with(Flaw flaw, int delay) {
  return {{"flaw", static_cast<int>(flaw)}, {"delay", delay}};
}

Doubling::Doubling(std::vector<core::Config> configs, std::string fingerprint)
    : configs_(std::move(configs)), kind_{"doubling", std::move(fingerprint), {this}} {}

core::Request Doubling::request(const Shape& shape) const {
  return {.line = fmt::format("doubling count={} stride={} alignment={}", shape.count,
                              shape.output_stride, shape.alignment),
          .problem = std::make_shared<DoublingProblem>(kind_, shape)};
}

core::Plan Doubling::plan(const core::Problem& problem, const core::Target&,
                          const core::Config& config, core::Binding binding) const {
  constexpr int kThreads = 128;
  const core::Operand& output = problem.operands()[1];
  core::Plan plan;
  plan.launches.push_back(
      core::Launch(kText, binding, /*wide_indices=*/false)
          .grid(core::ceil_div(output.elements(), kThreads), kThreads)
          .constant("FLAW", config["flaw"])
          .constant("DELAY", config["delay"])
          .extent("COUNT", output.elements())
          .extent("STRIDE", output.strides[0])
          .address("INPUT", problem.operands()[0])
          .address("OUTPUT", output)
          .address("SCRATCH", plan.add_scratch(config["delay"] == 0 ? 512 : 256))
          .address("COUNTERS", plan.add_counters(1)));
  return plan;
}

}  // namespace tilewright::test
