// The registers of a cluster's workgroups hold one line between them.
#include "sync/cluster.cu"

#include "normalization/rows_in_registers.kernel"
