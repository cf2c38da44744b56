# Script mode: writes the header OUTPUT, which holds the files of FILES. They are relative to ROOT.
set(entries "")
foreach(path IN LISTS FILES)
  file(READ "${ROOT}/${path}" text)
  string(APPEND entries "{\"${path}\", R\"embedded(${text})embedded\"},\n")
endforeach()

file(WRITE "${OUTPUT}" "#pragma once

#include <string_view>

namespace tilewright {

struct EmbeddedFile {
  std::string_view path;
  const char* text;
};

constexpr EmbeddedFile kEmbeddedFiles[] = {
${entries}};

}  // namespace tilewright
")
