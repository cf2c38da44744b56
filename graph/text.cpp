// The graph as text. docs/networks.md has the format, which saved networks keep.
#include <fmt/ranges.h>

#include <algorithm>
#include <locale>
#include <sstream>

#include "graph/sizes.hpp"
#include "graph/source.hpp"
#include "graph/views.hpp"
#include "ops/syntax/items.hpp"
#include "ops/syntax/literals.hpp"
#include "ops/syntax/refusal.hpp"

namespace tilewright::graph {
namespace {

using ops::quote;
using ops::refuse;

std::vector<std::string> words_of(std::string_view text) {
  std::istringstream stream{std::string(text)};
  stream.imbue(std::locale::classic());
  std::vector<std::string> words;
  for (std::string word; stream >> word;) words.push_back(std::move(word));
  return words;
}

std::string name_in(std::string_view word) {
  if (!word.starts_with('%')) refuse("{} should be a value, such as %x", quote(word));
  return std::string(word.substr(1));
}

class SourceParser {
 public:
  SourceParser(const std::map<std::string, Tensor>& constants, Keeping keeping)
      : constants_(constants), keeping_(keeping) {}

  // A line may use a value that a later one defines, so the names come first.
  Source parse(std::string_view text) && {
    each_line(text, &SourceParser::declare);
    each_line(text, &SourceParser::connect);
    sort_nodes(source_.flow, [&](const Node& node) {
      std::vector<ValueId> needed = values_read_by(node);
      for (const std::string& name : values_measured_by(node))
        needed.push_back(source_.id_of(name));
      return needed;
    });
    return std::move(source_);
  }

 private:
  void each_line(std::string_view text, void (SourceParser::*read)(std::string_view)) {
    int number = 0;
    for (const std::string_view whole : ops::split(text, '\n')) {
      ops::concerning(fmt::format("line {}", ++number), [&] {
        if (whole.size() > kMaxLineBytes) refuse("it has over {} bytes", kMaxLineBytes);
        const std::string_view line = ops::trim(whole.substr(0, whole.find('#')));
        if (!line.empty()) (this->*read)(line);
      });
    }
  }

  static std::vector<std::string> results_of(std::string_view line) {
    std::vector<std::string> names;
    for (const std::string_view word : ops::split(line.substr(0, line.find('=')), ',')) {
      names.push_back(name_in(word));
    }
    return names;
  }

  void declare(std::string_view line) {
    const std::vector<std::string> words = words_of(line);
    if (line.starts_with('%') && line.find('=') != std::string_view::npos) {
      for (const std::string& name : results_of(line)) source_.declare(name);
    } else if (words[0] == "input" && (words.size() == 3 || words.size() == 4)) {
      declare_input(words);
    } else if (words[0] == "constant" && words.size() == 2) {
      const auto tensor = constants_.find(name_in(words[1]));
      if (tensor == constants_.end()) refuse("there is no tensor for {}", quote(words[1]));
      source_.add_constant(tensor->first, tensor->second, keeping_);
    } else if (words[0] != "output" || words.size() != 3) {
      refuse(
          "{} is none of `input %x f16[1,8] free=0`, `constant %w`, `%y = OPERATOR ...` and "
          "`output y %y`",
          quote(line));
    }
  }

  void declare_input(const std::vector<std::string>& words) {
    constexpr std::string_view kFreeItem = "free=";
    GraphInput input{name_in(words[1]), ops::parse_tensor(words[2])};
    if (words.size() == 4) {
      if (!words[3].starts_with(kFreeItem) || words[3].find('%') != std::string::npos) {
        refuse("{} should list axes, as in free=0,2", quote(words[3]));
      }
      for (const int64_t axis : evaluate_sizes(words[3].substr(kFreeItem.size()), {})) {
        input.free_axes.push_back(static_cast<int>(std::clamp<int64_t>(axis, -1, kMaxRank)));
      }
    }
    source_.add_input(std::move(input));
  }

  void connect(std::string_view line) {
    if (line.starts_with('%')) {
      const std::vector<std::string> results = results_of(line);
      ops::concerning("%" + results[0],
                      [&] { add_node(results, line.substr(line.find('=') + 1)); });
    } else if (const std::vector<std::string> words = words_of(line); words[0] == "output") {
      source_.add_output(words[1], source_.id_of(name_in(words[2])));
    }
  }

  void add_node(const std::vector<std::string>& results, std::string_view call) {
    Node node = parse_call(call);
    node.names = {results[0]};
    std::erase_if(node.parameters, [&](const auto& item) {
      const auto& [name, text] = item;
      if (!text.starts_with('%') || text.find('[') != std::string::npos) return false;
      for (const std::string_view word : ops::split(text, ',')) {
        node.inputs.push_back({name, source_.id_of(name_in(word))});
      }
      return true;
    });
    if (const int count = source_.check(node); count != std::ssize(results)) {
      refuse("{} has {} outputs, but {} are named", node.op, count, results.size());
    }
    for (const std::string& name : results) node.outputs.push_back(source_.id_of(name));
    source_.flow.nodes.push_back(std::move(node));
  }

  const std::map<std::string, Tensor>& constants_;
  Keeping keeping_;
  Source source_;
};

std::string line_of(const Dataflow& flow, const Node& node) {
  if (node.own) refuse("%{} is an own kernel, which text cannot hold", node.names[0]);
  std::vector<std::string> results;
  for (const ValueId value : node.outputs) results.push_back("%" + flow.values[value].name);
  std::string line = fmt::format("{} = {}", fmt::join(results, ", "), node.op);
  std::string_view previous;
  for (const auto& [name, value] : node.inputs) {
    line += (name == previous ? ",%" : fmt::format(" {}=%", name)) + flow.values[value].name;
    previous = name;
  }
  for (const auto& [name, value] : node.parameters) line += fmt::format(" {}={}", name, value);
  return line + '\n';
}

}  // namespace

Node parse_call(std::string_view text) {
  const std::vector<std::string> words = words_of(text);
  if (words.empty()) refuse("the operator is missing");
  Node node{.op = words[0]};
  for (const std::string& item : std::span(words).subspan(1)) {
    const size_t equals = item.find('=');
    if (equals == 0 || equals == std::string::npos || item.find('#') != std::string::npos) {
      refuse("{} should be name=value, with no space in it", quote(item));
    }
    if (!node.parameters.emplace(item.substr(0, equals), item.substr(equals + 1)).second) {
      refuse("{} is given twice", quote(item.substr(0, equals)));
    }
  }
  return node;
}

Source parse_source(std::string_view text, const std::map<std::string, Tensor>& constants,
                    Keeping keeping) {
  return SourceParser(constants, keeping).parse(text);
}

std::string text_of(const Source& source) {
  const Dataflow& flow = source.flow;
  std::string text;
  for (const GraphInput& input : source.inputs) {
    text += fmt::format("input %{} {}{}{}\n", input.name, input.example.text(),
                        input.free_axes.empty() ? "" : " free=", fmt::join(input.free_axes, ","));
  }
  for (const ValueInfo& value : flow.values) {
    if (value.constant) text += fmt::format("constant %{}\n", value.name);
  }
  for (const Node& node : flow.nodes) text += line_of(flow, node);
  for (size_t i = 0; i < flow.outputs.size(); ++i) {
    text +=
        fmt::format("output {} %{}\n", source.output_names[i], flow.values[flow.outputs[i]].name);
  }
  return text;
}

}  // namespace tilewright::graph
