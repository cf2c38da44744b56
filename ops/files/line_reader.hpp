// Lines of text as editors and shells save them.
#pragma once

#include <optional>
#include <streambuf>
#include <string>

namespace tilewright::ops {

/// Reads UTF-8, UTF-16 of either byte order, and Latin-1, with LF, CRLF or CR between lines.
class LineReader {
 public:
  explicit LineReader(std::streambuf& bytes);

  /// The next line in UTF-8, without its ending or a byte order mark. Throws InvalidArgument as
  /// soon as it proves too long, or not to be text.
  std::optional<std::string> next();
  /// Of the line that `next` last returned or refused, counted from 1.
  int line_number() const { return line_number_; }

 private:
  /// The bytes of the next code unit; none at the end.
  std::string next_unit();
  std::string unit_of(char ascii) const;

  std::streambuf& bytes_;
  std::string looked_ahead_;
  size_t unit_bytes_ = 1;
  bool is_big_endian_ = false;
  int line_number_ = 0;
  bool after_carriage_return_ = false;
};

}  // namespace tilewright::ops
