#include "ops/files/line_reader.hpp"

#include <tilewright/problem_line.hpp>

#include <iconv.h>

#include <cstdint>
#include <string_view>

#include "ops/syntax/refusal.hpp"

namespace tilewright::ops {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

/// Nothing if the bytes are not of that encoding.
std::optional<std::string> to_utf8(std::string bytes, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1) refuse("this system cannot read {}", encoding);
  std::string text(2 * bytes.size(), '\0');
  char* from = bytes.data();
  char* to = text.data();
  size_t unread = bytes.size();
  size_t room = text.size();
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  text.resize(text.size() - room);
  return unread == 0 ? std::optional(text) : std::nullopt;
}

}  // namespace

// Without a byte order mark, UTF-16 shows by the zero half of its first character.
LineReader::LineReader(std::streambuf& bytes) : bytes_(bytes), looked_ahead_(2, '\0') {
  looked_ahead_.resize(bytes_.sgetn(looked_ahead_.data(), 2));
  if (looked_ahead_.size() < 2) return;
  is_big_endian_ = looked_ahead_ == "\xfe\xff" || looked_ahead_[0] == '\0';
  if (is_big_endian_ || looked_ahead_ == "\xff\xfe" || looked_ahead_[1] == '\0') unit_bytes_ = 2;
}

std::optional<std::string> LineReader::next() {
  ++line_number_;
  const std::string line_feed = unit_of('\n');
  const std::string carriage_return = unit_of('\r');
  const std::string zero = unit_of('\0');
  std::string unit = next_unit();
  if (after_carriage_return_ && unit == line_feed) unit = next_unit();
  if (unit.empty()) return std::nullopt;

  std::string bytes;
  for (; !unit.empty() && unit != line_feed && unit != carriage_return; unit = next_unit()) {
    if (unit == zero) {
      refuse("there is a zero byte: this is not text, or it mixes encodings. Save it as UTF-8");
    }
    bytes += unit;
    if (bytes.size() > kMaxLineBytes * unit_bytes_) refuse("the line is longer than 64 KiB");
  }
  after_carriage_return_ = unit == carriage_return;

  const char* encoding = unit_bytes_ == 1 ? "UTF-8" : is_big_endian_ ? "UTF-16BE" : "UTF-16LE";
  std::optional<std::string> line = to_utf8(bytes, encoding);
  if (!line && unit_bytes_ == 1) line = to_utf8(bytes, "ISO-8859-1");
  if (!line) refuse("the UTF-16 text has a broken character. Save it as UTF-8");
  // Files that were joined have a mark on later lines too.
  while (line->starts_with(kByteOrderMark)) line->erase(0, kByteOrderMark.size());
  return line;
}

std::string LineReader::next_unit() {
  std::string unit = looked_ahead_.substr(0, unit_bytes_);
  looked_ahead_.erase(0, unit.size());
  if (!unit.empty()) return unit;
  unit.resize(unit_bytes_);
  unit.resize(bytes_.sgetn(unit.data(), std::ssize(unit)));
  if (unit.size() % unit_bytes_ != 0) refuse("the UTF-16 text ends in half a character");
  return unit;
}

std::string LineReader::unit_of(char ascii) const {
  std::string unit(unit_bytes_, '\0');
  (is_big_endian_ ? unit.back() : unit.front()) = ascii;
  return unit;
}

}  // namespace tilewright::ops
