// With the stash in dynamic shared memory, Hopper's registers and shared memory hold over 40 MB.
extern __shared__ u32x4 stash[];

#include "normalization/columns.kernel"
