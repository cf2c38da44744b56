// The words with which bad input is turned down.
#pragma once

#include <tilewright/error.hpp>

#include <fmt/format.h>

#include <span>
#include <string>
#include <string_view>

namespace tilewright::ops {

template <class... Arguments>
[[noreturn]] void refuse(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw InvalidArgument(fmt::format(format, std::forward<Arguments>(arguments)...));
}

/// Runs `work`, and puts `subject` in front of the message of a refusal.
template <class Work>
decltype(auto) concerning(std::string_view subject, const Work& work) {
  try {
    return work();
  } catch (const InvalidArgument& error) {
    refuse("{}: {}", subject, error.what());
  } catch (const OutOfMemory& error) {
    throw OutOfMemory(fmt::format("{}: {}", subject, error.what()));
  }
}

/// In quotes, cut short, and with only printable ASCII.
std::string quote(std::string_view text);
/// "a, b or c"
std::string one_of(std::span<const std::string_view> names);
/// "did you mean 'dim'?" if one of the `known` names is near `given`, else a list of them.
std::string suggestion(std::string_view given, std::span<const std::string_view> known);

}  // namespace tilewright::ops
