#include "cli/foreign_models.hpp"

#include <tilewright/error.hpp>

#include <fmt/format.h>

namespace tilewright::cli {

void refuse_foreign_model(const std::string& path) {
  if (path.ends_with(".onnx")) {
    throw InvalidArgument(
        fmt::format("{0} is an ONNX model; `python -m tilewright.workload {0} -o model.txt` writes "
                    "its problems to a file that `tune` takes",
                    path));
  }
  if (path.ends_with(".pt") || path.ends_with(".pth") || path.ends_with(".pt2")) {
    throw InvalidArgument(
        fmt::format("{} is PyTorch's; tilewright.torch.save writes a model as a network that the "
                    "commands take",
                    path));
  }
}

}  // namespace tilewright::cli
