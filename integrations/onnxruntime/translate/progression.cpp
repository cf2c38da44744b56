#include "integrations/onnxruntime/translate/progression.hpp"

#include <algorithm>
#include <span>

namespace tilewright::onnx {
namespace {

/// Bounds the search, which follows both operands of each line.
constexpr int kMostLines = 12;

std::optional<Progression> of_constant(const Tensor& tensor) {
  const std::span elements(static_cast<const int64_t*>(tensor.data()), tensor.spec().elements());
  if (elements.empty()) return std::nullopt;
  const Size step = elements.size() > 1 ? Size(elements[1]) - elements[0] : 0;
  const auto breaks = [&](int64_t a, int64_t b) { return Size(b) - a != step; };
  if (std::ranges::adjacent_find(elements, breaks) != elements.end()) return std::nullopt;
  return Progression{elements[0], step};
}

// Whether, in a broadcast, all of `inner` passes for each element of `outer`.
bool encloses(const Value& outer, const Value& inner) {
  const auto first = std::ranges::find_if(inner.shape, [](const Size& each) { return each != 1; });
  const int axes = static_cast<int>(inner.shape.end() - first);
  return axes == 0 || product(part(outer.shape, -axes)) == 1;
}

std::optional<Progression> search(const Value& value, int depth) {
  if (value.dtype != DType::i64 || depth == kMostLines) return std::nullopt;
  if (value.elements && value.elements->size() == 1) {
    return Progression{value.elements->front().numerator, 0};
  }
  if (const Tensor* tensor = value.builder->tensor_of_constant(value)) return of_constant(*tensor);
  const Line* line = value.line;
  if (line == nullptr) return std::nullopt;
  if (line->op == "arange") return Progression{0, 1};
  if (line->op == "reshape") return search(line->operands[0].value, depth + 1);
  if (line->function != "add" && line->function != "mul") return std::nullopt;

  const Value* operands[] = {&line->operands[0].value, &line->operands[1].value};
  const std::optional<Progression> found[] = {search(*operands[0], depth + 1),
                                              search(*operands[1], depth + 1)};
  if (!found[0] || !found[1]) return std::nullopt;
  for (const int side : {0, 1}) {
    const Value &outer = *operands[side], &inner = *operands[1 - side];
    const Progression &a = *found[side], &b = *found[1 - side];
    const bool is_scalar = product(outer.shape) == 1;
    if (line->function == "mul") {
      if (is_scalar) return Progression{a.first * b.first, a.first * b.step};
    } else if (is_scalar || (encloses(outer, inner) && a.step == product(inner.shape) * b.step)) {
      return Progression{a.first + b.first, b.step};
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Progression> progression_of(const Value& value) { return search(value, 0); }

}  // namespace tilewright::onnx
