#include "ops/syntax/sized_line.hpp"

#include <tilewright/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <initializer_list>
#include <span>
#include <utility>

#include "ops/syntax/items.hpp"
#include "ops/syntax/literals.hpp"

namespace tilewright::ops {
namespace {

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

// Of an operator with no weight to fix them; -1 if it has no channels.
int channel_axis(std::string_view operator_name, int rank) {
  if (is_among(operator_name, {"interpolate", "group_norm", "instance_norm", "batch_norm"}))
    return 1;
  for (const int spatial_axes : {1, 2, 3}) {
    if (operator_name.find(fmt::format("_pool{}d", spatial_axes)) != std::string_view::npos) {
      return rank - spatial_axes - 1;
    }
  }
  return -1;
}

// It stands for the layout, since strides and alignments follow the sizes.
int innermost_axis(const TensorSpec& spec) {
  int innermost = spec.rank() - 1;
  for (int axis = spec.rank() - 2; axis >= 0; --axis) {
    if (spec.shape[axis] == 1 || spec.strides[axis] == 0) continue;
    const bool has_none = spec.shape[innermost] == 1 || spec.strides[innermost] == 0;
    if (has_none || spec.strides[axis] < spec.strides[innermost]) innermost = axis;
  }
  return innermost;
}

class Splitter {
 public:
  explicit Splitter(std::string_view line) {
    const std::vector<std::string_view> items = split(line, ' ');
    result.layer = result.unfused = operator_name_ = items.front();
    for (const std::string_view item : std::span(items).subspan(1)) {
      const std::string_view name = item.substr(0, item.find('='));
      const std::string_view value = item.substr(std::min(name.size() + 1, item.size()));
      const bool is_tensor = value.find('[') != std::string_view::npos && value.front() != '[';
      const bool is_of_epilogue =
          is_tensor ? has_tensor_ && !is_among(name, {"weight", "hidden_weight", "other", "output"})
                    : is_among(name, {"activation", "epilogue", "constant_weight"});
      if (!is_of_epilogue) result.unfused += fmt::format(" {}", item);
      is_tensor ? add_tensor(name, value) : add_parameter(name, value);
    }
  }

  core::SizedLine result;

 private:
  void add_tensor(std::string_view name, std::string_view text) {
    const TensorSpec spec = parse_tensor(text);
    if (is_weight(operator_name_, name, spec)) {
      result.layer += fmt::format(" {}={}", name, text);
      return;
    }
    const int innermost = innermost_axis(spec);
    const bool is_first = !std::exchange(has_tensor_, true);
    if (is_first) first_innermost_ = innermost;
    // A line names an output at some sizes only, as when it is a slice of a batch.
    if (!is_first && name.starts_with("output")) {
      if (innermost != first_innermost_) result.layer += fmt::format(" {}:{}", name, innermost);
      return;
    }
    result.layer += fmt::format(" {}={}:{}/{}", name, name_of(spec.dtype), innermost, spec.rank());
    const int channels = is_first ? channel_axis(operator_name_, spec.rank()) : -1;
    for (int axis = 0; axis < spec.rank(); ++axis) {
      if (axis == channels) {
        result.layer += fmt::format(",{}", spec.shape[axis]);
      } else {
        result.sizes.push_back(spec.shape[axis]);
      }
    }
  }

  void add_parameter(std::string_view name, std::string_view value) {
    // The first follows the tensors' sizes, and the second often rounds them up.
    if (is_among(name, {"input_size", "pad"})) return;
    if (name != "size") {
      result.layer += fmt::format(" {}={}", name, value);
    } else if (const List extents = parse_list(value); !extents.empty()) {
      // A list of equal numbers is spelled as one.
      result.sizes.insert(result.sizes.end(), {extents.front(), extents.back()});
    }
  }

  std::string_view operator_name_;
  bool has_tensor_ = false;
  int first_innermost_ = 0;
};

}  // namespace

bool is_weight(std::string_view operator_name, std::string_view name, const TensorSpec& spec) {
  return is_among(name, {"weight", "hidden_weight"}) ||
         (operator_name == "matmul" && name == "other" && spec.rank() <= 2);
}

core::SizedLine split_sizes(std::string_view line) {
  try {
    return Splitter(line).result;
  } catch (const InvalidArgument&) {
    return {.layer = std::string(line), .unfused = std::string(line)};
  }
}

}  // namespace tilewright::ops
