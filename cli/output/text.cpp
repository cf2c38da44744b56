#include "cli/output/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace tilewright::cli {
namespace {

bool starts_character(char byte) { return (byte & 0xc0) != 0x80; }
size_t width_of(std::string_view text) { return std::ranges::count_if(text, starts_character); }

}  // namespace

std::string figure(double value) {
  if (value <= 0) return "-";
  const int decimals = std::clamp(2 - static_cast<int>(std::floor(std::log10(value))), 0, 8);
  return fmt::format("{:.{}f}", value, decimals);
}

std::string microseconds(double seconds) { return figure(seconds * 1e6); }

std::string ratio(double value) { return value > 0 ? fmt::format("{:.2f}x", value) : "-"; }

std::string byte_size(int64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  const int power = std::min(4, std::ilogb(static_cast<double>(bytes)) / 10);
  return fmt::format("{:.1f} {}iB", std::ldexp(static_cast<double>(bytes), -10 * power),
                     "KMGT"[power - 1]);
}

std::string duration(double seconds) {
  const auto whole = static_cast<int64_t>(std::ceil(seconds));
  if (whole < 60) return fmt::format("{} s", whole);
  if (whole < 3600) return fmt::format("{} min {} s", whole / 60, whole % 60);
  return fmt::format("{} h {} min", whole / 3600, whole / 60 % 60);
}

std::string counted(int64_t count, std::string_view singular, std::string_view plural) {
  if (count == 1) return fmt::format("1 {}", singular);
  return plural.empty() ? fmt::format("{} {}s", count, singular)
                        : fmt::format("{} {}", count, plural);
}

std::string printable(std::string_view text) {
  std::string line(text);
  std::ranges::replace_if(line, [](unsigned char byte) { return byte < ' ' || byte == 0x7f; }, ' ');
  return line;
}

std::string_view clipped(std::string_view text, size_t width) {
  for (size_t i = 0; i < text.size(); ++i) {
    if (starts_character(text[i]) && width-- == 0) return text.substr(0, i);
  }
  return text;
}

Table::Table(std::vector<Column> columns) : columns_(std::move(columns)), rows_(1) {
  for (const Column& column : columns_) rows_[0].push_back(column.heading);
}

void Table::add(std::vector<std::string> cells) {
  cells.resize(columns_.size());
  for (std::string& cell : cells) cell = printable(cell);
  rows_.push_back(std::move(cells));
}

void Table::print() const {
  std::vector<size_t> widths(columns_.size());
  for (const auto& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i]));
  }
  for (const auto& row : rows_) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - width_of(row[i]), ' ');
      line += columns_[i].align == Align::left ? row[i] + padding : padding + row[i];
      line += "  ";
    }
    line.erase(line.find_last_not_of(' ') + 1);
    fmt::print("{}\n", line);
  }
}

}  // namespace tilewright::cli
