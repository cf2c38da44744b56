// The registers of a cluster's workgroups hold one row between them.
#include "common/cluster.cu"
#include "scan/rows.kernel"
