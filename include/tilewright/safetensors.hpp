// Tensors in the safetensors file format.
#pragma once

#include <tilewright/tensor.hpp>

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace tilewright {

/// An open file. Tensors are read when they are asked for, so the others may be of any dtype.
class TILEWRIGHT_API SafetensorsFile {
 public:
  /// Throws InvalidArgument if the file is missing, truncated or malformed.
  explicit SafetensorsFile(const std::string& path);

  /// In alphabetical order.
  std::vector<std::string> names() const;
  bool contains(const std::string& name) const;
  /// A contiguous host tensor. Throws InvalidArgument if there is none of that name, or if its
  /// dtype or rank is not one that a Tensor can have.
  Tensor read(const std::string& name) const;
  const std::map<std::string, std::string>& metadata() const;

 private:
  struct Contents;
  std::shared_ptr<const Contents> contents_;
};

/// Takes tensors of any strides on any device, and waits for that device's default stream. The file
/// appears whole or not at all. Throws InvalidArgument if it cannot be created.
TILEWRIGHT_API void write_safetensors(const std::string& path,
                                      const std::map<std::string, Tensor>& tensors,
                                      const std::map<std::string, std::string>& metadata = {});

}  // namespace tilewright
