// Where a convolution's filter falls on its input. The three passes share this.
#pragma once

#include "ops/rules/definition.hpp"

namespace tilewright::ops {

/// What PyTorch's and ONNX's parameters both come down to.
struct Window {
  enum class Fill { as_given, same_upper, same_lower };

  List stride, dilation;
  List pads;  ///< one number for all sides, one for each axis, or all begins and then all ends
  Fill fill = Fill::as_given;
  int64_t groups = 1;
};

/// A window on given tensors, as the forward convolution sees it.
struct Geometry {
  int channel_axis = 1;
  Dims stride, dilation, before, after;
  Dims output;  ///< the forward output's whole shape
  Dims unread;  ///< what the padded input has past the last window

  List pads() const {
    List all(before.begin(), before.end());
    all.insert(all.end(), after.begin(), after.end());
    return all;
  }
};

bool is_all(const List& values, int64_t value);

/// From `stride`, `padding` or `pads`, `dilation` and `groups`.
Window read_torch_window(const Arguments& arguments);
/// `image` is the forward input, known to the caller as `name`.
Geometry place_window(const Window& window, int axes, std::string_view name,
                      const TensorSpec& image, const TensorSpec& weight);
/// Whether `grad_output` may have this shape.
bool suits_as_gradient(const Dims& shape, const Geometry& forward);
/// As numbers: `padding` if it is even, and else `pads` where the operator has them.
void respell_torch_padding(const Geometry& geometry, bool takes_pads, Arguments& arguments);

}  // namespace tilewright::ops
