// An expression's text, both ways:
//   text := { name ":" term ";" } term { "," term }
//   term := constant | name | operation "(" term { "," term } ")"
#include <tilewright/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <mutex>

#include "core/expression/expression.hpp"

namespace tilewright::core {
namespace {

constexpr std::string_view kSpaces = " \t\r\n\v\f";
constexpr std::string_view kWordLetters = "abcdefghijklmnopqrstuvwxyz0123456789_.+-";
/// Bounds the work of parsing. The canonical spelling of the largest expression has fewer.
constexpr int kMaxTerms = 5 * Expression::kMaxSteps;

template <class Number>
std::optional<Number> parse_whole_text(std::string_view text) {
  Number number{};
  const char* const end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), number);
  return parsed.ec == std::errc() && parsed.ptr == end ? std::optional(number) : std::nullopt;
}

/// By recursive descent.
class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text), rest_(text) {}

  Expression parse() {
    while (take_definition()) {
    }
    Expression expression = Expression::join(take_terms(0));
    if (!rest_.empty()) fail("expected ',' or the end");
    return expression;
  }

 private:
  [[noreturn]] void fail(std::string_view problem) const {
    if (rest_.empty()) throw InvalidArgument(fmt::format("{} at the end", problem));
    throw InvalidArgument(fmt::format("{} at character {}, before {:?}", problem,
                                      text_.size() - rest_.size() + 1, rest_.substr(0, 20)));
  }

  std::string_view take_all_of(std::string_view letters) {
    const std::string_view taken = rest_.substr(0, rest_.find_first_not_of(letters));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view take_word() {
    take_all_of(kSpaces);
    return take_all_of(kWordLetters);
  }

  bool take(char sign) {
    take_all_of(kSpaces);
    if (!rest_.starts_with(sign)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  bool take_definition() {
    const std::string_view start = rest_;
    const std::string_view name = take_word();
    if (name.empty() || !take(':')) {
      rest_ = start;
      return false;
    }
    if (parse_constant(name)) fail("a constant cannot be defined");
    Expression value = take_term(0);
    // Checked after the value, which must not read the name either.
    if (!values_.emplace(name, std::move(value)).second) {
      fail(fmt::format("'{:.80}' is defined twice, or after its use,", name));
    }
    if (!take(';')) fail("expected ';'");
    return true;
  }

  std::vector<Expression> take_terms(int nesting) {
    std::vector<Expression> terms = {take_term(nesting)};
    while (take(',')) terms.push_back(take_term(nesting));
    return terms;
  }

  Expression take_term(int nesting) {
    if (++terms_ > kMaxTerms) fail(fmt::format("the text has over {} terms", kMaxTerms));
    const std::string_view word = take_word();
    if (word.empty()) fail("expected a name, a number or a call such as add(x,1)");
    if (take('(')) {
      if (nesting == Expression::kMaxNesting) {
        fail(fmt::format("calls are nested over {} deep", Expression::kMaxNesting));
      }
      std::vector<Expression> arguments = take_terms(nesting + 1);
      if (!take(')')) fail("expected ',' or ')'");
      return Expression::call(word, std::move(arguments));
    }
    if (const auto known = values_.find(word); known != values_.end()) return known->second;
    if (const auto constant = parse_constant(word)) return Expression::constant(*constant);
    if (word.find_first_of("0123456789.+-") == 0) {
      fail(fmt::format("'{:.80}' is no number that i64 or f32 holds,", word));
    }
    return values_.emplace(word, Expression::operand(word)).first->second;
  }

  std::string_view text_;
  std::string_view rest_;
  std::map<std::string_view, Expression> values_;  ///< of definitions and operands
  int terms_ = 0;
};

}  // namespace

std::optional<Expression::Constant> parse_constant(std::string_view text) {
  if (text == "true" || text == "false") return text == "true";
  if (text.find_first_not_of("-0123456789") == std::string_view::npos) {
    return parse_whole_text<int64_t>(text);
  }
  return parse_whole_text<float>(text);
}

std::string spell_constant(Expression::Constant value) {
  const float* real = std::get_if<float>(&value);
  if (real != nullptr && std::isnan(*real)) return "nan";
  const std::string text = std::visit([](auto number) { return fmt::format("{}", number); }, value);
  const bool looks_whole = text.find_first_not_of("-0123456789") == std::string::npos;
  return real != nullptr && looks_whole ? text + ".0" : text;
}

// Each new size of a network has the same few texts parsed thousands of times. Nobody waits for the
// lock, which a fork may have left held.
Expression Expression::parse(std::string_view text) {
  constexpr size_t kMostRemembered = 512;
  static auto& mutex = *new std::mutex;
  static auto& known = *new std::map<std::string, Expression, std::less<>>;
  const std::unique_lock lock(mutex, std::try_to_lock);
  if (!lock) return Parser(text).parse();
  if (const auto found = known.find(text); found != known.end()) return found->second;
  if (known.size() == kMostRemembered) known.clear();
  return known.emplace(text, Parser(text).parse()).first->second;
}

// A call that is used more than once gets a name, so the text grows only as the steps do.
std::string Expression::text() const {
  std::vector<int> uses(steps_.size());
  for (const int result : results_) ++uses[result];
  for (const Step& step : steps_) {
    for (const int argument : step.arguments) ++uses[argument];
  }

  std::vector<std::string> terms(steps_.size());
  std::vector<int> nesting(steps_.size());
  const auto list = [&](const std::vector<int>& numbers) {
    std::string joined;
    for (const int number : numbers) joined += (joined.empty() ? "" : ",") + terms[number];
    return joined;
  };
  std::string definitions;
  int names = 0;
  for (size_t i = 0; i < steps_.size(); ++i) {
    const Step& step = steps_[i];
    terms[i] = step.spelling;
    if (step.operation == nullptr) continue;
    terms[i] += fmt::format("({})", list(step.arguments));
    for (const int argument : step.arguments) {
      nesting[i] = std::max(nesting[i], nesting[argument] + 1);
    }
    if (uses[i] == 1 && nesting[i] < kMaxNesting) continue;
    definitions += fmt::format("_{}:{};", names, terms[i]);
    terms[i] = fmt::format("_{}", names++);
    nesting[i] = 0;
  }
  return definitions + list(results_);
}

}  // namespace tilewright::core
