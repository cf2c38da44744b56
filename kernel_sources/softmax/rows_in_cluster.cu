// The registers of a cluster's workgroups hold one row between them.
#include "common/cluster.cu"
#include "softmax/rows_in_registers.kernel"
