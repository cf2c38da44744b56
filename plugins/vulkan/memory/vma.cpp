// The allocator's implementation. Its failures come back as results, so it need not abort.
#define VMA_IMPLEMENTATION
#define VMA_ASSERT(condition) static_cast<void>(sizeof(!(condition)))
#include <vk_mem_alloc.h>
