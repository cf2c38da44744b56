#include "cli/output/html_report.hpp"

#include <tilewright/files.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "cli/output/markup.hpp"
#include "cli/output/network_report.hpp"
#include "cli/output/roofline.hpp"
#include "cli/output/text.hpp"
#include "embedded_files.hpp"

namespace tilewright::cli {
namespace {

std::string number_cell(std::string_view text) {
  return fmt::format(R"(<td class="number">{}</td>)", text);
}

std::string candidate_row(std::string_view name, double seconds, std::string_view reason) {
  return fmt::format("<tr><td><code>{}</code></td>{}<td>{}</td></tr>\n", escaped(name),
                     number_cell(seconds > 0 ? microseconds(seconds) + " µs" : ""),
                     escaped(reason));
}

/// The winner, which opens to the problem's line and to all that was tried or turned down.
std::string search_details(const ProblemResult& result) {
  std::string rows;
  for (const CandidateReport& candidate : result.report.candidates) {
    rows += candidate_row(candidate.name.text(), candidate.seconds, candidate.reason);
  }
  for (const VariantRefusal& refusal : result.report.refusals) {
    rows += candidate_row(refusal.variant, 0, refusal.reason);
  }
  return fmt::format(
      "<details><summary><code>{}</code></summary><p><code>{}</code></p><table>\n{}</table></"
      "details>",
      escaped(result.kernel()), escaped(result.problem.text()), rows);
}

std::string results_table(std::span<const ProblemResult> results) {
  std::string html = R"(<h2>Problems</h2><table><tr><th class="number">#<th>problem<th>winner)";
  for (const char* heading : {"best guess µs", "tuned µs", "gain", "GB/s", "TFLOP/s"}) {
    html += fmt::format(R"(<th class="number">{})", heading);
  }
  for (size_t row = 0; row < results.size(); ++row) {
    const ProblemResult& result = results[row];
    html += fmt::format("\n<tr>{}<td>{}</td><td>{}</td>", number_cell(std::to_string(row + 1)),
                        escaped(result.title()), search_details(result));
    for (const std::string& text :
         {microseconds(result.report.best_guess_seconds), microseconds(result.report.seconds),
          ratio(result.gain_over_best_guess()), figure(result.bytes_per_second() / 1e9),
          figure(result.flops_per_second() / 1e12)}) {
      html += number_cell(text);
    }
  }
  return html + "</table>\n";
}

// For the fastest arithmetic among the rows.
ComputeRoof highest_roof(Device device, std::span<const ProblemResult> results,
                         std::span<const size_t> rows) {
  std::set<Arithmetic> used;
  for (const size_t row : rows) {
    if (const auto arithmetic = arithmetic_of(results[row])) used.insert(*arithmetic);
  }
  if (used.empty()) used.insert(Arithmetic{});
  std::vector<ComputeRoof> roofs;
  roofs.reserve(used.size());
  for (const Arithmetic each : used) roofs.push_back(measure_compute_roof(device, each));
  return std::ranges::max(roofs, {}, &ComputeRoof::flops_per_second);
}

std::string rooflines(std::span<const ProblemResult> results) {
  std::map<std::string, std::vector<size_t>> rows_by_device;
  for (size_t row = 0; row < results.size(); ++row) {
    rows_by_device[results[row].device.name].push_back(row);
  }
  std::string html;
  for (const auto& [device, rows] : rows_by_device) {
    const DeviceRates rates = measure_rates(Device(device));
    const ComputeRoof compute = highest_roof(Device(device), results, rows);
    html += fmt::format(
        R"(<h2>Roofline of {}</h2>{}<p class="note">A point's tail begins at its best guess. )"
        "Operators other than convolutions and matrix products count one operation for each input "
        "element. An empty launch takes {} µs, which keeps small problems below the roof.</p>\n",
        escaped(device), roofline_svg(results, rows, rates, compute),
        microseconds(rates.launch_seconds));
  }
  return html;
}

}  // namespace

void write_html_report(const std::string& path, std::span<const ProblemResult> results,
                       std::span<const NetworkResult> networks) {
  std::string drawings;
  for (const NetworkResult& network : networks) drawings += network_html(network);
  constexpr std::string_view kMark = "<!-- contents -->";
  std::string page(
      std::ranges::find(kEmbeddedFiles, "output/report.html", &EmbeddedFile::path)->text);
  page.replace(page.find(kMark), kMark.size(),
               fmt::format("<p>{}</p>\n{}{}{}", escaped(summary_of(results)), drawings,
                           rooflines(results), results_table(results)));
  write_output(path, page);
}

}  // namespace tilewright::cli
