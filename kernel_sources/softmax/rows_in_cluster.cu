// The registers of a cluster's workgroups hold one row between them.
#include "sync/cluster.cu"

#include "softmax/rows_in_registers.kernel"
