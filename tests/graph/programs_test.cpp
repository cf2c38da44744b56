// The passes and the memory plan together, with no device: programs are run by the operators'
// references, in a planned arena, and in any order that their dependencies allow.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>

#include "core/tensor/element.hpp"
#include "graph/memory_plan.hpp"
#include "ops/call/request.hpp"
#include "tests/graph/random_graph.hpp"

namespace tilewright::graph {
namespace {

void run_reference(const core::Problem& problem, const std::vector<char*>& addresses) {
  std::vector<core::InputValues> inputs;
  for (const core::Operand& operand : problem.operands()) {
    if (operand.is_output) continue;
    const TensorSpec memory = TensorSpec::contiguous(operand.dtype, {operand.span()});
    inputs.emplace_back(Tensor::view(addresses[operand.slot], memory, Device()).values());
  }
  for (const core::Operand& output : std::span(problem.operands()).subspan(inputs.size())) {
    std::vector<int64_t> elements(output.elements());
    std::iota(elements.begin(), elements.end(), 0);
    std::vector<double> results(elements.size());
    problem.reference(inputs, output, elements, results);
    for (const int64_t element : elements) {
      core::write_element(
          output.dtype, addresses[output.slot] + output.offset_of(element) * size_of(output.dtype),
          results[element]);
    }
  }
}

Tensor reference_of(const std::string& call, const std::map<std::string, Tensor>& inputs) {
  std::string text = call;
  for (const auto& [name, tensor] : inputs)
    text += fmt::format(" {}={}", name, tensor.spec().text());
  const ProblemLine line = ProblemLine::parse(text);
  const Tensor output = Tensor::empty(line.outputs()[0].spec, Device());
  std::vector<char*> addresses;
  for (const NamedSpec& input : line.inputs()) {
    addresses.push_back(static_cast<char*>(inputs.at(input.name).data()));
  }
  addresses.push_back(static_cast<char*>(output.data()));
  run_reference(*ops::make_request(line).problem, addresses);
  return output;
}

std::vector<int> some_order(const MemoryPlan& plan, std::mt19937& random) {
  std::vector<int> order;
  const auto is_done = [&](int step) { return std::ranges::count(order, step) > 0; };
  while (order.size() < plan.dependencies.size()) {
    const int step = static_cast<int>(random() % plan.dependencies.size());
    if (!is_done(step) && std::ranges::all_of(plan.dependencies[step], is_done)) {
      order.push_back(step);
    }
  }
  return order;
}

std::vector<Tensor> interpret(const Program& program, const Tensor& input, std::mt19937& random) {
  constexpr int64_t kScratchBytes = 300;
  const MemoryPlan plan(program, std::vector(program.steps.size(), StepNeeds{kScratchBytes}));
  EXPECT_LE(plan.arena.bytes, 1.3 * plan.arena.peak_live_bytes);
  const Tensor arena = Tensor::empty(DType::boolean, {plan.arena.bytes}, Device());
  char* const arena_start = static_cast<char*>(arena.data());
  std::memset(arena_start, 0xff, plan.arena.bytes);

  std::vector<Tensor> tensors;
  for (const Buffer& buffer : program.buffers) {
    tensors.push_back(buffer.kind == Buffer::Kind::input ? input
                      : buffer.kind == Buffer::Kind::activation
                          ? Tensor::view(arena_start + plan.offset_of_buffer(std::ssize(tensors)),
                                         buffer.spec, {})
                          : Tensor::empty(buffer.spec, Device()));
    if (buffer.kind == Buffer::Kind::constant) tensors.back().copy_from(buffer.constant->compute());
  }
  for (const int index : some_order(plan, random)) {
    const Step& step = program.steps[index];
    std::vector<char*> addresses;
    for (const Place& place : step.operands) {
      addresses.push_back(static_cast<char*>(tensors[place.buffer].data()) + place.offset);
      const int alignment = step.request.problem->operands()[addresses.size() - 1].alignment;
      EXPECT_EQ(reinterpret_cast<uintptr_t>(addresses.back()) % alignment, 0);
    }
    std::memset(arena_start + plan.offset_of_scratch(index), 0xff, kScratchBytes);
    run_reference(*step.request.problem, addresses);
  }
  return {tensors.begin() + 1, tensors.begin() + 1 + std::ssize(program.outputs)};
}

TEST(Programs, AgreeWithTheirOperatorsOneAtATime) {
  int lean_forms = 0;
  int64_t expansions = 0;
  int64_t gathering_steps = 0;
  for (unsigned seed = 0; seed < 400 && !HasFailure(); ++seed) {
    const test::RandomGraph drawn(seed, 4 + seed % 24, 1 + seed % 3, reference_of);
    SCOPED_TRACE(fmt::format("seed {}:\n{}", seed, drawn.graph.text()));
    std::mt19937 random(seed);
    const auto check = [&](const Program& program) {
      const std::vector<Tensor> outputs = interpret(program, drawn.inputs[0], random);
      for (size_t i = 0; i < outputs.size(); ++i) test::expect_close(outputs[i], drawn.outputs[i]);
    };
    const Forms forms = Forms::build(drawn.graph.internal(), {&drawn.inputs[0].spec(), 1});
    check(forms.plain);
    if (!forms.lean) continue;
    check(*forms.lean);
    ++lean_forms;
    gathering_steps += std::ranges::count_if(forms.lean->steps, [](const Step& step) {
      return step.request.line.find("statistics=") != std::string::npos;
    });
    expansions += std::ranges::count_if(forms.lean->steps, [](const Step& step) {
      return step.request.line.starts_with("expanded_conv2d");
    });
  }
  EXPECT_GT(lean_forms, 80);
  EXPECT_GT(expansions, 40);
  EXPECT_GT(gathering_steps, 40);
}

}  // namespace
}  // namespace tilewright::graph
