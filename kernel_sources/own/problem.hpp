// An application's own kernel as one more kind of problem, whose one variant is that kernel.
#pragma once

#include <tilewright/own_kernel.hpp>

#include <memory>

#include "kernel_sources/library.hpp"

namespace tilewright::kernels {

class OwnVariant : public Variant {
 public:
  explicit OwnVariant(KernelDefinition definition);
  OwnVariant(const OwnVariant&) = delete;
  OwnVariant& operator=(const OwnVariant&) = delete;

  const KernelDefinition& definition() const { return definition_; }
  const core::Kind& kind() const { return kind_; }
  /// A digest of what the application has written. It is part of the problem's line.
  std::string identity() const;
  /// Of what the library adds, and so the same for all own kernels.
  static std::string fingerprint();

  std::string_view name() const override { return definition_.name; }
  bool has_generic_form() const override { return definition_.shape_generic; }
  Fit fit(const core::Problem& problem, const Target& target) const override;
  std::vector<Config> configs(const core::Problem& problem, const Target& target) const override;
  Plan plan(const core::Problem& problem, const Target& target, const Config& config,
            Binding binding) const override;

 private:
  KernelDefinition definition_;
  const core::KernelText& text_;
  core::Kind kind_;
};

class OwnProblem : public core::Problem {
 public:
  /// `specs` are those of the inputs, then of the outputs.
  OwnProblem(std::shared_ptr<const OwnVariant> variant, std::span<const TensorSpec> specs);

  const core::Kind& kind() const override { return variant_->kind(); }
  void draw_input(const Operand& input, core::InputStyle style, uint64_t seed,
                  std::span<double> values) const override;
  void reference(std::span<const core::InputValues> inputs, const Operand& output,
                 std::span<const int64_t> elements, std::span<double> results) const override;
  int64_t reference_cost() const override { return variant_->definition().reference_cost; }
  bool terms_may_cancel() const override { return true; }
  double tolerance(const Operand& output) const override;

 private:
  std::shared_ptr<const OwnVariant> variant_;
};

/// Throws InvalidArgument if the problem has none of that name.
const Operand& operand_named(const core::Problem& problem, std::string_view name);

}  // namespace tilewright::kernels
