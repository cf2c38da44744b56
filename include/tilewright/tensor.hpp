#pragma once

#include <tilewright/device.hpp>
#include <tilewright/tensor_spec.hpp>

#include <memory>
#include <span>
#include <vector>

struct DLManagedTensorVersioned;

namespace tilewright {

/// Strided elements on a device or on the host. Copies of a Tensor share its memory.
class TILEWRIGHT_API Tensor {
 public:
  /// No tensor: what an optional argument defaults to.
  Tensor() = default;

  static Tensor empty(const TensorSpec& spec, Device device);
  static Tensor empty(DType dtype, const Dims& shape, Device device);
  /// Takes the memory, and gives it back, in the order of `stream`, so that neither waits for the
  /// device. The stream has to outlive the tensor, and not be under capture at either time.
  static Tensor empty(const TensorSpec& spec, Device device, const Stream& stream);
  /// Views the caller's memory. `owner`, if any, is kept for as long as the view.
  static Tensor view(void* data, const TensorSpec& spec, Device device,
                     std::shared_ptr<void> owner = {});
  /// A contiguous tensor of `values`, rounded to `dtype`.
  static Tensor from_values(std::span<const float> values, DType dtype, const Dims& shape,
                            Device device);

  /// Takes a DLPack tensor over, and calls its deleter in the end.
  static Tensor from_dlpack(DLManagedTensorVersioned* tensor);
  /// The caller calls the result's deleter.
  DLManagedTensorVersioned* to_dlpack() const;

  bool defined() const { return defined_; }
  const TensorSpec& spec() const { return spec_; }
  DType dtype() const { return spec_.dtype; }
  const Dims& shape() const { return spec_.shape; }
  const Dims& strides() const { return spec_.strides; }
  Device device() const { return device_; }
  /// The first element's address on its device.
  void* data() const { return data_; }

  /// Another view of the same elements, starting `offset` of them further on.
  Tensor as_strided(const Dims& shape, const Dims& strides, int64_t offset = 0) const;
  /// A copy with the same strides on `device`, or this tensor if it is there. Waits for `stream`,
  /// which belongs to this tensor's device or, for a host tensor, to `device`.
  Tensor to(Device device, const Stream& stream = {}) const;
  /// Overwrites the elements, and no gap between them, with those of a tensor of the same dtype
  /// and shape. It goes through the host and waits for `stream`.
  void copy_from(const Tensor& source, const Stream& stream = {}) const;
  /// The elements in row-major order. Waits for `stream`.
  std::vector<double> values(const Stream& stream = {}) const;

 private:
  TensorSpec spec_;
  void* data_ = nullptr;
  Device device_;
  std::shared_ptr<void> owner_;
  bool defined_ = false;
};

}  // namespace tilewright
