/* The backend plugin ABI. A plugin is a shared library that exports `tilewright_plugin`.
 *
 * Every struct begins with its size, and grows only at its end: whoever reads one treats the fields
 * past `struct_size` as zero. For a struct that the plugin fills in, the caller sets `struct_size`
 * and zeroes the rest. Every function may be called from any thread, and none may throw or abort.
 * docs/plugins.md has the prelude's contract. */
#ifndef TILEWRIGHT_PLUGIN_H
#define TILEWRIGHT_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TW_ABI_MAJOR 1
#define TW_ABI_MINOR 1
#define TW_PLUGIN_SYMBOL "tilewright_plugin"

/* Every plugin takes argument blocks up to this size, whatever its device's own limit. */
#define TW_MAX_ARGUMENT_BYTES 1024
#define TW_MAX_MATRIX_SHAPES 8
#define TW_TENSOR_MAP_BYTES 128
#define TW_TENSOR_MAP_MAX_RANK 5

typedef int32_t TwStatus;
enum {
  TW_OK = 0,
  TW_FAILED = 1,
  TW_INVALID = 2,     /* an unknown target, device or address */
  TW_UNAVAILABLE = 3, /* the vendor's driver or compiler is not installed */
  TW_OUT_OF_MEMORY = 4,
  TW_COMPILE_FAILED = 5,
  TW_DEVICE_LOST = 6 /* a kernel faulted; the device is of no more use to this process */
};

typedef struct TwDevice TwDevice;
typedef struct TwEvent TwEvent;
typedef struct TwGraph TwGraph;
typedef struct TwKernel TwKernel;
typedef struct TwRecording TwRecording;
/* Work on one stream runs in order. Null is the device's default stream. Where the vendor has a
 * stream type (CUstream, hipStream_t), a TwStream* is that handle. */
typedef struct TwStream TwStream;
/* A byte's address as kernels see it. */
typedef uint64_t TwAddress;

/* Targets and devices */

enum { TW_MATRIX_F16 = 1, TW_MATRIX_BF16 = 2, TW_MATRIX_TF32 = 3 };

/* An m x k by k x n product that one subgroup adds to an f32 accumulator. */
typedef struct TwMatrixShape {
  uint32_t operand_type;
  uint32_t m, n, k;
} TwMatrixShape;

enum {
  /* A workgroup may wait for one that started before it. */
  TW_FEATURE_FORWARD_PROGRESS = 1 << 0,
  /* Workgroups of a cluster run together and reach one another's shared memory. */
  TW_FEATURE_CLUSTERS = 1 << 1,
  TW_FEATURE_TENSOR_MAPS = 1 << 2,
  /* A launch starts before the one ahead of it has ended, and can prefetch its inputs meanwhile. */
  TW_FEATURE_EARLY_START = 1 << 3,
  /* The prelude has MATRIX_FETCH, which loads a matrix tile from global memory. */
  TW_FEATURE_MATRIX_FETCH = 1 << 4,
  /* A recording is a stream capture, beside which no other thread can wait for the whole device.
   * The tuner then times plain launches. */
  TW_FEATURE_RECORDS_BY_CAPTURE = 1 << 5
};

/* All that a variant may know of the machine that it plans for. */
typedef struct TwTarget {
  size_t struct_size;
  char name[64]; /* "sm_90a": with the source, it decides the binary */
  uint64_t features;
  uint32_t compute_units;
  uint32_t subgroup_size;
  uint32_t max_workgroup_size;
  uint32_t shared_bytes;         /* what SHARED arrays may add up to */
  uint32_t dynamic_shared_bytes; /* what a native kernel may ask for at launch */
  uint32_t matrix_shape_count;
  TwMatrixShape matrix_shapes[TW_MAX_MATRIX_SHAPES]; /* the best for each type first */
  uint64_t cache_bytes;                              /* the last level; 0 if unknown */
  /* For a compiler that is slow on long code: the most multiply-adds to unroll. 0 for no limit. */
  uint64_t max_unrolled_products;
  /* With TW_FEATURE_CLUSTERS: the most workgroups in a cluster. 0 counts as 16. */
  uint64_t max_cluster_size;
} TwTarget;

enum { TW_DEVICE_CPU = 0, TW_DEVICE_INTEGRATED_GPU = 1, TW_DEVICE_DISCRETE_GPU = 2 };

typedef struct TwDeviceInfo {
  size_t struct_size;
  char model[256];
  char driver[128];
  char unusable_reason[256]; /* empty if the device can be opened */
  uint32_t kind;
  int32_t dlpack_type; /* the DLDeviceType of its memory */
  uint32_t index;      /* of an adopted device: its number among those that the plugin counts */
  uint64_t memory_bytes;
  /* About how many bytes the driver keeps for each byte of a loaded binary. 0 counts as 1. */
  uint64_t binary_expansion;
} TwDeviceInfo;

/* Memory and streams */

enum {
  /* Taken and given back in the order of the default stream, which makes both cheap. Without it
   * the memory is ready for any stream, and `release` lets all submitted work finish with it. */
  TW_MEMORY_STREAM_ORDERED = 1 << 0,
  TW_MEMORY_ZEROED = 1 << 1
};

typedef struct TwStreamState {
  size_t struct_size;
  uint64_t id;         /* no two streams of a device ever have the same */
  uint64_t capture_id; /* 0 unless the stream is being recorded, by us or by the application */
} TwStreamState;

/* Kernels */

/* The plugin compiles `definitions`, then its prelude, then `text`. */
typedef struct TwSource {
  size_t struct_size;
  const char* target;
  const char* name; /* an identifier, for messages and profilers */
  const char* definitions;
  const char* text;
} TwSource;

typedef void (*TwBytesCallback)(void* context, const void* bytes, size_t size);
typedef void (*TwReleaseCallback)(void* context);

typedef struct TwBinary {
  size_t struct_size;
  const char* name; /* as it was given to `compile` */
  const void* bytes;
  size_t size;
  uint32_t workgroup_size;
  uint32_t argument_bytes;
  uint32_t dynamic_shared_bytes;
  uint32_t cluster_size; /* 1 without clusters */
} TwBinary;

/* A tiled view of memory for TMA, the tensor memory accelerator. The plugin encodes it into the
 * argument block. Axes are innermost first, and what lies outside the extents reads as zero. */
typedef struct TwTensorMap {
  size_t struct_size;
  TwAddress address;
  uint32_t argument_offset;
  uint32_t element_bytes;
  uint32_t rank;
  uint32_t swizzle_bytes; /* 0, 32, 64 or 128 */
  uint64_t extents[TW_TENSOR_MAP_MAX_RANK];
  uint64_t byte_strides[TW_TENSOR_MAP_MAX_RANK]; /* the first is `element_bytes` */
  uint32_t box[TW_TENSOR_MAP_MAX_RANK];
  uint32_t steps[TW_TENSOR_MAP_MAX_RANK];
} TwTensorMap;

/* Grids have one axis, of up to 2^31 - 1 workgroups. A plugin whose axes are shorter folds it. */
typedef struct TwLaunch {
  size_t struct_size;
  TwKernel* kernel;
  const void* arguments;
  uint32_t workgroups;
  uint32_t tensor_map_count;
  const TwTensorMap* const* tensor_maps;
} TwLaunch;

/* A launch of at least one workgroup, which follows the earlier nodes that it names. */
typedef struct TwGraphNode {
  size_t struct_size;
  const TwLaunch* launch;
  const uint32_t* dependencies; /* no two alike */
  size_t dependency_count;
} TwGraphNode;

/* The table. Entries marked optional may be null. */
typedef struct TwPlugin {
  size_t struct_size;
  uint32_t abi_major;
  uint32_t abi_minor;
  const char* name; /* "cuda": devices are called NAME:INDEX */
  const char* prelude;
  /* Why this thread's last call failed. Valid until its next call. */
  const char* (*last_error)(void);

  /* These three need no device. A described target is typical of its family. */
  TwStatus (*describe_target)(const char* name, TwTarget* target);
  TwStatus (*compiler_version)(const char** version);
  TwStatus (*compile)(const TwSource* source, TwBytesCallback receive, void* context);

  TwStatus (*count_devices)(uint32_t* count);
  TwStatus (*describe_device)(uint32_t index, TwDeviceInfo* info, TwTarget* target);
  TwStatus (*open_device)(uint32_t index, TwDevice** device);
  /* Optional. `native` is the application's own context or device, in the plugin's terms. */
  TwStatus (*adopt_device)(void* native, TwDeviceInfo* info, TwTarget* target, TwDevice** device);
  void (*close_device)(TwDevice* device);

  /* Addresses are multiples of 256. Neither call may disturb a capture. */
  TwStatus (*allocate)(TwDevice* device, uint64_t bytes, uint32_t flags, TwAddress* address);
  void (*release)(TwDevice* device, TwAddress address, uint32_t flags);
  /* Optional: makes the application's buffer addressable until it is given to `release`. */
  TwStatus (*adopt_memory)(TwDevice* device, void* native, uint64_t bytes, TwAddress* address);
  TwStatus (*available_memory)(TwDevice* device, uint64_t* bytes);
  /* All four run in stream order, at any alignment. On return from `upload` the source may change;
   * on return from `download` the bytes are there. */
  TwStatus (*upload)(TwDevice* device, TwStream* stream, TwAddress to, const void* from,
                     uint64_t bytes);
  TwStatus (*download)(TwDevice* device, TwStream* stream, void* to, TwAddress from,
                       uint64_t bytes);
  TwStatus (*copy)(TwDevice* device, TwStream* stream, TwAddress to, TwAddress from,
                   uint64_t bytes);
  TwStatus (*fill)(TwDevice* device, TwStream* stream, TwAddress to, uint8_t value, uint64_t bytes);

  /* A created stream never waits for another, the default one included. */
  TwStatus (*create_stream)(TwDevice* device, TwStream** stream);
  /* Optional: a stream that records into the application's command buffer. */
  TwStatus (*adopt_stream)(TwDevice* device, void* native, TwStream** stream);
  void (*destroy_stream)(TwDevice* device, TwStream* stream);
  TwStatus (*synchronize)(TwDevice* device, TwStream* stream);
  /* Called before every operator's launches, so it has to be quick. */
  TwStatus (*describe_stream)(TwDevice* device, TwStream* stream, TwStreamState* state);
  /* Calls `release` once the capture under way on `stream` can never run again. It may do so on
   * any thread, and `release` does not call back into the plugin. */
  TwStatus (*keep_with_capture)(TwDevice* device, TwStream* stream, TwReleaseCallback release,
                                void* context);

  TwStatus (*create_event)(TwDevice* device, TwEvent** event);
  void (*destroy_event)(TwDevice* device, TwEvent* event);
  TwStatus (*record_event)(TwDevice* device, TwStream* stream, TwEvent* event);
  /* Waits for `end`. */
  TwStatus (*elapsed_seconds)(TwDevice* device, TwEvent* start, TwEvent* end, double* seconds);

  /* Launches, copies and fills on a created stream between these two are kept instead of run. */
  TwStatus (*begin_recording)(TwDevice* device, TwStream* stream);
  TwStatus (*end_recording)(TwDevice* device, TwStream* stream, TwRecording** recording);
  TwStatus (*replay)(TwDevice* device, TwStream* stream, TwRecording* recording);
  void (*destroy_recording)(TwDevice* device, TwRecording* recording);

  /* Neither may disturb a capture, and `unload` lets submitted launches finish. */
  TwStatus (*load)(TwDevice* device, const TwBinary* binary, TwKernel** kernel);
  void (*unload)(TwDevice* device, TwKernel* kernel);
  TwStatus (*launch)(TwDevice* device, TwStream* stream, const TwLaunch* launch);

  /* Optional, since 1.1: both or neither. Without them the host waits for the event instead.
   * `wait_event` holds back what `stream` is given next, and `query_event` does not block. */
  TwStatus (*wait_event)(TwDevice* device, TwStream* stream, TwEvent* event);
  TwStatus (*query_event)(TwDevice* device, TwEvent* event, uint32_t* is_complete);
  /* Optional, since 1.1: both or neither. As TW_MEMORY_STREAM_ORDERED, but in the order of any
   * stream that is not being captured. */
  TwStatus (*allocate_on_stream)(TwDevice* device, TwStream* stream, uint64_t bytes,
                                 TwAddress* address);
  void (*release_on_stream)(TwDevice* device, TwStream* stream, TwAddress address);

  /* Optional, since 1.1: all four or none. A graph is launches that may overlap wherever neither
   * depends on the other; as a whole it runs in stream order, on any stream, a captured one too.
   * One thread at a time uses it, and its kernels outlive it. `update_graph` gives a node other
   * arguments. Neither that nor `destroy_graph` affects what was submitted or captured before. */
  TwStatus (*create_graph)(TwDevice* device, const TwGraphNode* const* nodes, uint32_t count,
                           TwGraph** graph);
  TwStatus (*update_graph)(TwDevice* device, TwGraph* graph, uint32_t node, const TwLaunch* launch);
  TwStatus (*launch_graph)(TwDevice* device, TwStream* stream, TwGraph* graph);
  void (*destroy_graph)(TwDevice* device, TwGraph* graph);
} TwPlugin;

/* The one exported symbol. It opens no vendor library: the table's functions do, when needed. */
__attribute__((visibility("default"))) const TwPlugin* tilewright_plugin(void);

#ifdef __cplusplus
}
#endif

#endif /* TILEWRIGHT_PLUGIN_H */
