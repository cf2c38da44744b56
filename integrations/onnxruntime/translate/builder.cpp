#include "integrations/onnxruntime/translate/builder.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <ranges>
#include <utility>

namespace tilewright::onnx {
namespace {

constexpr std::string_view kNameCharacters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.:/-";
constexpr size_t kLongestName = 120;
constexpr float kLargestHalf = 65504;

std::string sanitized(std::string name) {
  const auto is_foreign = [](char c) { return kNameCharacters.find(c) == std::string_view::npos; };
  std::ranges::replace_if(name, is_foreign, '_');
  return name.empty() ? "_" : name.substr(name.size() - std::min(name.size(), kLongestName));
}

std::string call_text(const Line& line) {
  std::string text = line.op;
  for (const auto& [name, value] : line.parameters) text.append(' ' + name + '=').append(value);
  return text;
}

std::string text_of(const Line& line) {
  std::string text;
  for (const std::string& name : line.results) text += (text.empty() ? "%" : ", %") + name;
  text += " = " + call_text(line);
  std::string_view previous;
  for (const auto& [name, value] : line.operands) {
    if (name.empty()) continue;
    text += (name == previous ? ",%" : ' ' + name + "=%") + value.name;
    previous = name;
  }
  return text + '\n';
}

void add_names(std::string_view text, std::set<std::string>& names) {
  for (size_t at = text.find('%'); at != std::string_view::npos; at = text.find('%')) {
    text.remove_prefix(at + 1);
    names.emplace(text.substr(0, text.find_first_not_of(kNameCharacters)));
  }
}

bool is_copy(const Line& line) {
  constexpr std::string_view kViews[] = {"reshape", "permute", "expand", "slice",
                                         "concat",  "sizes",   "arange"};
  return line.function == "cast" || std::ranges::count(kViews, line.op) > 0;
}

Scalars elements_of(const Tensor& tensor) {
  Scalars elements;
  const auto* wide = static_cast<const int64_t*>(tensor.data());
  for (const double value : tensor.values()) {
    if (is_floating(tensor.dtype())) {
      elements.push_back({.real = value});
    } else {
      elements.push_back({tensor.dtype() == DType::i64 ? *wide++ : static_cast<int64_t>(value)});
    }
  }
  return elements;
}

Tensor tensor_of(DType dtype, const Dims& shape, const Scalars& elements) {
  if (dtype != DType::i32 && dtype != DType::i64) {
    std::vector<float> values;
    for (const Scalar& each : elements) values.push_back(static_cast<float>(each.value()));
    return Tensor::from_values(values, dtype, shape, Device());
  }
  Tensor tensor = Tensor::empty(dtype, shape, Device());
  for (size_t i = 0; i < elements.size(); ++i) {
    const int64_t number = *elements[i].numerator.number();
    if (dtype == DType::i64) static_cast<int64_t*>(tensor.data())[i] = number;
    if (dtype == DType::i32) static_cast<int32_t*>(tensor.data())[i] = static_cast<int32_t>(number);
  }
  return tensor;
}

// A mask's -3e38 must not become infinite, or a row of them gives NaN.
Tensor saturated_half(const Tensor& tensor) {
  const auto* first = static_cast<const float*>(tensor.data());
  std::vector<float> values(first, first + tensor.spec().elements());
  for (float& value : values) {
    if (std::isfinite(value)) value = std::clamp(value, -kLargestHalf, kLargestHalf);
  }
  return Tensor::from_values(values, DType::f16, tensor.shape(), Device());
}

}  // namespace

Precision precision_named(std::string_view name) {
  if (name == "tf32") return Precision::tf32;
  if (name == "f32") return Precision::f32;
  if (name == "f16") return Precision::f16;
  throw InvalidArgument("precision is '" + std::string(name) + "'; it has to be tf32, f32 or f16");
}

int Value::axis(int64_t given) const {
  require(given >= -rank() && given < rank(), "it names an axis that its input lacks");
  return static_cast<int>(given < 0 ? given + rank() : given);
}

std::optional<double> Value::number() const {
  if (!elements || elements->size() != 1 || !elements->front().is_number()) return std::nullopt;
  return elements->front().value();
}

// ONNX's reals are f32, whose shortest spelling is the one that the author wrote.
Text::Text(double value) : std::string(32, '\0') {
  const auto single = static_cast<float>(value);
  resize(std::to_chars(data(), data() + size(), single).ptr - data());
  if (std::isnan(value)) assign("nan");
  if (find_first_of(".en") == npos) append(".0");
}

ProblemLine problem_of(const Line& line, const std::vector<Dims>& shapes) {
  std::string text = call_text(line);
  for (size_t i = 0; i < shapes.size(); ++i) {
    const auto& [name, value] = line.operands[i];
    if (name.empty()) continue;
    text += ' ' + name + '=' +
            TensorSpec::contiguous(value.builder->stored(value.dtype), shapes[i]).text();
  }
  return ProblemLine::parse(text);
}

DType Builder::stored(DType dtype) const {
  return dtype == DType::f32 && precision_ == Precision::f16 ? DType::f16 : dtype;
}

std::string Builder::new_name(const std::string& stem) {
  const std::string name = sanitized(stem);
  const int repeats = names_[name]++;
  return repeats == 0 ? name : new_name(name + ':' + std::to_string(repeats));
}

Value Builder::converted(const Value& value, DType stored_dtype) {
  Line line{"elementwise", {{"a", value}}, {{"expression", "a"}, {"dtype", stored_dtype}}, "cast"};
  return add(std::move(line), value.shape, {value.dtype})[0];
}

Value Builder::input(const std::string& name, DType dtype, const Integers& shape) {
  Value value{this, new_name(name), dtype};
  Dims example;
  Integers free_axes;
  for (const int64_t extent : shape) {
    if (extent == kFree) free_axes.push_back(value.rank());
    value.shape.push_back(extent == kFree ? Size::extent(value.name, value.rank()) : extent);
    example.push_back(extent == kFree ? 1 : extent);
  }
  std::string line = "input %" + value.name + ' ' + TensorSpec::contiguous(dtype, example).text();
  if (!free_axes.empty()) line.append(" free=").append(Text(free_axes));
  inputs_.emplace_back(value.name, line + '\n');
  return stored(dtype) == dtype ? value : converted(value, stored(dtype));
}

Value Builder::declare(const Tensor& tensor, const std::string& name, DType stored_dtype) {
  Value value{this, new_name(name), tensor.dtype(), {tensor.shape().begin(), tensor.shape().end()}};
  value.is_constant = true;
  if (tensor.spec().elements() <= kMostKnownElements) value.elements = elements_of(tensor);
  constants_[value.name] = {tensor, stored_dtype};
  return value;
}

Value Builder::constant(const Tensor& tensor, const std::string& name) {
  return declare(tensor, name, stored(tensor.dtype()));
}

const Tensor* Builder::tensor_of_constant(const Value& value) const {
  const auto found = constants_.find(value.name);
  return found != constants_.end() ? &found->second.first : nullptr;
}

Value Builder::unrounded(const Value& constant) {
  const auto found = constants_.find(constant.name);
  if (found == constants_.end() || found->second.second == constant.dtype) return constant;
  return declare(found->second.first, constant.name, constant.dtype);
}

Value Builder::literal(DType dtype, const Shape& shape, const Scalars& elements) {
  if (std::ranges::all_of(elements, &Scalar::is_number)) {
    return constant(tensor_of(dtype, *numbers_of(shape), elements), label_ + ".constant");
  }
  Shape sizes;
  for (const Scalar& each : elements) sizes.push_back(each.numerator);
  Value value = add({"sizes", {}, {{"values", sizes}}}, {std::ssize(sizes)}, {DType::i64})[0];
  if (shape != value.shape) {
    value = add({"reshape", {{"input", value}}, {{"shape", shape}}}, shape, {DType::i64})[0];
  }
  value.elements = elements;
  return value;
}

Value Builder::scalar(double number, DType dtype) {
  return literal(dtype, {}, {*evaluate("cast", {{.real = number}}, dtype)});
}

Value Builder::arange(const Size& end) {
  Value range = add({"arange", {}, {{"end", end}}}, {max(end, 0)}, {DType::i64})[0];
  if (!end.number() || *end.number() > kMostKnownElements) return range;
  Scalars elements;
  for (int64_t i = 0; i < *end.number(); ++i) elements.push_back({i});
  return with_elements(range, elements);
}

Value Builder::with_elements(Value value, const Scalars& elements) {
  if (std::ranges::all_of(elements, &Scalar::is_number) ||
      (value.dtype == DType::i64 && std::ssize(elements) <= kMaxRank)) {
    return literal(value.dtype, value.shape, elements);
  }
  value.elements = elements;
  return value;
}

std::vector<Value> Builder::add(Line line, const Shape& shape, const std::vector<DType>& dtypes) {
  require(std::ssize(shape) <= kMaxRank, "it needs a tensor of too many axes");
  Line& added = lines_.emplace_back(std::move(line));
  const auto is_constant = [](const Line::Operand& each) { return each.value.is_constant; };
  std::vector<Value> values;
  added.results.clear();
  for (const DType dtype : dtypes) {
    Value& value = values.emplace_back(Value{this, new_name(label_), dtype, shape, {}, &added});
    added.results.push_back(value.name);
    value.is_constant = std::ranges::all_of(added.operands, is_constant) &&
                        call_text(added).find('%') == std::string::npos;
    for (int axis = 0; axis < value.rank(); ++axis) {
      if (!shape[axis].is_natural()) value.shape[axis] = Size::extent(added.results[0], axis);
    }
  }
  return values;
}

std::vector<Value> Builder::call(Line line, Shape shape, std::vector<DType> dtypes) {
  if (dtypes.empty()) dtypes = {line.operands[0].value.dtype};
  std::vector<Dims> shapes;
  bool has_empty_operand = false;
  for (const Line::Operand& operand : line.operands) {
    if (const auto numbers = numbers_of(operand.value.shape)) shapes.push_back(*numbers);
    has_empty_operand |= std::ranges::count(operand.value.shape, Size(0)) > 0;
  }
  const bool has_sizes = call_text(line).find('%') != std::string::npos;
  if (!has_sizes && shapes.size() == line.operands.size()) {
    const Dims result = problem_of(line, shapes).outputs()[0].spec.shape;
    shape.assign(result.begin(), result.end());
  } else {
    require(!has_empty_operand, "an input is empty, and has a free extent too");
    if (!has_sizes) Operator{call_text(line)};  // checks the parameters
  }
  return add(std::move(line), shape, dtypes);
}

void Builder::output(const std::string& name, const Value& value) {
  std::string unique = sanitized(name);
  const auto is_taken = [&](const auto& other) { return other.first == unique; };
  while (std::ranges::any_of(outputs_, is_taken)) unique += '_';
  const bool is_rounded = stored(value.dtype) != value.dtype;
  outputs_.emplace_back(unique, is_rounded ? converted(value, value.dtype).name : value.name);
}

Builder::Finished Builder::finish(const std::vector<size_t>& inputs) const {
  Finished finished;
  std::set<std::string> needed;
  std::string outputs;
  for (const auto& [name, value] : outputs_) {
    outputs.append("output " + name).append(" %" + value + '\n');
    needed.insert(value);
  }
  std::deque<std::string> lines;
  for (const Line& line : std::views::reverse(lines_)) {
    const auto is_needed = [&](const std::string& name) { return needed.contains(name); };
    if (std::ranges::none_of(line.results, is_needed)) continue;
    add_names(lines.emplace_front(text_of(line)), needed);
    finished.only_copies = finished.only_copies && is_copy(line);
  }

  std::string text;
  for (const size_t place : inputs) {
    const auto& [name, line] = inputs_[place];
    if (!needed.contains(name)) continue;
    text += line;
    finished.inputs.push_back(place);
  }
  std::map<std::string, Tensor> constants;
  for (const auto& [name, constant] : constants_) {
    if (!needed.contains(name)) continue;
    const auto& [tensor, dtype] = constant;
    constants[name] = dtype == tensor.dtype() ? tensor : saturated_half(tensor);
    text += "constant %" + name + '\n';
  }
  for (const std::string& line : lines) text += line;
  finished.graph = Graph::parse(text + outputs, constants);
  return finished;
}

}  // namespace tilewright::onnx
