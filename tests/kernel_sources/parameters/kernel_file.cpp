#include "tests/kernel_sources/parameters/kernel_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

namespace tilewright::test {
namespace {

// In the order of Parameter::Kind.
constexpr std::array<std::string_view, 9> kKinds{
    "constant", "flag", "dtype", "extent", "real", "address", "tensor_map", "macro", "function"};

// Takes what stands before `separator` off `text`, and the separator and the spaces after it too.
std::string_view take_until(std::string_view& text, std::string_view separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), head.size() + separator.size()));
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(' ')));
  return head;
}

// Takes a line off `text`, with those that a backslash joins to it.
std::string_view take_line(std::string_view& text) {
  size_t end = text.find('\n');
  while (end != std::string_view::npos && end > 0 && text[end - 1] == '\\') {
    end = text.find('\n', end + 1);
  }
  const std::string_view line = text.substr(0, end);
  text.remove_prefix(std::min(text.size(), line.size() + 1));
  return line;
}

Tokens take_condition(std::string_view& text) {
  if (!text.starts_with("if ")) return {};
  return tokenize(take_until(text, ":").substr(3));
}

// `entry` is a line of the list with its continuations, whose slashes are blanked out.
void read_entry(KernelFile& file, std::string_view entry) {
  std::string_view rest = entry;
  const std::string_view kind = take_until(rest, " ");
  if (kind == "require") {
    const std::string_view text = rest;
    Tokens condition = take_condition(rest);
    file.requirements.push_back({text, std::move(condition), tokenize(take_until(rest, ";"))});
    return;
  }
  const Tokens names = tokenize(take_until(rest, "  "));
  const Tokens condition = take_condition(rest);
  const auto* known = std::ranges::find(kKinds, kind);
  if (known == kKinds.end()) {
    file.faults.push_back(fmt::format("'{}' is no kind of parameter", kind));
    return;
  }
  if (rest.empty()) file.faults.push_back(fmt::format("'{}' gives no meaning", entry));
  for (size_t i = 0; i < names.size(); i += 2) {
    const bool takes_arguments = i + 1 < names.size() && names[i + 1] == "(";
    file.parameters.push_back({static_cast<Parameter::Kind>(known - kKinds.begin()), names[i],
                               takes_arguments, condition});
    while (takes_arguments && i < names.size() && names[i] != ")") ++i;
  }
}

constexpr std::string_view kHeading = "// Parameters\n";
constexpr std::string_view kEntry = "//   ";
constexpr std::string_view kContinuation = "\n//    ";

size_t list_start(std::string_view text) {
  const size_t heading = text.find(kHeading);
  return heading == std::string_view::npos ? text.size() : heading + kHeading.size();
}

// Makes each entry of the list one line.
std::string with_entries_joined(std::string text) {
  for (size_t end = text.find('\n', list_start(text));
       end != std::string::npos && text.compare(end + 1, kEntry.size(), kEntry) == 0;
       end = text.find('\n', end + 1)) {
    if (text.compare(end, kContinuation.size(), kContinuation) == 0) text.replace(end, 3, "   ");
  }
  return text;
}

void read_list(KernelFile& file) {
  std::string_view rest = std::string_view(file.text).substr(list_start(file.text));
  while (rest.starts_with(kEntry)) read_entry(file, take_line(rest).substr(kEntry.size()));
}

// A name that follows a type, as in `CONST i32 ROWS` and `template <int N>`, or an enumerator.
bool is_declaration(const Tokens& tokens, size_t i, bool is_in_enum) {
  if (i == 0) return false;
  const std::string_view before = tokens[i - 1];
  if (before == "{" || before == ",") return is_in_enum;
  return is_identifier(before) && !is_upper_case_name(before) && before != "return" &&
         before != "else" && before != "case" && before != "volatile";
}

// Notes the names of `tokens`, and returns the upper-case ones.
Tokens read_names(KernelFile& file, const Tokens& tokens, const Tokens& but = {}) {
  Names used;
  bool is_in_enum = false;
  for (size_t i = 0; i < tokens.size(); ++i) {
    is_in_enum = tokens[i] == "enum" || (is_in_enum && tokens[i] != "}");
    if (!is_identifier(tokens[i]) || std::ranges::count(but, tokens[i]) > 0) continue;
    file.mentioned.insert(tokens[i]);
    if (!is_upper_case_name(tokens[i])) continue;
    (is_declaration(tokens, i, is_in_enum) ? file.declared : used).insert(tokens[i]);
  }
  return {used.begin(), used.end()};
}

void read_code(KernelFile& file, std::string_view code) {
  const Tokens tokens = tokenize(code);
  if (tokens.empty()) return;
  file.statements.push_back({Statement::Kind::code, {}, read_names(file, tokens)});
  for (auto token = tokens.begin(); tokens.end() - token > 4; ++token) {
    const bool starts_line = token->begin() == code.begin() || *(token->begin() - 1) == '\n';
    if (*token != "CONST" || !starts_line || token[3] != "=") continue;
    Macro constant{.name = token[2], .body = {"("}};
    constant.body.insert(constant.body.end(), token + 4, std::find(token, tokens.end(), ";"));
    constant.body.emplace_back(")");
    file.statements.push_back({.kind = Statement::Kind::constant, .macro = std::move(constant)});
  }
}

void read_directive(KernelFile& file, std::string_view line) {
  using Kind = Statement::Kind;
  const Tokens tokens = tokenize(line);
  const std::string_view word = tokens.at(1);
  Statement statement{Kind::code, line, {tokens.begin() + 2, tokens.end()}};
  if (word == "define") {
    statement.kind = Kind::define;
    statement.macro = Macro::parse(statement.tokens);
    file.macros.insert(statement.macro.name);
    read_names(file, statement.macro.body, statement.macro.parameters.value_or(Tokens{}));
  } else if (word == "include") {
    statement.kind = Kind::include;
    statement.text = tokens.at(2).substr(1, tokens[2].size() - 2);
  } else if (word == "if" || word == "elif" || word == "ifdef" || word == "ifndef") {
    statement.kind = word == "elif" ? Kind::elif : Kind::if_;
    if (word.ends_with("def")) statement.tokens = {"defined", "(", tokens.at(2), ")"};
    if (word == "ifndef") statement.tokens.insert(statement.tokens.begin(), "!");
    read_names(file, statement.tokens);
  } else if (word == "else" || word == "endif" || word == "undef") {
    statement.kind = word == "else" ? Kind::else_ : word == "endif" ? Kind::endif : Kind::undefine;
  } else {
    return;
  }
  file.statements.push_back(std::move(statement));
}

}  // namespace

KernelFile::KernelFile(std::string path, std::string text)
    : path(std::move(path)), text(with_entries_joined(std::move(text))) {
  read_list(*this);
  std::string_view rest = this->text;
  const char* code = rest.begin();
  while (!rest.empty()) {
    const std::string_view line = take_line(rest);
    if (!line.starts_with('#')) continue;
    read_code(*this, {code, line.begin()});
    read_directive(*this, line);
    code = rest.begin();
  }
  read_code(*this, {code, rest.end()});
}

}  // namespace tilewright::test
