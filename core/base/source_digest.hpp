#pragma once

#include <string>
#include <string_view>

namespace tilewright::core {

/// A digest of the tokens of a text in C++ or GLSL. Comments, layout and #line directives do not
/// change it, since they do not change what the text compiles to.
std::string source_digest(std::string_view text);

}  // namespace tilewright::core
