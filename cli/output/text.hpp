// Numbers and tables for a terminal.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tilewright::cli {

/// Three or more significant digits, or "-" for the 0 that stands for no measurement.
std::string figure(double value);
std::string microseconds(double seconds);
/// "1.25x"
std::string ratio(double value);
/// "1.5 MiB"
std::string byte_size(int64_t bytes);
/// "3 min 20 s"
std::string duration(double seconds);
/// "1 problem", "2 problems"
std::string counted(int64_t count, std::string_view singular, std::string_view plural = {});

/// One line, with a space for each control character, so that a label cannot steer the terminal.
std::string printable(std::string_view text);
/// The first `width` characters of UTF-8 text.
std::string_view clipped(std::string_view text, size_t width);

class Table {
 public:
  enum class Align { left, right };
  struct Column {
    std::string heading;
    Align align = Align::left;
  };

  explicit Table(std::vector<Column> columns);

  void add(std::vector<std::string> cells);
  void print() const;

 private:
  std::vector<Column> columns_;
  std::vector<std::vector<std::string>> rows_;
};

inline Table::Column numbers(std::string heading) {
  return {std::move(heading), Table::Align::right};
}

}  // namespace tilewright::cli
