#include "cli/output/roofline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "cli/output/markup.hpp"
#include "cli/output/text.hpp"

namespace tilewright::cli {
namespace {

constexpr double kWidth = 900;
constexpr double kHeight = 480;
constexpr double kLeft = 70;
constexpr double kRight = kWidth - 20;
constexpr double kTop = 20;
constexpr double kBottom = kHeight - 50;

struct Point {
  size_t row;
  double intensity;  ///< operations for each byte moved
  double gigaflops;
  double best_guess_gigaflops;
};

/// Whole decades that hold the values from `least` to `most`, laid between two coordinates.
class LogAxis {
 public:
  LogAxis(double least, double most, double from, double to)
      : first_(static_cast<int>(std::floor(std::log10(least / 1.2)))),
        last_(static_cast<int>(std::ceil(std::log10(most * 1.2)))),
        from_(from),
        to_(to) {}

  double operator()(double value) const {
    return from_ + (to_ - from_) * (std::log10(value) - first_) / (last_ - first_);
  }
  double least() const { return std::pow(10.0, first_); }
  std::vector<double> ticks() const {
    std::vector<double> values;
    for (int power = first_; power <= last_; ++power) values.push_back(std::pow(10.0, power));
    return values;
  }

 private:
  int first_;
  int last_;
  double from_;
  double to_;
};

/// Kinds that count no arithmetic are given one operation for each element that they read.
double operations_of(const ProblemResult& result) {
  if (result.report.flops > 0) return result.report.flops;
  return static_cast<double>(result.problem.inputs().front().spec.elements());
}

std::vector<Point> points_of(std::span<const ProblemResult> results, std::span<const size_t> rows) {
  std::vector<Point> points;
  for (const size_t row : rows) {
    const ProblemReport& report = results[row].report;
    const double operations = operations_of(results[row]);
    if (report.seconds <= 0 || report.bytes <= 0 || operations <= 0) continue;
    points.push_back({row, operations / static_cast<double>(report.bytes),
                      operations / report.seconds / 1e9,
                      operations / std::max(report.best_guess_seconds, report.seconds) / 1e9});
  }
  return points;
}

std::string line(std::string_view style, double x1, double y1, double x2, double y2) {
  return fmt::format(R"(<line class="{}" x1="{:.1f}" y1="{:.1f}" x2="{:.1f}" y2="{:.1f}"/>)", style,
                     x1, y1, x2, y2);
}

std::string label(std::string_view anchor, double x, double y, std::string_view text,
                  double degrees = 0) {
  return fmt::format(
      R"svg(<text text-anchor="{}" transform="translate({:.1f} {:.1f}) rotate({:.1f})">{}</text>)svg",
      anchor, x, y, degrees, escaped(text));
}

std::string grid(const LogAxis& x, const LogAxis& y) {
  std::string svg;
  for (const double tick : x.ticks()) {
    svg += line("grid", x(tick), kTop, x(tick), kBottom);
    svg += label("middle", x(tick), kBottom + 18, fmt::format("{:g}", tick));
  }
  for (const double tick : y.ticks()) {
    svg += line("grid", kLeft, y(tick), kRight, y(tick));
    svg += label("end", kLeft - 8, y(tick) + 4, fmt::format("{:g}", tick));
  }
  svg += label("middle", (kLeft + kRight) / 2, kHeight - 8, "FLOP for each byte moved");
  return svg + label("middle", 14, (kTop + kBottom) / 2, "GFLOP/s", -90);
}

std::string roof(const LogAxis& x, const LogAxis& y, double gigabytes, const ComputeRoof& compute) {
  const double gigaflops = compute.flops_per_second / 1e9;
  const double start = std::max(x.least(), y.least() / gigabytes);
  const double x1 = x(start);
  const double y1 = y(start * gigabytes);
  const double x2 = x(gigaflops / gigabytes);
  const double y2 = y(gigaflops);
  const double degrees = std::atan2(y2 - y1, x2 - x1) * 180 / std::numbers::pi;
  return line("roof", x1, y1, x2, y2) + line("roof", x2, y2, kRight, y2) +
         label("middle", (x1 + x2) / 2 - 4, (y1 + y2) / 2 - 8,
               fmt::format("copy: {} GB/s", figure(gigabytes)), degrees) +
         label("end", kRight - 6, y2 - 20,
               fmt::format("{}: {} GFLOP/s", compute.source, figure(gigaflops)));
}

std::string mark(const Point& point, const ProblemResult& result, const LogAxis& x,
                 const LogAxis& y) {
  const double across = x(point.intensity);
  const double up = y(point.gigaflops);
  return fmt::format(
      R"(<g><title>{}: {} µs</title>{}<circle cx="{:.1f}" cy="{:.1f}" r="4"/>{}</g>)",
      escaped(result.title()), microseconds(result.report.seconds),
      line("gain", across, y(point.best_guess_gigaflops), across, up), across, up,
      label("start", across + 6, up + 12, std::to_string(point.row + 1)));
}

}  // namespace

std::string roofline_svg(std::span<const ProblemResult> results, std::span<const size_t> rows,
                         const DeviceRates& rates, ComputeRoof compute) {
  const auto points = points_of(results, rows);
  const double gigabytes = rates.copy_bytes_per_second / 1e9;
  if (points.empty() || gigabytes <= 0) return {};
  const auto [leftmost, rightmost] = std::ranges::minmax(points, {}, &Point::intensity);
  // The GEMM is not tuned, so a row may beat it.
  const Point best = std::ranges::max(points, {}, &Point::gigaflops);
  if (best.gigaflops * 1e9 > compute.flops_per_second) {
    compute = {fmt::format("row {}", best.row + 1), best.gigaflops * 1e9};
  }
  const double fastest = compute.flops_per_second / 1e9;
  const double slowest =
      std::ranges::min(points, {}, &Point::best_guess_gigaflops).best_guess_gigaflops;
  const double ridge = fastest / gigabytes;
  const LogAxis x(std::min(leftmost.intensity, ridge / 4), std::max(rightmost.intensity, ridge),
                  kLeft, kRight);
  const LogAxis y(std::min(slowest, fastest / 4), fastest * 1.5, kBottom, kTop);

  std::string svg =
      fmt::format(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="Roofline">)", kWidth, kHeight);
  svg += grid(x, y) + roof(x, y, gigabytes, compute);
  for (const Point& point : points) svg += mark(point, results[point.row], x, y) + "\n";
  return svg + "</svg>\n";
}

}  // namespace tilewright::cli
