// The registers of a cluster's workgroups hold one row between them.
#include "softmax/rows_in_registers.kernel"
#include "sync/cluster.cu"
