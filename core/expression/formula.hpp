// Shorthand for the tables of operations.
#pragma once

#include "core/expression/operation.hpp"

/// The `value` of a Formula, from an expression in `a`, `b` and `c`.
#define TW_VALUE(...)                                                    \
  []<class Number>([[maybe_unused]] Number a, [[maybe_unused]] Number b, \
                   [[maybe_unused]] Number c) -> Number {                \
    return static_cast<Number>(__VA_ARGS__);                             \
  }
