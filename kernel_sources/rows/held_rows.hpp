// Tilings that keep a whole row in registers: those of a team, a cluster or a party.
#pragma once

#include "kernel_sources/rows/row_tiling.hpp"

namespace tilewright::kernels {

/// Shorter rows are never worth more than one workgroup, or more than one step.
inline constexpr int kLongRowPacks = 1024;

// Each list has the best guess first, and is empty if the row outgrows the registers.

std::vector<Config> whole_row_configs(const RowShape& shape, const Target& target);
Fit whole_row_fit(const RowShape& shape, const Target& target);

std::vector<Config> cluster_configs(const RowShape& shape, const Target& target);
Fit cluster_fit(const RowShape& shape, const Target& target);

std::vector<Config> party_configs(const RowShape& shape, int mailbox_words, const Target& target);
Fit party_fit(const RowShape& shape, int mailbox_words, const Target& target);
/// The counters that the mailboxes of all parties take.
int64_t party_words(const RowShape& shape, int64_t splits, int mailbox_words);

/// Whether a configuration with a valid tiling has a cluster that the target launches.
bool has_cluster(const Config& config, const Target& target);
/// Whether a row has several tiles, but no more than a subgroup has lanes, and few mailboxes.
bool is_party(const RowTiling& tiling, const RowShape& shape, int mailbox_words,
              const Target& target);

}  // namespace tilewright::kernels
