/* Variants that a plugin adds to the built-in operators. A file in a plugin folder may export
 * `tilewright_variants` beside `tilewright_plugin`, or alone, to add to another plugin's backend.
 *
 * The rules of plugin.h hold: structs begin with their size and grow only at their end, and every
 * function may be called from any thread. docs/plugins.md has an example. */
#ifndef TILEWRIGHT_PLUGIN_VARIANTS_H
#define TILEWRIGHT_PLUGIN_VARIANTS_H

#include <tilewright/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TW_VARIANTS_SYMBOL "tilewright_variants"

enum { TW_F32 = 0, TW_F16 = 1, TW_BF16 = 2, TW_BOOL = 3, TW_I32 = 4, TW_I64 = 5 };

typedef struct TwTensorSpec {
  size_t struct_size;
  const char* name; /* "input" */
  uint32_t dtype;
  uint32_t alignment; /* of the first element, in bytes, up to 16 */
  uint32_t rank;
  const int64_t* shape;
  const int64_t* strides; /* in elements */
} TwTensorSpec;

/* Its outputs are never empty. */
typedef struct TwProblem {
  size_t struct_size;
  /* The canonical problem line without its tensors, so also without parameters that have their
   * defaults: "conv2d stride=2 padding=1". */
  const char* call;
  uint32_t tensor_count;
  const TwTensorSpec* const* tensors; /* the inputs that are given, then the outputs */
} TwProblem;

/* Source, or a binary as the backend's `compile` would give it, whose entry point is `name`. */
typedef struct TwVariantKernel {
  size_t struct_size;
  const char* name; /* an identifier */
  uint32_t is_binary;
  const void* bytes;
  size_t size;
} TwVariantKernel;

/* The argument block is 64-bit words: each tensor's address, the scratch memory's, then `values`.
 * Source also sees those addresses by name, as INPUT, OUTPUT, SCRATCH and so on. */
typedef struct TwVariantLaunch {
  size_t struct_size;
  uint32_t kernel; /* its place among the variant's */
  uint32_t workgroups;
  uint32_t workgroup_size;
  uint32_t value_count;
  const int64_t* values; /* VALUE(i) in source */
} TwVariantLaunch;

typedef struct TwVariantPlan {
  size_t struct_size;
  /* "threads=256 rows=2": it names the plan, and source sees THREADS and ROWS as constants. */
  const char* config;
  uint64_t scratch_bytes;
  uint32_t launch_count;
  const TwVariantLaunch* const* launches;
} TwVariantPlan;

/* Copies what it needs of `plan`. */
typedef void (*TwPlanCallback)(void* context, const TwVariantPlan* plan);

typedef struct TwVariant {
  size_t struct_size;
  uint32_t abi_major;
  const char* name;    /* not that of another variant of the kind */
  const char* version; /* stored winners are tuned again when it, or a kernel, changes */
  const char* backend; /* "cuda" */
  const char* kind;    /* "convolution", "pooling", "reduction", "softmax" or "scan" */
  uint32_t kernel_count;
  const TwVariantKernel* const* kernels;
  /* Passes each plan that is worth trying to `receive` and returns null, or returns why there is
   * none, valid until this thread's next call. The same question always gets the same answer. */
  const char* (*plan)(const TwProblem* problem, const TwTarget* target, TwPlanCallback receive,
                      void* context);
} TwVariant;

/* A list that ends with null, and lives as long as the process. */
__attribute__((visibility("default"))) const TwVariant* const* tilewright_variants(void);

#ifdef __cplusplus
}
#endif

#endif /* TILEWRIGHT_PLUGIN_VARIANTS_H */
