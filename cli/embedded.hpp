// The files of this folder that are built into the program.
#pragma once

#include <span>
#include <string_view>

namespace tilewright::cli {

struct EmbeddedFile {
  std::string_view path;  ///< "conformance/pooling.txt"
  std::string_view text;
  std::string_view digest;
};

std::span<const EmbeddedFile> embedded_files();

}  // namespace tilewright::cli
