// Softmax and scans move the same bytes in the same ways, so they share their descriptors. Each
// kind gives them its own kernels, and keeps them for good.
#pragma once

#include "kernel_sources/rows/column_tiling.hpp"
#include "kernel_sources/rows/held_rows.hpp"

namespace tilewright::kernels {

class LineVariant : public core::VariantOf<LineProblem> {
 public:
  LineVariant(std::string_view name, std::string_view file) : name_(name), file_(file) {}

  std::string_view name() const override { return name_; }
  bool has_generic_form() const override { return true; }

 protected:
  std::string_view file() const { return file_; }

 private:
  std::string_view name_;
  std::string_view file_;
};

/// For a kernel on row_tiles.kernel. Its plan has one team walk along each row.
class RowVariant : public LineVariant {
 public:
  using LineVariant::LineVariant;

  Fit fit(const LineProblem& problem, const Target& target) const override;
  bool can_reuse(const LineProblem& problem, const Target& target,
                 const Config& config) const final;
  Plan plan(const LineProblem& problem, const Target& target, const Config& config,
            Binding binding) const override;

 protected:
  /// At the pack that is the best guess.
  static RowShape shape_of(const LineProblem& problem);
  static RowShape shape_of(const LineProblem& problem, int pack);

  virtual Fit fit_rows(const LineProblem& problem, const Target& target) const = 0;
  /// Whether `config`, whose tiling is valid, serves rows of that shape.
  virtual bool serves(const LineProblem& /*problem*/, const RowShape& /*shape*/,
                      const Target& /*target*/, const Config& /*config*/) const {
    return true;
  }
  Launch launch(const LineProblem& problem, const Target& target, const RowTiling& tiling,
                const Split& split, Binding binding) const;
};

/// Short rows pass through shared memory.
const Variant* staged_row_variant(std::string_view name, std::string_view file);
/// A team holds a row in its registers.
const Variant* whole_row_variant(std::string_view name, std::string_view file);
/// The workgroups of a cluster hold a row between them.
const Variant* cluster_row_variant(std::string_view name, std::string_view file);
/// The same without clusters: the workgroups exchange their states through global memory.
const Variant* party_row_variant(std::string_view name, std::string_view file);
/// A workgroup walks along a row.
const Variant* streamed_row_variant(std::string_view name, std::string_view file);
/// Several workgroups share a row, and two launches read it.
const Variant* split_row_variant(std::string_view name, std::string_view file);
/// A team walks along a line of any stride, an element at a time.
const Variant* strided_variant(std::string_view name, std::string_view file);

// `band_buffers` is the BAND_BUFFERS of columns.kernel.

/// A workgroup holds a slab of columns in its registers.
const Variant* held_slab_variant(std::string_view name, std::string_view file, int band_buffers);
/// A workgroup walks down a slab of columns.
const Variant* streamed_slab_variant(std::string_view name, std::string_view file,
                                     int band_buffers);
/// Several workgroups share a slab, and two launches read it.
const Variant* split_slab_variant(std::string_view name, std::string_view file, int band_buffers);

}  // namespace tilewright::kernels
