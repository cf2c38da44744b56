#include "ops/rules/mean_pooling.hpp"

#include <algorithm>

#include "core/base/math.hpp"
#include "kernel_sources/pooling/problem.hpp"
#include "ops/rules/shapes.hpp"

namespace tilewright::ops {
namespace {

constexpr int64_t kChunkMultiple = 32;

List read_integers(const Tensor& tensor, const Stream& stream) {
  const std::vector<double> values = tensor.values(stream);
  return {values.begin(), values.end()};
}

void check_map_specs(const TensorSpec& offsets, const TensorSpec& indices) {
  if (offsets.dtype != DType::i32 || offsets.rank() != 1 || offsets.shape[0] < 1) {
    refuse("offsets is {}, but must be i32[sequences + 1]", offsets.text());
  }
  if (indices.dtype != DType::i32 || indices.rank() != 2 || indices.shape[1] != 2) {
    refuse("indices is {}, but must be i32[chunks,2]", indices.text());
  }
}

void check_partition(const List& offsets, int64_t length) {
  if (offsets.front() != 0 || offsets.back() != length) {
    refuse("offsets run from {} to {}, but must run from 0 to the sequence axis's {}",
           offsets.front(), offsets.back(), length);
  }
  if (const auto fall = std::ranges::is_sorted_until(offsets); fall != offsets.end()) {
    refuse("offsets[{}] is {}, but must be at least the {} before it", fall - offsets.begin(),
           *fall, fall[-1]);
  }
}

/// Each chunk has to be named once, in any order.
void check_chunks(const List& indices, const List& offsets, int64_t chunk_size) {
  List first_chunks{0};
  for (size_t i = 1; i < offsets.size(); ++i) {
    const int64_t chunks = core::ceil_div(offsets[i] - offsets[i - 1], chunk_size);
    first_chunks.push_back(first_chunks.back() + chunks);
  }
  const int64_t rows = std::ssize(indices) / 2;
  if (rows != first_chunks.back()) {
    refuse("indices has {} rows, but offsets make {} chunks", rows, first_chunks.back());
  }
  std::vector<bool> named(rows);
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t sequence = indices[2 * row];
    const int64_t chunk = indices[2 * row + 1];
    const bool exists = sequence >= 0 && sequence + 1 < std::ssize(offsets) && chunk >= 0 &&
                        first_chunks[sequence] + chunk < first_chunks[sequence + 1];
    if (!exists || named[first_chunks[sequence] + chunk]) {
      refuse("indices[{}] names chunk {} of sequence {}, which {}; name each chunk once", row,
             chunk, sequence, exists ? "an earlier row names too" : "offsets do not have");
    }
    named[first_chunks[sequence] + chunk] = true;
  }
}

class MeanPooling : public Rule {
 public:
  explicit MeanPooling(const Arguments& arguments)
      : chunk_size_(arguments.get<int64_t>("chunk_size")) {
    if (chunk_size_ < 1 || chunk_size_ % kChunkMultiple != 0) {
      refuse("chunk_size must be a positive multiple of {}, not {}", kChunkMultiple, chunk_size_);
    }
  }

  TensorSpec output(Inputs inputs) const override {
    const TensorSpec& input = *inputs[0];
    const TensorSpec* offsets = inputs[1];
    const TensorSpec* indices = inputs[2];
    require_floating("input", input);
    if (input.rank() != 4) refuse("input is {}, but must be [batch,seq,heads,dim]", input.text());
    if ((offsets == nullptr) != (indices == nullptr)) {
      refuse("{} is missing: give both offsets and indices, or neither",
             offsets == nullptr ? "offsets" : "indices");
    }
    Dims shape = input.shape;
    shape[1] = core::ceil_div(input.shape[1], chunk_size_);
    if (offsets != nullptr) {
      check_map_specs(*offsets, *indices);
      shape[1] = indices->shape[0];
    }
    return laid_out_like(input, input.dtype, shape);
  }

  /// Sums are always kept in f32, and the validation is no part of the kernels' work.
  void canonicalize(Inputs /*inputs*/, Arguments& arguments) const override {
    arguments.reset("accum_dtype");
    arguments.reset("validate_inputs");
  }

  std::shared_ptr<const core::Problem> lower(Inputs inputs, Outputs outputs) const override {
    std::optional<kernels::ChunkMap> map;
    if (inputs[1] != nullptr) map = kernels::ChunkMap{*inputs[1], *inputs[2]};
    return std::make_shared<kernels::PoolingProblem>(chunk_size_, *inputs[0], map, outputs[0]);
  }

  void check_values(std::span<const Tensor* const> inputs, const Stream& stream,
                    bool also_on_devices) const override {
    if (inputs[1] == nullptr) return;
    if (!also_on_devices && !inputs[1]->device().is_host() && !inputs[2]->device().is_host())
      return;
    const List offsets = read_integers(*inputs[1], stream);
    check_partition(offsets, inputs[0]->shape()[1]);
    check_chunks(read_integers(*inputs[2], stream), offsets, chunk_size_);
  }

 private:
  int64_t chunk_size_;
};

}  // namespace

Definition mean_pooling() {
  return {.name = "mean_pooling",
          .parameters = {{"chunk_size", Type::integer},
                         {"accum_dtype", Type::dtype, "f32"},
                         flag("validate_inputs")},
          .make_rule = rule<MeanPooling>(),
          .inputs = {"input", "offsets", "indices"}};
}

}  // namespace tilewright::ops
