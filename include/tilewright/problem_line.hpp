#pragma once

#include <tilewright/tensor_spec.hpp>

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace tilewright {

namespace ops {
struct LineState;
}

inline constexpr size_t kMaxLineBytes = size_t{64} << 10;

struct NamedSpec {
  std::string name;
  TensorSpec spec;
};

/// An operator with its parameters and the specs of its tensors, known to obey its rules.
class TILEWRIGHT_API ProblemLine {
 public:
  /// Throws InvalidArgument, naming the cause.
  static ProblemLine parse(std::string_view line);
  /// Whether a line holds only spaces and perhaps a comment.
  static bool is_blank(std::string_view line);
  explicit ProblemLine(std::shared_ptr<const ops::LineState> state) : state_(std::move(state)) {}

  /// The one line that all spellings of this problem share. It has no label.
  const std::string& text() const;
  /// What follows `#`, trimmed.
  const std::string& label() const;
  std::string_view operator_name() const;
  /// The line without its tensors and label, from which an Operator is built.
  std::string call() const;
  /// The device that `target=` names, or nothing.
  std::string_view device_name() const;

  /// One for each of Operator::input_names that the line gives, in that order.
  const std::vector<NamedSpec>& inputs() const;
  const std::vector<NamedSpec>& outputs() const;

  const ops::LineState& internal() const { return *state_; }

 private:
  std::shared_ptr<const ops::LineState> state_;
};

}  // namespace tilewright
