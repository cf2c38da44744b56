// The registers of a cluster's workgroups hold one row between them.
#include "scan/rows.kernel"
#include "sync/cluster.cu"
