#include "cli/embedded.hpp"

namespace tilewright::cli {

std::span<const EmbeddedFile> embedded_files() {
  static constexpr EmbeddedFile kFiles[] = {
#include "embedded_files.inc"
  };
  return kFiles;
}

}  // namespace tilewright::cli
