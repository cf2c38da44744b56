// Writing results without losing a file.
#pragma once

#include <tilewright/export.hpp>

#include <string>
#include <string_view>

namespace tilewright {

/// Whether two paths lead to one file, through any links, or would once it is created.
TILEWRIGHT_API bool is_same_file(const std::string& a, const std::string& b);

/// Throws InvalidArgument unless `path` can be written and is no database, such as a cache. It
/// spares a long run from ending with nowhere to put its result.
TILEWRIGHT_API void check_output(const std::string& path);

/// Writes a file whole or not at all. One that it replaces passes on its permissions.
TILEWRIGHT_API void write_output(const std::string& path, std::string_view bytes);

}  // namespace tilewright
