#include "ops/files/line_reader.hpp"

#include <tilewright/problem_line.hpp>

#include <algorithm>
#include <bit>
#include <string_view>

#include "ops/syntax/refusal.hpp"

namespace tilewright::ops {
namespace {

constexpr int kEnd = std::streambuf::traits_type::eof();
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

bool is_high_surrogate(int unit) { return unit >= 0xd800 && unit < 0xdc00; }
bool is_low_surrogate(int unit) { return unit >= 0xdc00 && unit < 0xe000; }

std::string to_utf8(int code_point) {
  if (code_point < 0x80) return {static_cast<char>(code_point)};
  const int following = code_point < 0x800 ? 1 : code_point < 0x10000 ? 2 : 3;
  std::string text(1, static_cast<char>((0xff80 >> following) | code_point >> 6 * following));
  for (int i = following - 1; i >= 0; --i) {
    text += static_cast<char>(0x80 | (code_point >> 6 * i & 0x3f));
  }
  return text;
}

/// The bytes of the character that `text` starts with, or 0 if that is not UTF-8.
size_t utf8_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  const size_t length = std::countl_one(lead);
  if (length == 0) return 1;
  if (length == 1 || length > std::min<size_t>(4, text.size())) return 0;
  int code_point = lead & 0x7f >> length;
  for (size_t i = 1; i < length; ++i) code_point = code_point << 6 | (text[i] & 0x3f);
  if (code_point > 0x10ffff || is_high_surrogate(code_point) || is_low_surrogate(code_point)) {
    return 0;
  }
  return to_utf8(code_point) == text.substr(0, length) ? length : 0;
}

/// Takes each byte that is not UTF-8 for Latin-1, which is what older Windows editors write.
std::string mend_utf8(std::string_view text) {
  std::string mended;
  while (!text.empty()) {
    const size_t length = utf8_length(text);
    mended += length > 0 ? text.substr(0, length) : to_utf8(static_cast<unsigned char>(text[0]));
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return mended;
}

}  // namespace

// Without a byte order mark, UTF-16 shows by the zero half of its first character.
LineReader::LineReader(std::streambuf& bytes) : bytes_(bytes), looked_ahead_(2, '\0') {
  looked_ahead_.resize(bytes_.sgetn(looked_ahead_.data(), 2));
  if (looked_ahead_.size() < 2) return;
  if (looked_ahead_ == "\xff\xfe" || looked_ahead_[1] == '\0') encoding_ = Encoding::utf16_little;
  if (looked_ahead_ == "\xfe\xff" || looked_ahead_[0] == '\0') encoding_ = Encoding::utf16_big;
}

std::optional<std::string> LineReader::next() {
  ++line_number_;
  int unit = next_unit();
  if (after_carriage_return_ && unit == '\n') unit = next_unit();
  if (unit == kEnd) return std::nullopt;

  std::string line;
  for (; unit != kEnd && unit != '\n' && unit != '\r'; unit = next_unit()) {
    if (unit == 0) {
      refuse("there is a zero byte: this is not text, or it mixes encodings. Save it as UTF-8");
    }
    append(line, unit);
    if (line.size() > kMaxLineBytes) refuse("the line is longer than 64 KiB");
  }
  after_carriage_return_ = unit == '\r';
  // Files that were joined have a mark on later lines too.
  while (line.starts_with(kByteOrderMark)) line.erase(0, kByteOrderMark.size());
  return mend_utf8(line);
}

int LineReader::next_byte() {
  if (looked_ahead_.empty()) return bytes_.sbumpc();
  const auto byte = static_cast<unsigned char>(looked_ahead_.front());
  looked_ahead_.erase(0, 1);
  return byte;
}

int LineReader::next_unit() {
  const int first = next_byte();
  if (first == kEnd || encoding_ == Encoding::utf8) return first;
  const int second = next_byte();
  if (second == kEnd) refuse("the UTF-16 text ends in half a character");
  return encoding_ == Encoding::utf16_little ? second << 8 | first : first << 8 | second;
}

void LineReader::append(std::string& line, int unit) {
  if (encoding_ == Encoding::utf8) {
    line += static_cast<char>(unit);
  } else if (is_high_surrogate(unit) || is_low_surrogate(unit)) {
    const int low = next_unit();
    if (!is_high_surrogate(unit) || !is_low_surrogate(low)) {
      refuse("the UTF-16 text has a broken character. Save it as UTF-8");
    }
    line += to_utf8(0x10000 + ((unit & 0x3ff) << 10 | (low & 0x3ff)));
  } else {
    line += to_utf8(unit);
  }
}

}  // namespace tilewright::ops
