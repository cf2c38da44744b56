#include <tilewright/problem_line.hpp>

#include "ops/syntax/items.hpp"
#include "ops/syntax/parsed_line.hpp"
#include "ops/syntax/refusal.hpp"

namespace tilewright {

ProblemLine ProblemLine::parse(std::string_view line) {
  const ops::ParsedLine parsed = ops::parse_line(line);
  ops::SpecSlots specs{};
  for (size_t i = 0; i < parsed.tensors.size(); ++i) {
    if (parsed.tensors[i]) specs[i] = &*parsed.tensors[i];
  }
  auto state =
      ops::concerning(parsed.bound.definition().name, [&] { return parsed.bound.resolve(specs); });
  state->label = parsed.label;
  return ProblemLine(std::move(state));
}

bool ProblemLine::is_blank(std::string_view line) {
  return ops::trim(line.substr(0, line.find('#'))).empty();
}

const std::string& ProblemLine::text() const { return state_->text; }
const std::string& ProblemLine::label() const { return state_->label; }
std::string_view ProblemLine::operator_name() const { return state_->canonical.definition().name; }
std::string_view ProblemLine::device_name() const { return state_->device_name; }
const std::vector<NamedSpec>& ProblemLine::inputs() const { return state_->inputs; }
const std::vector<NamedSpec>& ProblemLine::outputs() const { return state_->outputs; }

std::string ProblemLine::call() const {
  const std::string& call = state_->canonical.text();
  return state_->device_name.empty() ? call : call + " target=" + state_->device_name;
}

}  // namespace tilewright
