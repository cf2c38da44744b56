// From a launch's source to a loaded kernel.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/device/device.hpp"
#include "core/plan/plan.hpp"

namespace tilewright::core {

struct Binary {
  std::string key;
  std::string bytes;
  std::string compiler;  ///< its version
};

/// Where binaries outlive the process. It is called from many threads, and never throws.
class BinaryStore {
 public:
  virtual ~BinaryStore() = default;
  virtual std::optional<Binary> find_binary(const std::string& key) = 0;
};

/// Stands for a binary that was compiled elsewhere, which `compile` hands back as it is.
KernelText precompiled_kernel(std::string name, std::string_view binary);
/// A digest of the source, the prelude and the target.
std::string binary_key(const Plugin& plugin, const Target& target, const Launch& launch);
/// TILEWRIGHT_REPORT_SPILLS. Only a compile can report, so no stored binary is used.
bool reports_spills();
/// Needs no device. Throws CompileError.
Binary compile(const Plugin& plugin, const Target& target, const Launch& launch);

struct Module {
  Kernel kernel;
  Binary binary;  ///< kept, so that whoever picks a winner can store it
  int64_t loaded_bytes;
};

/// Safe from any thread. Threads that want the same kernel compile it once.
class Jit {
 public:
  /// `store` may be null. The modules used last, up to `retained_bytes`, stay loaded even when
  /// nobody holds them.
  explicit Jit(BinaryStore* store, int64_t retained_bytes = int64_t{16} << 20);
  ~Jit();

  /// From memory, else from the store, else from the compiler. Throws CompileError.
  std::shared_ptr<const Module> module(Device& device, const Launch& launch);
  /// The same without the compiler: null if it would be needed.
  std::shared_ptr<const Module> compiled_module(Device& device, const Launch& launch);
  /// From now on that kernel counts as one that does not compile.
  void reject(Device& device, const Launch& launch, std::string reason);
  /// How often the compiler has run.
  int64_t compile_count() const;

 private:
  class Modules;
  std::unique_ptr<Modules> modules_;
};

}  // namespace tilewright::core
