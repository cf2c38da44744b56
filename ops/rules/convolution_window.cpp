#include "ops/rules/convolution_window.hpp"

#include <algorithm>

#include "core/base/math.hpp"
#include "ops/rules/shapes.hpp"

namespace tilewright::ops {
namespace {

constexpr int64_t kLongestReach = int64_t{1} << 48;

void add_axis(Geometry& geometry, const Window& window, int axis, int64_t extent, int64_t filter) {
  const int64_t stride = geometry.stride[axis];
  if (filter - 1 > kLongestReach / geometry.dilation[axis]) {
    refuse("a filter of {} with dilation {} spans over 2^48", filter, geometry.dilation[axis]);
  }
  const int64_t reach = (filter - 1) * geometry.dilation[axis] + 1;
  int64_t before = on_axis(window.pads, axis);
  const int axes = geometry.stride.size();
  int64_t after = std::ssize(window.pads) > axes ? window.pads[axes + axis] : before;
  if (window.fill != Window::Fill::as_given) {
    const int64_t covered = (core::ceil_div(extent, stride) - 1) * stride + reach;
    const int64_t total = std::max<int64_t>(covered - extent, 0);
    before = window.fill == Window::Fill::same_upper ? total / 2 : total - total / 2;
    after = total - before;
  }
  const int64_t padded = before + extent + after;
  if (padded < reach) {
    refuse("weight spans {} on spatial axis {}, but the padded input has only {}; add padding",
           reach, axis, padded);
  }
  geometry.before.push_back(before);
  geometry.after.push_back(after);
  geometry.output.push_back((padded - reach) / stride + 1);
  geometry.unread.push_back((padded - reach) % stride);
}

}  // namespace

bool is_all(const List& values, int64_t value) {
  return std::ranges::count(values, value) == std::ssize(values);
}

Window read_torch_window(const Arguments& arguments) {
  Window window{.stride = arguments.get<List>("stride"),
                .dilation = arguments.get<List>("dilation"),
                .pads = arguments.find<List>("padding").value_or(List{0}),
                .groups = arguments.get<int64_t>("groups")};
  const auto keyword = arguments.find<std::string>("padding");
  if (keyword == "same") {
    if (!is_all(window.stride, 1)) {
      refuse("padding=same needs stride=1, not {}; give numbers", text_of(window.stride));
    }
    window.fill = Window::Fill::same_upper;
  }
  if (const auto pads = arguments.find<List>("pads")) {
    if (keyword || !is_all(window.pads, 0)) refuse("padding and pads are both given; keep one");
    window.pads = *pads;
  }
  return window;
}

Geometry place_window(const Window& window, int axes, std::string_view name,
                      const TensorSpec& image, const TensorSpec& weight) {
  const int channels = channel_axis(name, image, axes);
  if (weight.rank() != axes + 2) {
    refuse("weight is {}, but must have {} axes", weight.text(), axes + 2);
  }
  if (weight.shape[0] == 0 || weight.shape[0] % window.groups != 0) {
    refuse("weight is {}, but its first extent must be a positive multiple of the {} groups",
           weight.text(), window.groups);
  }
  if (image.shape[channels] % window.groups != 0 ||
      image.shape[channels] / window.groups != weight.shape[1]) {
    refuse("{} has {} channels, but weight {} takes {} in each of {} group(s)", name,
           image.shape[channels], weight.text(), weight.shape[1], window.groups);
  }
  if (weight.shape.from(2).product() == 0) {
    refuse("weight is {}, but needs at least one tap on each spatial axis", weight.text());
  }
  if (image.elements() == 0 && image.shape[0] > 0 && image.shape[channels] > 0) {
    refuse("{} is [{}], but only its batch or channels may be empty", name, image.shape.text());
  }
  Geometry geometry{channels, on_axes(window.stride, axes), on_axes(window.dilation, axes)};
  if (channels == 1) geometry.output.push_back(image.shape[0]);
  geometry.output.push_back(weight.shape[0]);
  for (int axis = 0; axis < axes; ++axis) {
    add_axis(geometry, window, axis, image.shape[channels + 1 + axis], weight.shape[2 + axis]);
  }
  return geometry;
}

// A transposed convolution's `output_padding` is what its output has past the last window. It may
// be a whole stride or more, so that the gradient lacks the last windows, if it is below the
// dilation.
bool suits_as_gradient(const Dims& shape, const Geometry& forward) {
  if (shape.size() != forward.output.size()) return false;
  const int first_spatial = forward.channel_axis + 1;
  for (int i = 0; i < shape.size(); ++i) {
    const int64_t lacking = forward.output[i] - shape[i];
    if (lacking == 0) continue;
    const int axis = i - first_spatial;
    if (axis < 0 || lacking < 0 || shape[i] == 0) return false;
    if (lacking * forward.stride[axis] + forward.unread[axis] >= forward.dilation[axis])
      return false;
  }
  return true;
}

void respell_torch_padding(const Geometry& geometry, bool takes_pads, Arguments& arguments) {
  if (geometry.before == geometry.after) {
    arguments.set("padding", List(geometry.before.begin(), geometry.before.end()));
    arguments.reset("pads");
  } else if (takes_pads) {
    arguments.reset("padding");
    arguments.set("pads", geometry.pads());
  }
}

}  // namespace tilewright::ops
