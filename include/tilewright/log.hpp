#pragma once

#include <tilewright/export.hpp>

#include <functional>
#include <string_view>

namespace tilewright {

enum class LogLevel { debug, warning, silent };

using LogCallback = std::function<void(LogLevel, std::string_view message)>;

/// The least that is reported. It starts as TILEWRIGHT_LOG says, else at `warning`.
TILEWRIGHT_API void set_log_level(LogLevel level);
/// Takes messages instead of standard error, one at a time; an empty callback undoes that.
TILEWRIGHT_API void set_log_callback(LogCallback callback);

}  // namespace tilewright
