#include "ops/rules/statistics.hpp"

#include "ops/syntax/refusal.hpp"

namespace tilewright::ops {

StatisticsRule::StatisticsRule(const Arguments& arguments)
    : scope_(arguments.get<std::string>("statistics")),
      groups_(arguments.find<int64_t>("num_groups")) {
  if (scope_ == "group" && !groups_) refuse("statistics=group needs num_groups");
  if (scope_ != "group" && groups_) refuse("num_groups is given, but goes with statistics=group");
}

void StatisticsRule::check(const Dims& shape, bool has_batch) const {
  if (!are_wanted()) return;
  if (!has_batch) refuse("the output is [{}], but statistics need a batch axis", shape.text());
  if (groups_ && shape[1] % *groups_ != 0) {
    refuse("the output has {} channels, which num_groups={} does not divide", shape[1], *groups_);
  }
  if (shape.product() == 0 && moments_of(shape).elements() > 0) {
    refuse("the output is [{}], which has no elements to take statistics of", shape.text());
  }
}

TensorSpec StatisticsRule::moments_of(const Dims& shape) const {
  return TensorSpec::contiguous(
      DType::f32, scope_ == "batch" ? Dims{2, shape[1]} : Dims{2, shape[0], shape[1]});
}

}  // namespace tilewright::ops
