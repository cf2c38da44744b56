#pragma once

#include <tilewright/export.hpp>

#include <stdexcept>

namespace tilewright {

/// The base of everything that the library throws.
class TILEWRIGHT_API Error : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

/// Bad input, refused before anything was compiled or written.
class TILEWRIGHT_API InvalidArgument : public Error {
 public:
  using Error::Error;
};

class TILEWRIGHT_API OutOfMemory : public Error {
 public:
  using Error::Error;
};

/// A kernel did not compile, or the backend's compiler is not installed.
class TILEWRIGHT_API CompileError : public Error {
 public:
  using Error::Error;
};

/// Tuning is `cache-only`, and no cache covers the problem.
class TILEWRIGHT_API CacheMiss : public Error {
 public:
  using Error::Error;
};

/// A kernel faulted. The device is of no more use to this process.
class TILEWRIGHT_API DeviceLost : public Error {
 public:
  using Error::Error;
};

}  // namespace tilewright
