#pragma once

#include <tilewright/log.hpp>

#include <fmt/format.h>

#include <string>

namespace tilewright::core {

bool is_logged(LogLevel level);
void log(LogLevel level, std::string_view message);

template <class... Arguments>
void log_debug(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  if (!is_logged(LogLevel::debug)) return;
  log(LogLevel::debug, fmt::format(format, std::forward<Arguments>(arguments)...));
}

/// Says nothing if the process has had this very warning before.
void warn_once(const std::string& message);

}  // namespace tilewright::core
