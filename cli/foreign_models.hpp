#pragma once

#include <string>

namespace tilewright::cli {

/// If `path` is named as ONNX's or PyTorch's files are, throws InvalidArgument with the way to
/// convert it.
void refuse_foreign_model(const std::string& path);

}  // namespace tilewright::cli
