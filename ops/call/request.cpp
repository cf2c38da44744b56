#include "ops/call/request.hpp"

#include <deque>

#include "core/device/registry.hpp"
#include "core/plan/plugin_variant.hpp"
#include "ops/call/bound_operator.hpp"
#include "ops/call/resized.hpp"
#include "ops/syntax/refusal.hpp"
#include "ops/syntax/sized_line.hpp"

namespace tilewright::ops {
namespace {

/// Stands for every problem with empty outputs, which spares the kinds such shapes.
class EmptyProblem : public core::Problem {
 public:
  explicit EmptyProblem(const ProblemLine& line) {
    for (const NamedSpec& input : line.inputs()) add_input(input.name, input.spec);
    for (const NamedSpec& output : line.outputs()) add_output(output.name, output.spec);
  }

  const core::Kind& kind() const override {
    static const core::Kind kKind{"empty"};
    return kKind;
  }
  void draw_input(const core::Operand&, core::InputStyle, uint64_t,
                  std::span<double>) const override {}
  void reference(std::span<const core::InputValues>, const core::Operand&, std::span<const int64_t>,
                 std::span<double>) const override {}
  int64_t reference_cost() const override { return 1; }
};

std::shared_ptr<const core::Problem> problem_of(const ProblemLine& line) {
  if (line.outputs().front().spec.elements() == 0) return std::make_shared<EmptyProblem>(line);
  const BoundOperator& bound = line.internal().canonical;
  const SpecSlots specs = line.internal().slots();
  std::vector<TensorSpec> outputs;
  for (const NamedSpec& output : line.outputs()) outputs.push_back(output.spec);
  return bound.rule().lower(std::span(specs).first(bound.input_count()), outputs);
}

std::shared_ptr<const core::CallerProblem> as_called(const ProblemLine& line) {
  auto problem = std::make_shared<core::CallerProblem>();
  problem->call = line.internal().canonical.text();
  for (const auto* tensors : {&line.inputs(), &line.outputs()}) {
    for (const NamedSpec& tensor : *tensors)
      problem->tensors.emplace_back(tensor.name, tensor.spec);
  }
  return problem;
}

std::vector<core::AddedVariant> added_variants(const ProblemLine& line, const core::Kind& kind) {
  std::vector<core::AddedVariant> added;
  const BoundOperator& bound = line.internal().canonical;
  if (bound.is_builtin_only() || !bound.rule().is_known_to_plugins()) return added;
  for (const core::PluginFile& file : core::plugin_files()) {
    for (const auto& variant : file.variants) {
      if (variant->kind() == kind.name) added.push_back(variant->bind(as_called(line)));
    }
  }
  return added;
}

}  // namespace

core::Request make_request(const ProblemLine& line) {
  const BoundOperator& bound = line.internal().canonical;
  const auto problem = problem_of(line);
  return {.line = line.text(),
          .problem = problem,
          .scratch_limit = bound.arguments().find<int64_t>("scratch_limit"),
          .added_variants = added_variants(line, problem->kind()),
          .constant_slot = bound.constant_slot(),
          .split_sizes = split_sizes,
          .resized = resized_requests};
}

void prepare(std::span<const ProblemLine> lines, core::Dispatcher& dispatcher,
             core::Device& device) {
  std::deque<StandIns> stand_ins;
  std::vector<core::Call> calls;
  for (const ProblemLine& line : lines) {
    const BoundOperator& bound = line.internal().canonical;
    stand_ins.emplace_back(bound, line.internal().slots(), device);
    calls.push_back({bound, device, stand_ins.back().tensors()});
  }
  dispatcher.prepare_all(calls);
}

void check_fits(const ProblemLine& line, const core::Device& device) {
  concerning(line.operator_name(), [&] { check_fits(line.internal().slots(), device); });
}

}  // namespace tilewright::ops
