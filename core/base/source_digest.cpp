#include "core/base/source_digest.hpp"

#include <algorithm>

#include "core/base/hash.hpp"
#include "core/base/text.hpp"

namespace tilewright::core {
namespace {

// Those of more than one character, the longest first. Digraphs and GLSL's ^^ are among them.
constexpr std::string_view kPunctuators[] = {
    "<<=", ">>=", "<=>", "->*", "...", "##", "::", "->", ".*", "++", "--",
    "<<",  ">>",  "<=",  ">=",  "==",  "!=", "&&", "||", "^^", "+=", "-=",
    "*=",  "/=",  "%=",  "&=",  "|=",  "^=", "<:", ":>", "<%", "%>"};

// A backslash at the end of a line joins it to the next, even within a token or a comment.
std::string spliced(std::string_view text) {
  std::string result;
  for (size_t at = text.find('\\'); at != std::string_view::npos; at = text.find('\\')) {
    const std::string_view after = text.substr(at + 1);
    const size_t ending = after.starts_with('\n') ? 1 : after.starts_with("\r\n") ? 2 : 0;
    result += text.substr(0, ending > 0 ? at : at + 1);
    text = after.substr(ending);
  }
  return result += text;
}

size_t length_until(std::string_view text, std::string_view end, size_t from) {
  return std::min(text.find(end, from), text.size());
}

// Of the spaces or the comment that `text` starts with; 0 if it starts with a token or a new line.
size_t gap_length(std::string_view text) {
  if (text[0] == ' ' || text[0] == '\t' || text[0] == '\r') return 1;
  if (text.starts_with("//")) return length_until(text, "\n", 2);
  const size_t end = text.starts_with("/*") ? text.find("*/", 2) : std::string_view::npos;
  return end == std::string_view::npos ? 0 : end + 2;
}

size_t token_length(std::string_view text) {
  size_t length = 1;
  if (text[0] == '"' || text[0] == '\'') {
    while (length < text.size() && text[length] != text[0] && text[length] != '\n') {
      length += text[length] == '\\' ? 2 : 1;
    }
    return std::min(length + 1, text.size());
  }
  if (is_word(text[0])) {
    const auto belongs = [&](char c) {
      return is_word(c) || (is_digit(text[0]) && (c == '.' || c == '\''));
    };
    while (length < text.size() && belongs(text[length])) ++length;
    return length;
  }
  if (text.size() == 1 || text[1] == ' ' || is_word(text[1])) return 1;
  const auto* longest = std::ranges::find_if(
      kPunctuators, [&](std::string_view each) { return text.starts_with(each); });
  return longest == std::end(kPunctuators) ? 1 : longest->size();
}

// Takes one line off `text`, and gives its tokens, each followed by a space.
void take_line(std::string_view& text, std::string& tokens) {
  tokens.clear();
  for (int count = 0; !text.empty() && text[0] != '\n';) {
    if (const size_t gap = gap_length(text); gap > 0) {
      text.remove_prefix(gap);
      continue;
    }
    const size_t length = token_length(text);
    tokens += text.substr(0, length);
    text.remove_prefix(length);
    // "#define F(x)" takes an argument, and "#define F (x)" does not.
    if (++count == 3 && tokens.starts_with("# define ") && text.starts_with('(')) continue;
    tokens += ' ';
  }
  text.remove_prefix(std::min<size_t>(1, text.size()));
}

}  // namespace

std::string source_digest(std::string_view text) {
  // Layout can matter to a text that asks for its line numbers, or has a raw string.
  for (const std::string_view mark : {"__LINE__", "__builtin_LINE"}) {
    if (text.find(mark) != std::string_view::npos) return digest({text});
  }
  const std::string whole = spliced(text);
  std::string tokens;
  std::string line;
  for (std::string_view rest = whole; !rest.empty();) {
    take_line(rest, line);
    if (line.find("R \"") != std::string::npos && text.find("R\"") != std::string_view::npos) {
      return digest({text});
    }
    if (!line.starts_with("# ")) {
      tokens += line;
    } else if (!line.starts_with("# line ")) {
      tokens += '\n' + line + '\n';
    }
  }
  return digest({tokens});
}

}  // namespace tilewright::core
