// Where a call of an operator or a network runs, and how host tensors get there.
#pragma once

#include <tilewright/runtime.hpp>
#include <tilewright/tensor.hpp>

namespace tilewright::ops {

/// Finds the one device that a call's tensors are on.
class ServingDevice {
 public:
  /// Returns false if the tensor is on another device than those before it.
  bool admit(const Tensor& tensor);
  /// If all are on the host: `preferred`, unless that is the host too, and then the best device.
  Device get(Device preferred) const;

 private:
  Device device_;
};

void refuse_host_tensors_in_capture(Device device, const Stream& stream);
/// What a call writes in place of a host tensor, with the same strides.
Tensor output_on(Device device, const Tensor& host, const Runtime& runtime, const Stream& stream);

}  // namespace tilewright::ops
