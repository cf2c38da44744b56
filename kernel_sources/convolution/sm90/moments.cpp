#include "kernel_sources/convolution/sm90/moments.hpp"

#include "kernel_sources/convolution/sm90/shape.hpp"

namespace tilewright::kernels {

const Variant* hopper_boxes_convolution();

namespace hopper {

bool can_gather_moments(const Variant& variant, const Convolution& conv, const Moments& moments,
                        const Config& config) {
  if (&variant != hopper_boxes_convolution()) return false;
  const Shape shape = Shape::from(config);
  if (!shape.tiling.stores_by_tma()) return false;
  const Geometry geometry(conv, shape.fold);
  const bool mixes_images = conv.batch > 1 && (geometry.batch_is_flat || shape.box[kImage] > 1);
  return !geometry.planar_output && !(moments.per_image && mixes_images);
}

void gather_moments(Plan& plan, const Convolution& conv, const Moments& moments,
                    const Target& target, const Config& config, Binding binding) {
  const Shape shape = Shape::from(config);
  const Geometry geometry(conv, shape.fold);
  int64_t parts = 1;
  for (int axis = moments.per_image ? kDepth : kImage; axis < kAxes; ++axis) {
    parts *= ceil_div(geometry.outputs[axis], shape.box[axis]) * geometry.output_step(axis);
  }
  const size_t last = plan.launches.size() - 1;
  const Place states = moments::add_join(plan, moments, parts, target, binding);
  plan.launches[last]
      .text(kernel_text("convolution/sm90/boxes_moments.cu"))
      .address("STATES", states)
      .extent("PARTS", parts)
      .constant("PER_IMAGE", moments.per_image);
}

}  // namespace hopper
}  // namespace tilewright::kernels
