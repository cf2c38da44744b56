// The splits of a row are the workgroups of a cluster.
#include "common/cluster.cu"
#include "reduction/rows.kernel"
