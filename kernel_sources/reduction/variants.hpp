#pragma once

#include "kernel_sources/library.hpp"
#include "kernel_sources/reduction/problem.hpp"

namespace tilewright::kernels::reduction {

// The kind calls each once, and keeps the variant for good.
const Variant* rows_in_shared();
const Variant* row_in_subgroup();
const Variant* row_in_workgroup();
const Variant* row_across_workgroups();
const Variant* columns();
const Variant* columns_across_workgroups();
const Variant* strided();

/// Defines what folds.kernel reads.
Launch fold_launch(std::string_view file, const ReductionProblem& problem, Binding binding);
int state_bytes(const ReductionProblem& problem);
/// Whether neighbouring results' elements lie nearer to each other than one result's do.
bool has_columns(const ReductionProblem& problem);

}  // namespace tilewright::kernels::reduction
