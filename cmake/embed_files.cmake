# Script mode: writes the header OUTPUT, which holds the files of FILES. They are relative to ROOT.
set(entries "")
foreach(path IN LISTS FILES)
  set(text "")
  if(NOT path MATCHES "\\.(cpp|hpp)$")
    file(READ "${ROOT}/${path}" text)
  endif()
  file(SHA256 "${ROOT}/${path}" digest)
  string(APPEND entries "{\"${path}\", R\"embedded(${text})embedded\", \"${digest}\"},\n")
endforeach()

file(WRITE "${OUTPUT}" "#pragma once

#include <string_view>

namespace tilewright {

struct EmbeddedFile {
  std::string_view path;
  const char* text;  ///< empty for a C++ source
  std::string_view digest;
};

constexpr EmbeddedFile kEmbeddedFiles[] = {
${entries}};

}  // namespace tilewright
")
