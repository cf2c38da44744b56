// What people who write kernels can ask of a compile. The library asks through the definitions.
#pragma once

#include <tilewright/plugin.h>

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <initializer_list>
#include <string>
#include <string_view>

namespace tilewright::plugin {

inline bool wants_line_info(const TwSource& source) {
  return std::string_view(source.definitions).find("#define TW_LINE_INFO ") != std::string::npos;
}

inline bool wants_spill_report(const TwSource& source) {
  return std::string_view(source.definitions).find("#define TW_REPORT_SPILLS ") !=
         std::string::npos;
}

/// A kernel's name, and a hash that tells its configurations apart.
inline std::string file_stem(const TwSource& source, const std::string& text) {
  return fmt::format("{}-{:08x}", source.name,
                     static_cast<uint32_t>(std::hash<std::string>{}(text)));
}

/// Writes a file into the folder that `variable` names, if it is set.
inline void dump(const char* variable, const std::string& file, const std::string& contents) {
  const char* folder = std::getenv(variable);
  if (folder != nullptr)
    std::ofstream(fmt::format("{}/{}", folder, file), std::ios::binary) << contents;
}

/// Prints one line, with the entries of a compiler's log that hold the `marks`.
inline void report_spills(std::string_view kernel, std::string_view target, std::string_view log,
                          std::initializer_list<std::string_view> marks) {
  std::string line = fmt::format("tilewright: {} for {}", kernel, target);
  const char* separator = ": ";
  for (const std::string_view mark : marks) {
    const size_t found = log.find(mark);
    if (found == std::string::npos) continue;
    // Without a "ptxas info :", "ptxas ." or "remark:" before it, and the option's name after it.
    const size_t start = log.find_first_not_of(' ', log.find_last_of(":.\n", found) + 1);
    const size_t end = std::min(log.find('\n', found), log.find(" [-R", found));
    line.append(separator).append(log.substr(start, end - start));
    separator = "; ";
  }
  std::fprintf(stderr, "%s\n", line.c_str());
}

}  // namespace tilewright::plugin
