#include "kernel_sources/library.hpp"

#include <tilewright/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include "core/base/hash.hpp"
#include "core/base/source_digest.hpp"
#include "embedded_files.hpp"

namespace tilewright::kernels {
namespace {

std::string_view file_text(std::string_view path) {
  const auto* file = std::ranges::find(kEmbeddedFiles, path, &EmbeddedFile::path);
  if (file == std::end(kEmbeddedFiles))
    throw Error(fmt::format("there is no kernel file {}", path));
  return file->text;
}

// The #line directives make a compiler's messages name the file that a line came from.
void append_with_includes(std::string_view path, std::set<std::string_view>& seen,
                          std::string& result) {
  constexpr std::string_view kInclude = "#include \"";
  if (!seen.insert(path).second) return;
  result += fmt::format("#line 1 \"{}\"\n", path);
  std::string_view rest = file_text(path);
  for (int number = 1; !rest.empty(); ++number) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    if (line.starts_with(kInclude)) {
      const std::string_view quoted = line.substr(kInclude.size());
      append_with_includes(quoted.substr(0, quoted.find('"')), seen, result);
      result += fmt::format("#line {} \"{}\"\n", number + 1, path);
    } else {
      result.append(line).push_back('\n');
    }
  }
}

core::KernelText assemble(std::string_view path) {
  core::KernelText kernel{.name = std::string(path.substr(0, path.rfind('.')))};
  std::ranges::replace(kernel.name, '/', '_');
  std::set<std::string_view> seen;
  append_with_includes(path, seen, kernel.text);
  kernel.digest = core::source_digest(kernel.text);
  return kernel;
}

}  // namespace

const core::KernelText& kernel_text(std::string_view path) {
  // Never destroyed: a tuner's thread may still be planning while the process exits.
  static auto& mutex = *new std::mutex;
  static auto& texts = *new std::map<std::string, core::KernelText, std::less<>>;
  const std::lock_guard lock(mutex);
  auto found = texts.find(path);
  if (found == texts.end()) found = texts.emplace(path, assemble(path)).first;
  return found->second;
}

std::string folder_fingerprint(std::string_view folder) {
  static const auto& all = *new std::string([] {
    std::string digests;
    for (const EmbeddedFile& file : kEmbeddedFiles) digests += core::source_digest(file.text);
    return core::digest({digests});
  }());
  return core::digest({folder, all});
}

}  // namespace tilewright::kernels
