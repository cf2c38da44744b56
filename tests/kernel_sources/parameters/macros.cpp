#include "tests/kernel_sources/parameters/macros.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace tilewright::test {
namespace {

bool is_word_character(char c) { return std::isalnum(static_cast<unsigned char>(c)) || c == '_'; }

size_t token_length(std::string_view text) {
  constexpr std::array kPairs{"&&", "||", "==", "!=", "<=", ">=", "<<", ">>"};
  size_t length = 1;
  if (text.starts_with("R\"(")) return std::min(text.find(")\""), text.size() - 2) + 2;
  if (text[0] == '"') {
    while (length < text.size() && text[length] != '"') length += text[length] == '\\' ? 2 : 1;
    return std::min(length + 1, text.size());
  }
  if (!is_word_character(text[0])) return std::ranges::count(kPairs, text.substr(0, 2)) ? 2 : 1;
  const bool is_number = std::isdigit(static_cast<unsigned char>(text[0])) != 0;
  while (length < text.size() &&
         (is_word_character(text[length]) || (is_number && text[length] == '.'))) {
    ++length;
  }
  return length;
}

// The arguments of the call whose "(" is at `i`. Leaves `i` at its ")".
std::vector<Tokens> take_arguments(const Tokens& tokens, size_t& i) {
  std::vector<Tokens> arguments(1);
  int depth = 0;
  for (++i; i < tokens.size() && (depth > 0 || tokens[i] != ")"); ++i) {
    depth += (tokens[i] == "(") - (tokens[i] == ")");
    if (depth == 0 && tokens[i] == ",") {
      arguments.emplace_back();
    } else {
      arguments.back().push_back(tokens[i]);
    }
  }
  return arguments;
}

Tokens substitute(const Macro& macro, const std::vector<Tokens>& arguments) {
  Tokens result;
  for (const std::string_view token : macro.body) {
    const size_t index = std::ranges::find(*macro.parameters, token) - macro.parameters->begin();
    if (index < std::min(macro.parameters->size(), arguments.size())) {
      result.insert(result.end(), arguments[index].begin(), arguments[index].end());
    } else {
      result.push_back(token);
    }
  }
  return result;
}

void expand_into(Tokens& result, const Tokens& tokens, const Macros& macros, int depth) {
  constexpr int kDeepest = 32;  // ends a macro that names itself
  for (size_t i = 0; i < tokens.size(); ++i) {
    const bool is_call = i + 1 < tokens.size() && tokens[i + 1] == "(";
    if (tokens[i] == "defined" && is_call && i + 3 < tokens.size()) {
      result.emplace_back(macros.contains(tokens[i + 2]) ? "1" : "0");
      i += 3;
      continue;
    }
    const auto found = is_identifier(tokens[i]) ? macros.find(tokens[i]) : macros.end();
    if (found == macros.end() || depth == kDeepest || (found->second->parameters && !is_call)) {
      result.push_back(tokens[i]);
    } else if (found->second->parameters) {
      expand_into(result, substitute(*found->second, take_arguments(tokens, ++i)), macros,
                  depth + 1);
    } else {
      expand_into(result, found->second->body, macros, depth + 1);
    }
  }
}

// 0 for what is no binary operator.
int precedence(std::string_view token) {
  static const std::unordered_map<std::string_view, int> kPrecedence{
      {"||", 1}, {"&&", 2}, {"|", 3}, {"^", 4},  {"&", 5},  {"==", 6},
      {"!=", 6}, {"<", 7},  {">", 7}, {"<=", 7}, {">=", 7}, {"<<", 8},
      {">>", 8}, {"+", 9},  {"-", 9}, {"*", 10}, {"/", 10}, {"%", 10}};
  const auto found = kPrecedence.find(token);
  return found == kPrecedence.end() ? 0 : found->second;
}

Value apply(std::string_view op, const Value& left, const Value& right) {
  if (!left.error.empty()) return left;
  if (op == "&&" && left.number == 0) return {0};
  if (op == "||" && left.number != 0) return {1};
  if (!right.error.empty()) return right;
  const int64_t a = left.number;
  const int64_t b = right.number;
  if (op == "&&" || op == "||") return {b != 0};
  if (op == "==" || op == "!=") return {(a == b) == (op == "==")};
  if (op == "<" || op == ">=") return {(a < b) == (op == "<")};
  if (op == ">" || op == "<=") return {(a > b) == (op == ">")};
  if (op == "<<") return {a << (b & 63)};
  if (op == ">>") return {a >> (b & 63)};
  if (op == "|") return {a | b};
  if (op == "^") return {a ^ b};
  if (op == "&") return {a & b};
  if (op == "+") return {a + b};
  if (op == "-") return {a - b};
  if (op == "*") return {a * b};
  if (b == 0) return {.error = "it divides by zero"};
  return {op == "/" ? a / b : a % b};
}

// By precedence climbing.
class Evaluator {
 public:
  Evaluator(const Tokens& tokens, std::span<const std::byte> arguments)
      : tokens_(tokens), arguments_(arguments) {}

  Value whole() {
    Value value = conditional();
    if (is_malformed_ || next_ < tokens_.size()) return {.error = "it is no integer expression"};
    return value;
  }

 private:
  std::string_view peek() const { return next_ < tokens_.size() ? tokens_[next_] : ""; }
  bool accept(std::string_view token) { return peek() == token && ++next_ > 0; }
  void expect(std::string_view token) { is_malformed_ |= !accept(token); }

  Value conditional() {
    Value condition = binary(1);
    if (!accept("?")) return condition;
    Value then = conditional();
    expect(":");
    Value otherwise = conditional();
    if (!condition.error.empty()) return condition;
    return condition.number != 0 ? then : otherwise;
  }

  Value binary(int least_precedence) {
    Value value = unary();
    while (precedence(peek()) >= least_precedence) {
      const std::string_view op = tokens_[next_++];
      value = apply(op, value, binary(precedence(op) + 1));
    }
    return value;
  }

  Value unary() {
    if (accept("!")) return apply("==", unary(), {0});
    if (accept("-")) return apply("-", {0}, unary());
    if (accept("~")) return apply("^", unary(), {-1});
    if (accept("(")) {
      Value value = conditional();
      expect(")");
      return value;
    }
    const std::string token(peek());
    ++next_;
    if (is_identifier(token)) {
      if (accept("(")) return call(token);
      if (token == "true" || token == "false") return {token == "true"};
      return {.error = fmt::format("{} is not defined", token)};
    }
    char* end = nullptr;
    const int64_t number = std::strtoll(token.c_str(), &end, 0);
    is_malformed_ |= end == token.c_str() || std::strspn(end, "uUlL") < std::strlen(end);
    return {number};
  }

  Value call(std::string_view function) {
    Value first = conditional();
    Value last = first;
    while (accept(",")) last = conditional();
    expect(")");
    if (!first.error.empty()) return first;
    if (!last.error.empty()) return last;
    const int64_t x = first.number;
    if (function == "min") return {std::min(x, last.number)};
    if (function == "max") return {std::max(x, last.number)};
    if (function == "is_power_of_two") return {std::has_single_bit(static_cast<uint64_t>(x))};
    if (function == "argument_i32") return argument<int32_t>(x);
    if (function == "argument_i64") return argument<int64_t>(x);
    constexpr std::array kCasts{"i32", "u32", "i64", "u64", "int"};
    if (std::ranges::count(kCasts, function) > 0) return first;
    return {.error = fmt::format("{} is not defined", function)};
  }

  template <class Integer>
  Value argument(size_t offset) const {
    Integer value = 0;
    if (offset + sizeof value > arguments_.size()) return {.error = "it reads an argument"};
    std::memcpy(&value, &arguments_[offset], sizeof value);
    return {value};
  }

  const Tokens& tokens_;
  std::span<const std::byte> arguments_;
  size_t next_ = 0;
  bool is_malformed_ = false;
};

}  // namespace

Tokens tokenize(std::string_view text) {
  Tokens tokens;
  while (!text.empty()) {
    size_t length = 1;
    if (text.starts_with("//")) {
      length = text.find('\n');
    } else if (text.starts_with("/*")) {
      length = std::min(text.find("*/"), text.size()) + 2;
    } else if (!std::isspace(static_cast<unsigned char>(text[0])) && text[0] != '\\') {
      length = token_length(text);
      tokens.push_back(text.substr(0, length));
    }
    text.remove_prefix(std::min(length, text.size()));
  }
  return tokens;
}

bool is_identifier(std::string_view token) {
  return !token.empty() && token.back() != '"' &&
         (std::isalpha(static_cast<unsigned char>(token[0])) || token[0] == '_');
}

bool is_upper_case_name(std::string_view token) {
  const auto is_lower = [](char c) { return c >= 'a' && c <= 'z'; };
  return is_identifier(token) && token[0] >= 'A' && token[0] <= 'Z' &&
         std::ranges::none_of(token, is_lower);
}

Macro Macro::parse(std::span<const std::string_view> tokens) {
  Macro macro{.name = tokens.front()};
  size_t next = 1;
  // Parameters follow the name with no space between.
  if (tokens.size() > 1 && tokens[1] == "(" && tokens[1].begin() == macro.name.end()) {
    macro.parameters.emplace();
    for (; next < tokens.size() && tokens[next - 1] != ")"; ++next) {
      if (is_identifier(tokens[next])) macro.parameters->push_back(tokens[next]);
    }
  }
  macro.body.assign(tokens.begin() + static_cast<ptrdiff_t>(next), tokens.end());
  return macro;
}

Tokens expand(const Tokens& tokens, const Macros& macros) {
  Tokens result;
  expand_into(result, tokens, macros, 0);
  return result;
}

Value evaluate(const Tokens& tokens, std::span<const std::byte> arguments) {
  return Evaluator(tokens, arguments).whole();
}

}  // namespace tilewright::test
