#include "integrations/onnxruntime/translate/call.hpp"

namespace tilewright::onnx {
namespace {

Integers constant_integers(const Shape& sizes) {
  Integers numbers;
  for (const Size& size : sizes) {
    require(size.number().has_value(), "a parameter depends on a free extent");
    numbers.push_back(*size.number());
  }
  return numbers;
}

}  // namespace

Value Call::input(size_t place, std::optional<int> rank) {
  require(has(place), "an input is missing");
  ignore(place);
  return resolve_(node_.inputs[place], rank);
}

Value Call::floating(size_t place, std::optional<int> rank) {
  Value value = input(place, rank);
  require(is_floating(value.dtype), "it is served for floating dtypes only");
  return value;
}

std::vector<Value> Call::inputs() {
  std::vector<Value> values = {input(0)};
  while (values.size() < input_count()) values.push_back(input(values.size()));
  return values;
}

const Scalars& Call::elements(size_t place, const Value& value) const {
  require(value.elements.has_value(),
          "'" + node_.inputs[place] + "' does not follow from constants and extents");
  return *value.elements;
}

Shape Call::sizes(size_t place) {
  const Value value = input(place);
  require(!is_floating(value.dtype), "its sizes are not integers");
  Shape sizes;
  for (const Scalar& each : elements(place, value)) sizes.push_back(each.numerator);
  return sizes;
}

Integers Call::integers(size_t place) { return constant_integers(sizes(place)); }

Reals Call::reals(size_t place) {
  const Value value = input(place);
  Reals numbers;
  for (const Scalar& each : elements(place, value)) {
    require(each.is_number(), "a parameter depends on a free extent");
    numbers.push_back(each.value());
  }
  return numbers;
}

std::optional<Shape> Call::sizes(const std::string& name, size_t place) {
  if (const auto given = find<Integers>(name)) return Shape(given->begin(), given->end());
  return has(place) ? std::optional(sizes(place)) : std::nullopt;
}

std::optional<Integers> Call::integers(const std::string& name, size_t place) {
  const std::optional<Shape> given = sizes(name, place);
  return given ? std::optional(constant_integers(*given)) : std::nullopt;
}

void Call::require_all_seen() const {
  for (const auto& [name, value] : node_.attributes) {
    require(seen_attributes_.contains(name), "its attribute " + name + " is not served");
  }
  for (size_t place = 0; place < input_count(); ++place) {
    require(!has(place) || seen_inputs_.contains(place),
            "its input '" + node_.inputs[place] + "' is not served");
  }
}

}  // namespace tilewright::onnx
