/* Wharf moves strided vectors, matrices and boxes between host and GPU.
 *
 * Call wharf_init first. Every call is thread-safe. One that fails returns a status other than
 * WHARF_SUCCESS, leaves its results unwritten, and says why in wharf_last_error. The place for a
 * result may not be null unless the call says so, and no two results may share one.
 *
 * A transfer writes only the elements of its destination, never the gaps between them. An _async
 * transfer reads its source when the queue reaches it, so both arrays must stay valid until then.
 * A _buffered upload reads its source during the call, so only its destination must stay valid.
 */

#ifndef WHARF_H
#define WHARF_H

/* Generated from capi/src by capi/header.sh: make changes there. */

#include <stddef.h>
#include <stdint.h>

// A setting: one of `WHARF_BACKEND_*`.
#define WHARF_SETTING_BACKEND 1

// A setting: the number of workers, from 0.
#define WHARF_SETTING_THREADS 2

// A setting: the bytes of a staging ring.
#define WHARF_SETTING_STAGING_BYTES 3

// A setting: the devices that the host back end presents, from 1 to 32.
#define WHARF_SETTING_HOST_DEVICES 4

// A setting: one of `WHARF_LOG_*`.
#define WHARF_SETTING_LOG 5

// A setting: one of `WHARF_WAIT_*`.
#define WHARF_SETTING_WAIT 6

// Waits spin for up to a few milliseconds, and then sleep.
#define WHARF_WAIT_SPIN 0

// Waits sleep at once, which saves power and adds tens of microseconds to each.
#define WHARF_WAIT_SLEEP 1

// The first of CUDA and HIP that has a device.
#define WHARF_BACKEND_AUTO 0

// NVIDIA's driver.
#define WHARF_BACKEND_CUDA 1

// AMD's runtime.
#define WHARF_BACKEND_HIP 2

// Devices made of host memory and threads, for machines without a GPU.
#define WHARF_BACKEND_HOST 3

// As `WHARF_BACKEND_AUTO`, but with neither the host back end is used. `wharf_get_backend` says which.
#define WHARF_BACKEND_GPU_OR_HOST 4

// Nothing is logged.
#define WHARF_LOG_OFF 0

// Leaks are logged, and so is any fallback to a slower route.
#define WHARF_LOG_WARN 1

// Each call is logged too, with its arguments and its route.
#define WHARF_LOG_TRACE 2

// Ordinary host memory, or any other address that the driver does not know.
#define WHARF_MEMORY_PAGEABLE 0

// Page-locked host memory.
#define WHARF_MEMORY_PINNED 1

// Memory that migrates between the host and the devices.
#define WHARF_MEMORY_MANAGED 2

// A device's own memory.
#define WHARF_MEMORY_DEVICE 3

// Host memory that the driver knows, but that the device cannot use as it stands.
#define WHARF_MEMORY_UNKNOWN 4

// A BLAS call's scalars are in host memory.
#define WHARF_POINTER_MODE_HOST 0

// A BLAS call's scalars are in device memory.
#define WHARF_POINTER_MODE_DEVICE 1

// A property: any of the flags from `WHARF_QUEUE_OUT_OF_ORDER` to `WHARF_QUEUE_COPY_ENGINES_ONLY`.
#define WHARF_QUEUE_FLAGS 1

// A property: the priority of the queue's stream. 0 is normal, 1 medium and 2 high.
#define WHARF_QUEUE_PRIORITY 2

// A property: bytes of staging for this queue, at least 4096.
#define WHARF_QUEUE_SIZE 3

// A property: the multiprocessors that the queue's kernels are confined to, from 1 to the device's
// count. The driver may round that up. Such a queue is always `WHARF_QUEUE_NON_BLOCKING`.
#define WHARF_QUEUE_COMPUTE_UNITS 4

// A flag: async transfers may overlap, and are ordered only by events and barriers.
#define WHARF_QUEUE_OUT_OF_ORDER 1

// A flag: the queue notes when each transfer starts and ends.
#define WHARF_QUEUE_PROFILING 2

// A flag: kernels enqueue on the queue. It gives `WHARF_NOT_SUPPORTED`.
#define WHARF_QUEUE_ON_DEVICE 4

// A flag: become the device's default queue, or retain and return the one made so before.
#define WHARF_QUEUE_DEFAULT 8

// A flag: the queue's stream does not synchronise with the null stream.
#define WHARF_QUEUE_NON_BLOCKING 16

// A flag: the queue's transfers launch none of Wharf's kernels, so they never wait for a free
// multiprocessor. Narrow layouts on the device are then much slower.
#define WHARF_QUEUE_COPY_ENGINES_ONLY 32

// A query for an `int32_t`: the queue's device.
#define WHARF_QUEUE_INFO_DEVICE 1

// A query for a `uint64_t`: its flags as they are now.
#define WHARF_QUEUE_INFO_FLAGS 2

// A query for a `uint32_t`: its reference count.
#define WHARF_QUEUE_INFO_REFERENCE_COUNT 3

// A query for an `int32_t`: its priority.
#define WHARF_QUEUE_INFO_PRIORITY 4

// A query for a `uint64_t`: its bytes of staging.
#define WHARF_QUEUE_INFO_SIZE 5

// A query for a `uint32_t`: the compute units that were requested for it, or else the device's
// count.
#define WHARF_QUEUE_INFO_COMPUTE_UNITS 6

// A flag: the event has timing, which makes it more expensive.
#define WHARF_EVENT_TIMED 1

// A pointer is to a `DLTensor`, or to a `DLManagedTensor`.
#define WHARF_DLPACK_TENSOR 1

// A pointer is to a `DLManagedTensorVersioned`.
#define WHARF_DLPACK_VERSIONED 2

// One byte. Any value but 0 is read as true, and true is written as 1.
#define WHARF_DTYPE_BOOL 1

// `int8_t`.
#define WHARF_DTYPE_I8 2

// `int16_t`.
#define WHARF_DTYPE_I16 3

// `int32_t`.
#define WHARF_DTYPE_I32 4

// `int64_t`.
#define WHARF_DTYPE_I64 5

// `uint8_t`.
#define WHARF_DTYPE_U8 6

// `uint16_t`.
#define WHARF_DTYPE_U16 7

// `uint32_t`.
#define WHARF_DTYPE_U32 8

// `uint64_t`.
#define WHARF_DTYPE_U64 9

// IEEE 754 half precision.
#define WHARF_DTYPE_F16 10

// bfloat16: the upper half of a `float`.
#define WHARF_DTYPE_BF16 11

// `float`.
#define WHARF_DTYPE_F32 12

// `double`.
#define WHARF_DTYPE_F64 13

// Two `float`: the real part, then the imaginary part.
#define WHARF_DTYPE_COMPLEX_F32 14

// Two `double`: the real part, then the imaginary part.
#define WHARF_DTYPE_COMPLEX_F64 15

// Added to a type whose least significant byte comes first. A type alone has the native order.
#define WHARF_LITTLE_ENDIAN 256

// Added to a type whose most significant byte comes first.
#define WHARF_BIG_ENDIAN 512

// The opaque type behind an event's handle.
struct wharf_event;

// The opaque type behind a kernel's handle.
struct wharf_kernel;

// The opaque type behind a prepared list's handle.
struct wharf_list;

// The opaque type behind a module's handle.
struct wharf_module;

// The opaque type behind a queue's handle.
struct wharf_queue;

// The outcome of a call: `WHARF_SUCCESS`, or one of the failures that follow it. 0 to 11 are
// rocBLAS's numbers.
typedef int32_t wharf_status;

// Takes one line of the log, without its newline, at one of the levels `WHARF_LOG_*`. It is given
// one line at a time, on whichever thread called Wharf, and must not call Wharf.
typedef void (*wharf_log_callback)(int32_t level, const char *line, void *user_data);

// A device's properties. Later versions only add fields at the end.
struct wharf_device_properties {
    // The caller sets this to the size of the struct, and Wharf to the bytes that it filled in.
    uint64_t size;
    // The product's name.
    char name[256];
    // The instruction set, as compilers name it: "sm_90", "gfx90a", or "host".
    char architecture[64];
    // Bytes of device memory.
    uint64_t memory_bytes;
    // The highest clock rate of a multiprocessor, in kHz.
    uint32_t clock_khz;
    // The major part of the compute capability.
    uint32_t capability_major;
    // Its minor part.
    uint32_t capability_minor;
    // Both as one number, as MAGMA has it: 860 for 8.6.
    uint32_t capability_number;
    // Multiprocessors, which AMD calls compute units.
    uint32_t multiprocessors;
    // The most threads in a block.
    uint32_t threads_per_block;
    // The most threads on a multiprocessor at one time.
    uint32_t threads_per_multiprocessor;
    // Bytes of shared memory that a block may have.
    uint32_t shared_bytes_per_block;
    // The same, if its kernel opts in.
    uint32_t shared_bytes_per_block_opt_in;
    // Bytes of shared memory on a multiprocessor.
    uint32_t shared_bytes_per_multiprocessor;
    // 1 if the device and the host share their physical memory, or else 0.
    uint32_t integrated;
    // 1 if the device has managed memory, or else 0.
    uint32_t managed_memory;
    // 1 if its memory pool is on, or else 0.
    uint32_t pool_enabled;
    // 1 if a pool of the driver's serves it, or 0 if Wharf's own does.
    uint32_t pool_native;
    // The pool's initial size.
    size_t pool_initial_bytes;
    // Its largest size, or `SIZE_MAX`.
    size_t pool_max_bytes;
    // The bytes of its live allocations, as they were asked for.
    size_t pool_used_bytes;
    // The highest value that `pool_used_bytes` has had.
    size_t pool_peak_bytes;
    // The device memory that it holds, in use or not.
    size_t pool_reserved_bytes;
    // The allocations that it has made.
    uint64_t pool_allocations;
};

// A sequence of work on one device. Null means the current device's default queue.
typedef struct wharf_queue *wharf_queue_t;

// The indices of one side of an indexed transfer. They are in host memory, and count from 0.
struct wharf_indices {
    // As many signed integers as the shape has along the indexed axis.
    const void *entries;
    // The size of each: 4 or 8.
    int64_t entry_bytes;
    // The side's own extent along that axis. Every index must be less than this.
    int64_t extent;
};

// One member of a list: the arguments of `wharf_copy_strided`.
struct wharf_transfer {
    // How many entries of the three arrays are used, from 0 to 8.
    int32_t rank;
    // The extents.
    int64_t shape[8];
    // The size of an element.
    int64_t elem_bytes;
    // The source's element (0, ..., 0).
    const void *src;
    // Its strides, in bytes.
    int64_t src_strides[8];
    // The destination's element (0, ..., 0).
    void *dst;
    // Its strides, in bytes.
    int64_t dst_strides[8];
};

// Transfers that were prepared once, and run as one.
typedef struct wharf_list *wharf_list_t;

// Is called when a queue has been created (`created` is 1) or is being destroyed (0), on the
// thread that does so. The handle only identifies the queue: the observer must not call Wharf.
typedef void (*wharf_queue_observer)(wharf_queue_t queue,
                                     int32_t device,
                                     int32_t created,
                                     void *user_data);

// A point in a queue's work.
typedef struct wharf_event *wharf_event_t;

// Device code that is loaded on one device.
typedef struct wharf_module *wharf_module_t;

// A kernel of a module.
typedef struct wharf_kernel *wharf_kernel_t;

// Makes a cast write `x * scale + offset` for each element `x`. The product and then the sum are
// each rounded to `double`. The imaginary part of a complex source is only multiplied.
struct wharf_scale {
    // 1 if all elements have the first scale and offset. Otherwise the extent of `axis`, up to 16.
    int32_t count;
    // The axis whose index chooses the scale and the offset, counted from 0. Unused if `count` is 1.
    int32_t axis;
    // The first `count` must be finite.
    double scale[16];
    // The first `count` must be finite.
    double offset[16];
};

// The call did what was asked.
#define WHARF_SUCCESS 0

// A queue or event is released, stale or invented.
#define WHARF_INVALID_HANDLE 1

// Never returned.
#define WHARF_NOT_IMPLEMENTED 2

// A pointer is null, or to the wrong kind of memory.
#define WHARF_INVALID_POINTER 3

// An extent, stride or element size is out of range.
#define WHARF_INVALID_SIZE 4

// Host, pinned or device memory ran out.
#define WHARF_MEMORY_ERROR 5

// Wharf itself is at fault.
#define WHARF_INTERNAL_ERROR 6

// Never returned.
#define WHARF_PERF_DEGRADED 7

// Never returned.
#define WHARF_SIZE_QUERY_MISMATCH 8

// Never returned.
#define WHARF_SIZE_INCREASED 9

// Never returned.
#define WHARF_SIZE_UNCHANGED 10

// An argument or setting breaks some other rule.
#define WHARF_INVALID_VALUE 11

// The init count is 0.
#define WHARF_NOT_INITIALIZED 100

// There is no driver, or it has no device.
#define WHARF_NO_DEVICE 101

// No device has that number.
#define WHARF_INVALID_DEVICE 102

// The driver, device or stream cannot do that.
#define WHARF_NOT_SUPPORTED 103

// The driver reported a failure.
#define WHARF_DRIVER_ERROR 104

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// A short description of a status. It is never null, even for an unknown number.
const char *wharf_status_string(wharf_status status);

// The calling thread's latest failure, as a sentence that names the call and the cause. It is
// empty if there was none, and never null. The thread's next failure overwrites it.
const char *wharf_last_error(void);

// Makes `message` the calling thread's last error, and returns `status`. Bindings to other
// languages report their own refusals with it. Null is taken as empty, and a long text is cut.
//
// # Safety
//
// `message` is null, or ends with a NUL.
wharf_status wharf_set_last_error(wharf_status status, const char *message);

// Raises the init count. The call that raises it from 0 reads the environment's settings; it opens
// no device, starts no thread and pins nothing. A call that fails does not count.
wharf_status wharf_init(void);

// As `wharf_init`, with settings that take the place of the environment's if this call raises the
// count from 0.
//
// `settings` holds (`WHARF_SETTING_*`, value) pairs that end at a name of 0. An unknown or
// repeated name gives `WHARF_INVALID_VALUE`. `log` takes the place of standard error. Either may
// be null.
//
// # Safety
//
// The list ends with a name of 0, and `log` can be called with `user_data` until the last finalize
// returns.
wharf_status wharf_init_with(const int64_t *settings, wharf_log_callback log, void *user_data);

// Lowers the init count. The last call waits for all transfers and for calls on other threads,
// releases the queues and events that are left, and logs the allocations that leaked. It returns
// any error of those transfers, and lowers the count even then.
wharf_status wharf_finalize(void);

// The library's version, as "major.minor.patch". It needs no init.
const char *wharf_version(void);

// The back end in use, or `WHARF_BACKEND_AUTO` if no GPU was found.
wharf_status wharf_get_backend(int32_t *backend);

// Describes the build, the driver, the settings and the devices, in lines of text that end with a
// NUL. The sizes are as for `wharf_queue_get_info`.
//
// # Safety
//
// `text` is null, or has room for `size` bytes.
wharf_status wharf_get_report(size_t size, char *text, size_t *size_needed);

// The number of devices, at most 32. Without a GPU it is 0, unless the host back end was chosen.
wharf_status wharf_device_count(int32_t *count);

// The numbers of all the devices. The sizes are in bytes, as for `wharf_queue_get_info`.
//
// # Safety
//
// `devices` is null, or has room for `size` bytes.
wharf_status wharf_device_list(size_t size, int32_t *devices, size_t *size_needed);

// The calling thread's current device, which Wharf shares with the vendor's runtime.
wharf_status wharf_get_device(int32_t *device);

// Chooses the calling thread's device, for the vendor's runtime too. No other call changes it.
wharf_status wharf_set_device(int32_t device);

// The device that this MPI rank should use: the launcher's local rank, modulo the device count.
// Without a launcher it is 0. A malformed variable gives `WHARF_INVALID_VALUE`. Pass the result to
// `wharf_set_device`.
wharf_status wharf_device_for_rank(int32_t *device);

// Describes a device without opening it. Set `properties->size` first.
//
// # Safety
//
// `properties` is null, or has as many bytes as its `size` says.
wharf_status wharf_device_get_properties(int32_t device,
                                         struct wharf_device_properties *properties);

// The bytes of a device's memory that are free now, and its total size.
wharf_status wharf_device_get_memory(int32_t device, uint64_t *free_bytes, uint64_t *total_bytes);

// Does the set-up that the first transfers would otherwise wait for: it opens the device, loads
// the kernels, pins a ring and starts the workers. Gives the microseconds that this took.
wharf_status wharf_device_warm_up(int32_t device, double *micros);

// Waits for all work on a device, Wharf's or not.
wharf_status wharf_device_sync(int32_t device);

// Allocates memory on the current device. For every allocator, a size of 0 succeeds and gives
// null.
wharf_status wharf_malloc(void **ptr, size_t bytes);

// Allocates a column-major matrix on the current device, with each column starting on a multiple of
// 256 bytes, and gives its leading dimension in elements. For a row-major image, `rows` is its width.
// `wharf_free` frees it. If either extent is 0, `ptr` gets null.
wharf_status wharf_malloc_pitched(void **ptr,
                                  int64_t *ld,
                                  int64_t rows,
                                  int64_t cols,
                                  int64_t elem_bytes);

// Frees memory from `wharf_malloc`, after waiting for Wharf's transfers. Null succeeds, and any
// other pointer that is not such an allocation gives `WHARF_INVALID_POINTER`.
//
// # Safety
//
// Nothing but those transfers still uses the memory.
wharf_status wharf_free(void *ptr);

// Allocates page-locked host memory, which every device reaches.
wharf_status wharf_malloc_pinned(void **ptr, size_t bytes);

// Frees memory from `wharf_malloc_pinned`.
//
// # Safety
//
// As for `wharf_free`.
wharf_status wharf_free_pinned(void *ptr);

// Allocates memory that migrates between the host and the devices.
wharf_status wharf_malloc_managed(void **ptr, size_t bytes);

// Frees memory from `wharf_malloc_managed`.
//
// # Safety
//
// As for `wharf_free`.
wharf_status wharf_free_managed(void *ptr);

// Allocates pageable memory, at an alignment that is a power of two. It needs no device.
wharf_status wharf_malloc_host(void **ptr, size_t bytes, size_t alignment);

// Frees memory from `wharf_malloc_host`.
//
// # Safety
//
// As for `wharf_free`.
wharf_status wharf_free_host(void *ptr);

// Pins a range of the caller's memory, so that transfers use it in place. If any of it is pinned
// already, that gives `WHARF_INVALID_POINTER` and changes nothing.
//
// A range with read-only pages, such as a mapped file, is pinned for reading and can then be a
// source only. A driver or device that cannot do that gives `WHARF_NOT_SUPPORTED`.
//
// # Safety
//
// The range is host memory, and stays allocated until it is unpinned or the last finalize.
wharf_status wharf_pin(void *ptr, size_t bytes);

// Undoes `wharf_pin`, after waiting for Wharf's transfers.
//
// # Safety
//
// No other device work uses the range, and no other thread starts a transfer of it meanwhile.
wharf_status wharf_unpin(void *ptr);

// Gives the kind of memory that an address is in, as one of `WHARF_MEMORY_*`. `device` gets the
// device's number for device memory, and otherwise -1.
wharf_status wharf_pointer_get_kind(const void *ptr, int32_t *kind, int32_t *device);

// The one of `WHARF_POINTER_MODE_*` that suits a BLAS scalar at this address.
wharf_status wharf_pointer_get_mode(const void *ptr, int32_t *mode);

// Copies `n` elements from `x` to `y`. The increments count elements, and are above 0.
//
// The source is on the host, and the destination on the device.
// The call returns when the destination holds the data.
//
// # Safety
//
// Both arrays stay valid, and nothing else disturbs them, until the transfer is done.
wharf_status wharf_set_vector(int64_t n,
                              int64_t elem_bytes,
                              const void *x,
                              int64_t incx,
                              void *y,
                              int64_t incy,
                              wharf_queue_t queue);

// Copies `n` elements from `x` to `y`. The increments count elements, and are above 0.
//
// The source is on the host, and the destination on the device.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// Both arrays stay valid, and nothing else disturbs them, until the transfer is done.
wharf_status wharf_set_vector_async(int64_t n,
                                    int64_t elem_bytes,
                                    const void *x,
                                    int64_t incx,
                                    void *y,
                                    int64_t incy,
                                    wharf_queue_t queue);

// Copies `n` elements from `x` to `y`. The increments count elements, and are above 0.
//
// The source is on the host, and the destination on the device.
// The call enqueues the upload, and reads the source before it returns, ahead of the queue's
// earlier work. The caller may then change or free the source at once. The call waits for the
// device only if the queue's staging is full, or if the source is managed or overlaps the destination.
//
// # Safety
//
// Both arrays stay valid, and nothing else disturbs them, until the transfer is done.
// The source, however, is needed only during the call.
wharf_status wharf_set_vector_buffered(int64_t n,
                                       int64_t elem_bytes,
                                       const void *x,
                                       int64_t incx,
                                       void *y,
                                       int64_t incy,
                                       wharf_queue_t queue);

// Copies `n` elements from `x` to `y`. The increments count elements, and are above 0.
//
// The source is on the device, and the destination on the host.
// The call returns when the destination holds the data.
//
// # Safety
//
// Both arrays stay valid, and nothing else disturbs them, until the transfer is done.
wharf_status wharf_get_vector(int64_t n,
                              int64_t elem_bytes,
                              const void *x,
                              int64_t incx,
                              void *y,
                              int64_t incy,
                              wharf_queue_t queue);

// Copies `n` elements from `x` to `y`. The increments count elements, and are above 0.
//
// The source is on the device, and the destination on the host.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// Both arrays stay valid, and nothing else disturbs them, until the transfer is done.
wharf_status wharf_get_vector_async(int64_t n,
                                    int64_t elem_bytes,
                                    const void *x,
                                    int64_t incx,
                                    void *y,
                                    int64_t incy,
                                    wharf_queue_t queue);

// Copies `n` elements from `x` to `y`. The increments count elements, and are above 0.
//
// The arrays may be in any memory.
// The call returns when the destination holds the data.
//
// # Safety
//
// Both arrays stay valid, and nothing else disturbs them, until the transfer is done.
wharf_status wharf_copy_vector(int64_t n,
                               int64_t elem_bytes,
                               const void *x,
                               int64_t incx,
                               void *y,
                               int64_t incy,
                               wharf_queue_t queue);

// Copies `n` elements from `x` to `y`. The increments count elements, and are above 0.
//
// The arrays may be in any memory.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// Both arrays stay valid, and nothing else disturbs them, until the transfer is done.
wharf_status wharf_copy_vector_async(int64_t n,
                                     int64_t elem_bytes,
                                     const void *x,
                                     int64_t incx,
                                     void *y,
                                     int64_t incy,
                                     wharf_queue_t queue);

// Copies a column-major matrix from `a` to `b`. The leading dimensions count elements.
//
// The source is on the host, and the destination on the device.
// The call returns when the destination holds the data.
//
// # Safety
//
// As for `wharf_copy_vector`.
wharf_status wharf_set_matrix(int64_t rows,
                              int64_t cols,
                              int64_t elem_bytes,
                              const void *a,
                              int64_t lda,
                              void *b,
                              int64_t ldb,
                              wharf_queue_t queue);

// Copies a column-major matrix from `a` to `b`. The leading dimensions count elements.
//
// The source is on the host, and the destination on the device.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// As for `wharf_copy_vector`.
wharf_status wharf_set_matrix_async(int64_t rows,
                                    int64_t cols,
                                    int64_t elem_bytes,
                                    const void *a,
                                    int64_t lda,
                                    void *b,
                                    int64_t ldb,
                                    wharf_queue_t queue);

// Copies a column-major matrix from `a` to `b`. The leading dimensions count elements.
//
// The source is on the host, and the destination on the device.
// The call enqueues the upload, and reads the source before it returns, ahead of the queue's
// earlier work. The caller may then change or free the source at once. The call waits for the
// device only if the queue's staging is full, or if the source is managed or overlaps the destination.
//
// # Safety
//
// As for `wharf_copy_vector`.
// The source, however, is needed only during the call.
wharf_status wharf_set_matrix_buffered(int64_t rows,
                                       int64_t cols,
                                       int64_t elem_bytes,
                                       const void *a,
                                       int64_t lda,
                                       void *b,
                                       int64_t ldb,
                                       wharf_queue_t queue);

// Copies a column-major matrix from `a` to `b`. The leading dimensions count elements.
//
// The source is on the device, and the destination on the host.
// The call returns when the destination holds the data.
//
// # Safety
//
// As for `wharf_copy_vector`.
wharf_status wharf_get_matrix(int64_t rows,
                              int64_t cols,
                              int64_t elem_bytes,
                              const void *a,
                              int64_t lda,
                              void *b,
                              int64_t ldb,
                              wharf_queue_t queue);

// Copies a column-major matrix from `a` to `b`. The leading dimensions count elements.
//
// The source is on the device, and the destination on the host.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// As for `wharf_copy_vector`.
wharf_status wharf_get_matrix_async(int64_t rows,
                                    int64_t cols,
                                    int64_t elem_bytes,
                                    const void *a,
                                    int64_t lda,
                                    void *b,
                                    int64_t ldb,
                                    wharf_queue_t queue);

// Copies a column-major matrix from `a` to `b`. The leading dimensions count elements.
//
// The arrays may be in any memory.
// The call returns when the destination holds the data.
//
// # Safety
//
// As for `wharf_copy_vector`.
wharf_status wharf_copy_matrix(int64_t rows,
                               int64_t cols,
                               int64_t elem_bytes,
                               const void *a,
                               int64_t lda,
                               void *b,
                               int64_t ldb,
                               wharf_queue_t queue);

// Copies a column-major matrix from `a` to `b`. The leading dimensions count elements.
//
// The arrays may be in any memory.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// As for `wharf_copy_vector`.
wharf_status wharf_copy_matrix_async(int64_t rows,
                                     int64_t cols,
                                     int64_t elem_bytes,
                                     const void *a,
                                     int64_t lda,
                                     void *b,
                                     int64_t ldb,
                                     wharf_queue_t queue);

// Copies an array of rank 0 to 8 from `src` to `dst`, each of which points to its element
// (0, ..., 0). The strides are signed, and count bytes.
//
// The source is on the host, and the destination on the device.
// The call returns when the destination holds the data.
//
// # Safety
//
// As for `wharf_copy_vector`. The shape and the strides have `rank` entries during the call.
wharf_status wharf_set_strided(int32_t rank,
                               const int64_t *shape,
                               int64_t elem_bytes,
                               const void *src,
                               const int64_t *src_strides,
                               void *dst,
                               const int64_t *dst_strides,
                               wharf_queue_t queue);

// Copies an array of rank 0 to 8 from `src` to `dst`, each of which points to its element
// (0, ..., 0). The strides are signed, and count bytes.
//
// The source is on the host, and the destination on the device.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// As for `wharf_copy_vector`. The shape and the strides have `rank` entries during the call.
wharf_status wharf_set_strided_async(int32_t rank,
                                     const int64_t *shape,
                                     int64_t elem_bytes,
                                     const void *src,
                                     const int64_t *src_strides,
                                     void *dst,
                                     const int64_t *dst_strides,
                                     wharf_queue_t queue);

// Copies an array of rank 0 to 8 from `src` to `dst`, each of which points to its element
// (0, ..., 0). The strides are signed, and count bytes.
//
// The source is on the host, and the destination on the device.
// The call enqueues the upload, and reads the source before it returns, ahead of the queue's
// earlier work. The caller may then change or free the source at once. The call waits for the
// device only if the queue's staging is full, or if the source is managed or overlaps the destination.
//
// # Safety
//
// As for `wharf_copy_vector`. The shape and the strides have `rank` entries during the call.
// The source, however, is needed only during the call.
wharf_status wharf_set_strided_buffered(int32_t rank,
                                        const int64_t *shape,
                                        int64_t elem_bytes,
                                        const void *src,
                                        const int64_t *src_strides,
                                        void *dst,
                                        const int64_t *dst_strides,
                                        wharf_queue_t queue);

// Copies an array of rank 0 to 8 from `src` to `dst`, each of which points to its element
// (0, ..., 0). The strides are signed, and count bytes.
//
// The source is on the device, and the destination on the host.
// The call returns when the destination holds the data.
//
// # Safety
//
// As for `wharf_copy_vector`. The shape and the strides have `rank` entries during the call.
wharf_status wharf_get_strided(int32_t rank,
                               const int64_t *shape,
                               int64_t elem_bytes,
                               const void *src,
                               const int64_t *src_strides,
                               void *dst,
                               const int64_t *dst_strides,
                               wharf_queue_t queue);

// Copies an array of rank 0 to 8 from `src` to `dst`, each of which points to its element
// (0, ..., 0). The strides are signed, and count bytes.
//
// The source is on the device, and the destination on the host.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// As for `wharf_copy_vector`. The shape and the strides have `rank` entries during the call.
wharf_status wharf_get_strided_async(int32_t rank,
                                     const int64_t *shape,
                                     int64_t elem_bytes,
                                     const void *src,
                                     const int64_t *src_strides,
                                     void *dst,
                                     const int64_t *dst_strides,
                                     wharf_queue_t queue);

// Copies an array of rank 0 to 8 from `src` to `dst`, each of which points to its element
// (0, ..., 0). The strides are signed, and count bytes.
//
// The arrays may be in any memory.
// The call returns when the destination holds the data.
//
// # Safety
//
// As for `wharf_copy_vector`. The shape and the strides have `rank` entries during the call.
wharf_status wharf_copy_strided(int32_t rank,
                                const int64_t *shape,
                                int64_t elem_bytes,
                                const void *src,
                                const int64_t *src_strides,
                                void *dst,
                                const int64_t *dst_strides,
                                wharf_queue_t queue);

// Copies an array of rank 0 to 8 from `src` to `dst`, each of which points to its element
// (0, ..., 0). The strides are signed, and count bytes.
//
// The arrays may be in any memory.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// As for `wharf_copy_vector`. The shape and the strides have `rank` entries during the call.
wharf_status wharf_copy_strided_async(int32_t rank,
                                      const int64_t *shape,
                                      int64_t elem_bytes,
                                      const void *src,
                                      const int64_t *src_strides,
                                      void *dst,
                                      const int64_t *dst_strides,
                                      wharf_queue_t queue);

// Fills `y` with the one element at `x`, which is in host memory and is read during the call.
//
// The arrays may be in any memory.
// The call returns when the destination holds the data.
//
// # Safety
//
// The destination is as for `wharf_copy_vector`.
wharf_status wharf_fill_vector(int64_t n,
                               int64_t elem_bytes,
                               const void *x,
                               void *y,
                               int64_t incy,
                               wharf_queue_t queue);

// Fills `y` with the one element at `x`, which is in host memory and is read during the call.
//
// The arrays may be in any memory.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// The destination is as for `wharf_copy_vector`.
wharf_status wharf_fill_vector_async(int64_t n,
                                     int64_t elem_bytes,
                                     const void *x,
                                     void *y,
                                     int64_t incy,
                                     wharf_queue_t queue);

// Fills `b` with the one element at `a`, which is in host memory and is read during the call.
//
// The arrays may be in any memory.
// The call returns when the destination holds the data.
//
// # Safety
//
// The destination is as for `wharf_copy_matrix`.
wharf_status wharf_fill_matrix(int64_t rows,
                               int64_t cols,
                               int64_t elem_bytes,
                               const void *a,
                               void *b,
                               int64_t ldb,
                               wharf_queue_t queue);

// Fills `b` with the one element at `a`, which is in host memory and is read during the call.
//
// The arrays may be in any memory.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// The destination is as for `wharf_copy_matrix`.
wharf_status wharf_fill_matrix_async(int64_t rows,
                                     int64_t cols,
                                     int64_t elem_bytes,
                                     const void *a,
                                     void *b,
                                     int64_t ldb,
                                     wharf_queue_t queue);

// Fills `dst` with the one element at `src`, which is in host memory and is read during the call.
//
// The arrays may be in any memory.
// The call returns when the destination holds the data.
//
// # Safety
//
// The shape and the destination are as for `wharf_copy_strided`.
wharf_status wharf_fill_strided(int32_t rank,
                                const int64_t *shape,
                                int64_t elem_bytes,
                                const void *src,
                                void *dst,
                                const int64_t *dst_strides,
                                wharf_queue_t queue);

// Fills `dst` with the one element at `src`, which is in host memory and is read during the call.
//
// The arrays may be in any memory.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// The shape and the destination are as for `wharf_copy_strided`.
wharf_status wharf_fill_strided_async(int32_t rank,
                                      const int64_t *shape,
                                      int64_t elem_bytes,
                                      const void *src,
                                      void *dst,
                                      const int64_t *dst_strides,
                                      wharf_queue_t queue);

// Copies `count` column-major matrices from `a[i]` to `b[i]`, in any order. Both arrays of
// pointers are in host memory, and are read during the call.
//
// The source is on the host, and the destination on the device.
// The call returns when the destination holds the data.
//
// # Safety
//
// Each matrix is as for `wharf_copy_matrix`. No `b[i]` overlaps another member.
wharf_status wharf_set_matrix_batched(int64_t rows,
                                      int64_t cols,
                                      int64_t elem_bytes,
                                      const void *const *a,
                                      int64_t lda,
                                      void *const *b,
                                      int64_t ldb,
                                      int64_t count,
                                      wharf_queue_t queue);

// Copies `count` column-major matrices from `a[i]` to `b[i]`, in any order. Both arrays of
// pointers are in host memory, and are read during the call.
//
// The source is on the host, and the destination on the device.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// Each matrix is as for `wharf_copy_matrix`. No `b[i]` overlaps another member.
wharf_status wharf_set_matrix_batched_async(int64_t rows,
                                            int64_t cols,
                                            int64_t elem_bytes,
                                            const void *const *a,
                                            int64_t lda,
                                            void *const *b,
                                            int64_t ldb,
                                            int64_t count,
                                            wharf_queue_t queue);

// Copies `count` column-major matrices from `a[i]` to `b[i]`, in any order. Both arrays of
// pointers are in host memory, and are read during the call.
//
// The source is on the device, and the destination on the host.
// The call returns when the destination holds the data.
//
// # Safety
//
// Each matrix is as for `wharf_copy_matrix`. No `b[i]` overlaps another member.
wharf_status wharf_get_matrix_batched(int64_t rows,
                                      int64_t cols,
                                      int64_t elem_bytes,
                                      const void *const *a,
                                      int64_t lda,
                                      void *const *b,
                                      int64_t ldb,
                                      int64_t count,
                                      wharf_queue_t queue);

// Copies `count` column-major matrices from `a[i]` to `b[i]`, in any order. Both arrays of
// pointers are in host memory, and are read during the call.
//
// The source is on the device, and the destination on the host.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// Each matrix is as for `wharf_copy_matrix`. No `b[i]` overlaps another member.
wharf_status wharf_get_matrix_batched_async(int64_t rows,
                                            int64_t cols,
                                            int64_t elem_bytes,
                                            const void *const *a,
                                            int64_t lda,
                                            void *const *b,
                                            int64_t ldb,
                                            int64_t count,
                                            wharf_queue_t queue);

// Copies `count` column-major matrices from `a[i]` to `b[i]`, in any order. Both arrays of
// pointers are in host memory, and are read during the call.
//
// The arrays may be in any memory.
// The call returns when the destination holds the data.
//
// # Safety
//
// Each matrix is as for `wharf_copy_matrix`. No `b[i]` overlaps another member.
wharf_status wharf_copy_matrix_batched(int64_t rows,
                                       int64_t cols,
                                       int64_t elem_bytes,
                                       const void *const *a,
                                       int64_t lda,
                                       void *const *b,
                                       int64_t ldb,
                                       int64_t count,
                                       wharf_queue_t queue);

// Copies `count` column-major matrices from `a[i]` to `b[i]`, in any order. Both arrays of
// pointers are in host memory, and are read during the call.
//
// The arrays may be in any memory.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// Each matrix is as for `wharf_copy_matrix`. No `b[i]` overlaps another member.
wharf_status wharf_copy_matrix_batched_async(int64_t rows,
                                             int64_t cols,
                                             int64_t elem_bytes,
                                             const void *const *a,
                                             int64_t lda,
                                             void *const *b,
                                             int64_t ldb,
                                             int64_t count,
                                             wharf_queue_t queue);

// Copies `count` column-major matrices from `a` to `b`, each a signed stride after the one before.
// The strides count elements. That of `a` may be 0, or smaller than a matrix.
//
// The source is on the host, and the destination on the device.
// The call returns when the destination holds the data.
//
// # Safety
//
// As for `wharf_copy_matrix`.
wharf_status wharf_set_matrix_strided_batched(int64_t rows,
                                              int64_t cols,
                                              int64_t elem_bytes,
                                              const void *a,
                                              int64_t lda,
                                              int64_t stride_a,
                                              void *b,
                                              int64_t ldb,
                                              int64_t stride_b,
                                              int64_t count,
                                              wharf_queue_t queue);

// Copies `count` column-major matrices from `a` to `b`, each a signed stride after the one before.
// The strides count elements. That of `a` may be 0, or smaller than a matrix.
//
// The source is on the host, and the destination on the device.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// As for `wharf_copy_matrix`.
wharf_status wharf_set_matrix_strided_batched_async(int64_t rows,
                                                    int64_t cols,
                                                    int64_t elem_bytes,
                                                    const void *a,
                                                    int64_t lda,
                                                    int64_t stride_a,
                                                    void *b,
                                                    int64_t ldb,
                                                    int64_t stride_b,
                                                    int64_t count,
                                                    wharf_queue_t queue);

// Copies `count` column-major matrices from `a` to `b`, each a signed stride after the one before.
// The strides count elements. That of `a` may be 0, or smaller than a matrix.
//
// The source is on the device, and the destination on the host.
// The call returns when the destination holds the data.
//
// # Safety
//
// As for `wharf_copy_matrix`.
wharf_status wharf_get_matrix_strided_batched(int64_t rows,
                                              int64_t cols,
                                              int64_t elem_bytes,
                                              const void *a,
                                              int64_t lda,
                                              int64_t stride_a,
                                              void *b,
                                              int64_t ldb,
                                              int64_t stride_b,
                                              int64_t count,
                                              wharf_queue_t queue);

// Copies `count` column-major matrices from `a` to `b`, each a signed stride after the one before.
// The strides count elements. That of `a` may be 0, or smaller than a matrix.
//
// The source is on the device, and the destination on the host.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// As for `wharf_copy_matrix`.
wharf_status wharf_get_matrix_strided_batched_async(int64_t rows,
                                                    int64_t cols,
                                                    int64_t elem_bytes,
                                                    const void *a,
                                                    int64_t lda,
                                                    int64_t stride_a,
                                                    void *b,
                                                    int64_t ldb,
                                                    int64_t stride_b,
                                                    int64_t count,
                                                    wharf_queue_t queue);

// Copies `count` column-major matrices from `a` to `b`, each a signed stride after the one before.
// The strides count elements. That of `a` may be 0, or smaller than a matrix.
//
// The arrays may be in any memory.
// The call returns when the destination holds the data.
//
// # Safety
//
// As for `wharf_copy_matrix`.
wharf_status wharf_copy_matrix_strided_batched(int64_t rows,
                                               int64_t cols,
                                               int64_t elem_bytes,
                                               const void *a,
                                               int64_t lda,
                                               int64_t stride_a,
                                               void *b,
                                               int64_t ldb,
                                               int64_t stride_b,
                                               int64_t count,
                                               wharf_queue_t queue);

// Copies `count` column-major matrices from `a` to `b`, each a signed stride after the one before.
// The strides count elements. That of `a` may be 0, or smaller than a matrix.
//
// The arrays may be in any memory.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// As for `wharf_copy_matrix`.
wharf_status wharf_copy_matrix_strided_batched_async(int64_t rows,
                                                     int64_t cols,
                                                     int64_t elem_bytes,
                                                     const void *a,
                                                     int64_t lda,
                                                     int64_t stride_a,
                                                     void *b,
                                                     int64_t ldb,
                                                     int64_t stride_b,
                                                     int64_t count,
                                                     wharf_queue_t queue);

// As `wharf_copy_strided`, but along `axis` a side takes the positions that its indices give,
// or those from 0 on if they are null. They are checked and copied during the call. One that
// is out of range, or repeated in `dst_indices`, gives `WHARF_INVALID_VALUE`.
//
// The source is on the host, and the destination on the device.
// The call returns when the destination holds the data.
//
// # Safety
//
// As for `wharf_copy_strided`, of the positions that are taken.
wharf_status wharf_set_indexed(int32_t rank,
                               const int64_t *shape,
                               int64_t elem_bytes,
                               int32_t axis,
                               const void *src,
                               const int64_t *src_strides,
                               const struct wharf_indices *src_indices,
                               void *dst,
                               const int64_t *dst_strides,
                               const struct wharf_indices *dst_indices,
                               wharf_queue_t queue);

// As `wharf_copy_strided`, but along `axis` a side takes the positions that its indices give,
// or those from 0 on if they are null. They are checked and copied during the call. One that
// is out of range, or repeated in `dst_indices`, gives `WHARF_INVALID_VALUE`.
//
// The source is on the host, and the destination on the device.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// As for `wharf_copy_strided`, of the positions that are taken.
wharf_status wharf_set_indexed_async(int32_t rank,
                                     const int64_t *shape,
                                     int64_t elem_bytes,
                                     int32_t axis,
                                     const void *src,
                                     const int64_t *src_strides,
                                     const struct wharf_indices *src_indices,
                                     void *dst,
                                     const int64_t *dst_strides,
                                     const struct wharf_indices *dst_indices,
                                     wharf_queue_t queue);

// As `wharf_copy_strided`, but along `axis` a side takes the positions that its indices give,
// or those from 0 on if they are null. They are checked and copied during the call. One that
// is out of range, or repeated in `dst_indices`, gives `WHARF_INVALID_VALUE`.
//
// The source is on the device, and the destination on the host.
// The call returns when the destination holds the data.
//
// # Safety
//
// As for `wharf_copy_strided`, of the positions that are taken.
wharf_status wharf_get_indexed(int32_t rank,
                               const int64_t *shape,
                               int64_t elem_bytes,
                               int32_t axis,
                               const void *src,
                               const int64_t *src_strides,
                               const struct wharf_indices *src_indices,
                               void *dst,
                               const int64_t *dst_strides,
                               const struct wharf_indices *dst_indices,
                               wharf_queue_t queue);

// As `wharf_copy_strided`, but along `axis` a side takes the positions that its indices give,
// or those from 0 on if they are null. They are checked and copied during the call. One that
// is out of range, or repeated in `dst_indices`, gives `WHARF_INVALID_VALUE`.
//
// The source is on the device, and the destination on the host.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// As for `wharf_copy_strided`, of the positions that are taken.
wharf_status wharf_get_indexed_async(int32_t rank,
                                     const int64_t *shape,
                                     int64_t elem_bytes,
                                     int32_t axis,
                                     const void *src,
                                     const int64_t *src_strides,
                                     const struct wharf_indices *src_indices,
                                     void *dst,
                                     const int64_t *dst_strides,
                                     const struct wharf_indices *dst_indices,
                                     wharf_queue_t queue);

// As `wharf_copy_strided`, but along `axis` a side takes the positions that its indices give,
// or those from 0 on if they are null. They are checked and copied during the call. One that
// is out of range, or repeated in `dst_indices`, gives `WHARF_INVALID_VALUE`.
//
// The arrays may be in any memory.
// The call returns when the destination holds the data.
//
// # Safety
//
// As for `wharf_copy_strided`, of the positions that are taken.
wharf_status wharf_copy_indexed(int32_t rank,
                                const int64_t *shape,
                                int64_t elem_bytes,
                                int32_t axis,
                                const void *src,
                                const int64_t *src_strides,
                                const struct wharf_indices *src_indices,
                                void *dst,
                                const int64_t *dst_strides,
                                const struct wharf_indices *dst_indices,
                                wharf_queue_t queue);

// As `wharf_copy_strided`, but along `axis` a side takes the positions that its indices give,
// or those from 0 on if they are null. They are checked and copied during the call. One that
// is out of range, or repeated in `dst_indices`, gives `WHARF_INVALID_VALUE`.
//
// The arrays may be in any memory.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// As for `wharf_copy_strided`, of the positions that are taken.
wharf_status wharf_copy_indexed_async(int32_t rank,
                                      const int64_t *shape,
                                      int64_t elem_bytes,
                                      int32_t axis,
                                      const void *src,
                                      const int64_t *src_strides,
                                      const struct wharf_indices *src_indices,
                                      void *dst,
                                      const int64_t *dst_strides,
                                      const struct wharf_indices *dst_indices,
                                      wharf_queue_t queue);

// Runs `count` unrelated transfers as one, in any order. The array is read during the call.
//
// The source is on the host, and the destination on the device.
// The call returns when the destination holds the data.
//
// # Safety
//
// Each is as for `wharf_copy_strided`. No destination overlaps another member.
wharf_status wharf_set_list(int64_t count,
                            const struct wharf_transfer *transfers,
                            wharf_queue_t queue);

// Runs `count` unrelated transfers as one, in any order. The array is read during the call.
//
// The source is on the host, and the destination on the device.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// Each is as for `wharf_copy_strided`. No destination overlaps another member.
wharf_status wharf_set_list_async(int64_t count,
                                  const struct wharf_transfer *transfers,
                                  wharf_queue_t queue);

// Runs `count` unrelated transfers as one, in any order. The array is read during the call.
//
// The source is on the device, and the destination on the host.
// The call returns when the destination holds the data.
//
// # Safety
//
// Each is as for `wharf_copy_strided`. No destination overlaps another member.
wharf_status wharf_get_list(int64_t count,
                            const struct wharf_transfer *transfers,
                            wharf_queue_t queue);

// Runs `count` unrelated transfers as one, in any order. The array is read during the call.
//
// The source is on the device, and the destination on the host.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// Each is as for `wharf_copy_strided`. No destination overlaps another member.
wharf_status wharf_get_list_async(int64_t count,
                                  const struct wharf_transfer *transfers,
                                  wharf_queue_t queue);

// Runs `count` unrelated transfers as one, in any order. The array is read during the call.
//
// The arrays may be in any memory.
// The call returns when the destination holds the data.
//
// # Safety
//
// Each is as for `wharf_copy_strided`. No destination overlaps another member.
wharf_status wharf_copy_list(int64_t count,
                             const struct wharf_transfer *transfers,
                             wharf_queue_t queue);

// Runs `count` unrelated transfers as one, in any order. The array is read during the call.
//
// The arrays may be in any memory.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// Each is as for `wharf_copy_strided`. No destination overlaps another member.
wharf_status wharf_copy_list_async(int64_t count,
                                   const struct wharf_transfer *transfers,
                                   wharf_queue_t queue);

// Prepares a list for the device of `queue`, to be run many times. A copy within that device then
// takes one launch. A destination that overlaps another member gives `WHARF_INVALID_VALUE`.
//
// # Safety
//
// The array has `count` entries during the call.
wharf_status wharf_list_create(int64_t count,
                               const struct wharf_transfer *transfers,
                               wharf_queue_t queue,
                               wharf_list_t *list);

// Copies a prepared list's members, on any queue of its device.
//
// The arrays may be in any memory.
// The call returns when the destination holds the data.
//
// # Safety
//
// Each member is as for `wharf_copy_strided`, and in the same memory as when it was prepared.
wharf_status wharf_list_run(wharf_list_t list, wharf_queue_t queue);

// Copies a prepared list's members, on any queue of its device.
//
// The arrays may be in any memory.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// Each member is as for `wharf_copy_strided`, and in the same memory as when it was prepared.
wharf_status wharf_list_run_async(wharf_list_t list, wharf_queue_t queue);

// Releases a prepared list. Like freeing memory, it waits for Wharf's transfers in flight.
wharf_status wharf_list_release(wharf_list_t list);

// Copies the 'U'pper or 'L'ower trapezoid of `a` to `b`. A `diag` of 'U' leaves the diagonal out,
// and 'N' does not.
//
// The source is on the host, and the destination on the device.
// The call returns when the destination holds the data.
//
// # Safety
//
// As for `wharf_copy_vector`, of the elements that move.
wharf_status wharf_set_triangle(char uplo,
                                char diag,
                                int64_t rows,
                                int64_t cols,
                                int64_t elem_bytes,
                                const void *a,
                                int64_t lda,
                                void *b,
                                int64_t ldb,
                                wharf_queue_t queue);

// Copies the 'U'pper or 'L'ower trapezoid of `a` to `b`. A `diag` of 'U' leaves the diagonal out,
// and 'N' does not.
//
// The source is on the host, and the destination on the device.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// As for `wharf_copy_vector`, of the elements that move.
wharf_status wharf_set_triangle_async(char uplo,
                                      char diag,
                                      int64_t rows,
                                      int64_t cols,
                                      int64_t elem_bytes,
                                      const void *a,
                                      int64_t lda,
                                      void *b,
                                      int64_t ldb,
                                      wharf_queue_t queue);

// Copies the 'U'pper or 'L'ower trapezoid of `a` to `b`. A `diag` of 'U' leaves the diagonal out,
// and 'N' does not.
//
// The source is on the device, and the destination on the host.
// The call returns when the destination holds the data.
//
// # Safety
//
// As for `wharf_copy_vector`, of the elements that move.
wharf_status wharf_get_triangle(char uplo,
                                char diag,
                                int64_t rows,
                                int64_t cols,
                                int64_t elem_bytes,
                                const void *a,
                                int64_t lda,
                                void *b,
                                int64_t ldb,
                                wharf_queue_t queue);

// Copies the 'U'pper or 'L'ower trapezoid of `a` to `b`. A `diag` of 'U' leaves the diagonal out,
// and 'N' does not.
//
// The source is on the device, and the destination on the host.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// As for `wharf_copy_vector`, of the elements that move.
wharf_status wharf_get_triangle_async(char uplo,
                                      char diag,
                                      int64_t rows,
                                      int64_t cols,
                                      int64_t elem_bytes,
                                      const void *a,
                                      int64_t lda,
                                      void *b,
                                      int64_t ldb,
                                      wharf_queue_t queue);

// Copies the 'U'pper or 'L'ower trapezoid of `a` to `b`. A `diag` of 'U' leaves the diagonal out,
// and 'N' does not.
//
// The arrays may be in any memory.
// The call returns when the destination holds the data.
//
// # Safety
//
// As for `wharf_copy_vector`, of the elements that move.
wharf_status wharf_copy_triangle(char uplo,
                                 char diag,
                                 int64_t rows,
                                 int64_t cols,
                                 int64_t elem_bytes,
                                 const void *a,
                                 int64_t lda,
                                 void *b,
                                 int64_t ldb,
                                 wharf_queue_t queue);

// Copies the 'U'pper or 'L'ower trapezoid of `a` to `b`. A `diag` of 'U' leaves the diagonal out,
// and 'N' does not.
//
// The arrays may be in any memory.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// As for `wharf_copy_vector`, of the elements that move.
wharf_status wharf_copy_triangle_async(char uplo,
                                       char diag,
                                       int64_t rows,
                                       int64_t cols,
                                       int64_t elem_bytes,
                                       const void *a,
                                       int64_t lda,
                                       void *b,
                                       int64_t ldb,
                                       wharf_queue_t queue);

// Copies the 'U'pper or 'L'ower triangle of the full matrix `a` into LAPACK's packed storage.
//
// The source is on the host, and the destination on the device.
// The call returns when the destination holds the data.
//
// # Safety
//
// As for `wharf_copy_vector`, of the elements that move.
wharf_status wharf_set_packed(char uplo,
                              int64_t n,
                              int64_t elem_bytes,
                              const void *a,
                              int64_t lda,
                              void *ap,
                              wharf_queue_t queue);

// Copies the 'U'pper or 'L'ower triangle of the full matrix `a` into LAPACK's packed storage.
//
// The source is on the host, and the destination on the device.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// As for `wharf_copy_vector`, of the elements that move.
wharf_status wharf_set_packed_async(char uplo,
                                    int64_t n,
                                    int64_t elem_bytes,
                                    const void *a,
                                    int64_t lda,
                                    void *ap,
                                    wharf_queue_t queue);

// Copies the 'U'pper or 'L'ower triangle of the full matrix `a` into LAPACK's packed storage.
//
// The arrays may be in any memory.
// The call returns when the destination holds the data.
//
// # Safety
//
// As for `wharf_copy_vector`, of the elements that move.
wharf_status wharf_copy_to_packed(char uplo,
                                  int64_t n,
                                  int64_t elem_bytes,
                                  const void *a,
                                  int64_t lda,
                                  void *ap,
                                  wharf_queue_t queue);

// Copies the 'U'pper or 'L'ower triangle of the full matrix `a` into LAPACK's packed storage.
//
// The arrays may be in any memory.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// As for `wharf_copy_vector`, of the elements that move.
wharf_status wharf_copy_to_packed_async(char uplo,
                                        int64_t n,
                                        int64_t elem_bytes,
                                        const void *a,
                                        int64_t lda,
                                        void *ap,
                                        wharf_queue_t queue);

// Copies LAPACK's packed storage into the 'U'pper or 'L'ower triangle of the full matrix `a`.
//
// The source is on the device, and the destination on the host.
// The call returns when the destination holds the data.
//
// # Safety
//
// As for `wharf_copy_vector`, of the elements that move.
wharf_status wharf_get_packed(char uplo,
                              int64_t n,
                              int64_t elem_bytes,
                              const void *ap,
                              void *a,
                              int64_t lda,
                              wharf_queue_t queue);

// Copies LAPACK's packed storage into the 'U'pper or 'L'ower triangle of the full matrix `a`.
//
// The source is on the device, and the destination on the host.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// As for `wharf_copy_vector`, of the elements that move.
wharf_status wharf_get_packed_async(char uplo,
                                    int64_t n,
                                    int64_t elem_bytes,
                                    const void *ap,
                                    void *a,
                                    int64_t lda,
                                    wharf_queue_t queue);

// Copies LAPACK's packed storage into the 'U'pper or 'L'ower triangle of the full matrix `a`.
//
// The arrays may be in any memory.
// The call returns when the destination holds the data.
//
// # Safety
//
// As for `wharf_copy_vector`, of the elements that move.
wharf_status wharf_copy_from_packed(char uplo,
                                    int64_t n,
                                    int64_t elem_bytes,
                                    const void *ap,
                                    void *a,
                                    int64_t lda,
                                    wharf_queue_t queue);

// Copies LAPACK's packed storage into the 'U'pper or 'L'ower triangle of the full matrix `a`.
//
// The arrays may be in any memory.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// As for `wharf_copy_vector`, of the elements that move.
wharf_status wharf_copy_from_packed_async(char uplo,
                                          int64_t n,
                                          int64_t elem_bytes,
                                          const void *ap,
                                          void *a,
                                          int64_t lda,
                                          wharf_queue_t queue);

// Copies a band of the full matrix `a` into LAPACK's band storage. A symmetric or triangular band
// has a `kl` or a `ku` of 0.
//
// The source is on the host, and the destination on the device.
// The call returns when the destination holds the data.
//
// # Safety
//
// As for `wharf_copy_vector`, of the elements that move.
wharf_status wharf_set_banded(int64_t rows,
                              int64_t cols,
                              int64_t kl,
                              int64_t ku,
                              int64_t elem_bytes,
                              const void *a,
                              int64_t lda,
                              void *ab,
                              int64_t ldab,
                              wharf_queue_t queue);

// Copies a band of the full matrix `a` into LAPACK's band storage. A symmetric or triangular band
// has a `kl` or a `ku` of 0.
//
// The source is on the host, and the destination on the device.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// As for `wharf_copy_vector`, of the elements that move.
wharf_status wharf_set_banded_async(int64_t rows,
                                    int64_t cols,
                                    int64_t kl,
                                    int64_t ku,
                                    int64_t elem_bytes,
                                    const void *a,
                                    int64_t lda,
                                    void *ab,
                                    int64_t ldab,
                                    wharf_queue_t queue);

// Copies a band of the full matrix `a` into LAPACK's band storage. A symmetric or triangular band
// has a `kl` or a `ku` of 0.
//
// The arrays may be in any memory.
// The call returns when the destination holds the data.
//
// # Safety
//
// As for `wharf_copy_vector`, of the elements that move.
wharf_status wharf_copy_to_banded(int64_t rows,
                                  int64_t cols,
                                  int64_t kl,
                                  int64_t ku,
                                  int64_t elem_bytes,
                                  const void *a,
                                  int64_t lda,
                                  void *ab,
                                  int64_t ldab,
                                  wharf_queue_t queue);

// Copies a band of the full matrix `a` into LAPACK's band storage. A symmetric or triangular band
// has a `kl` or a `ku` of 0.
//
// The arrays may be in any memory.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// As for `wharf_copy_vector`, of the elements that move.
wharf_status wharf_copy_to_banded_async(int64_t rows,
                                        int64_t cols,
                                        int64_t kl,
                                        int64_t ku,
                                        int64_t elem_bytes,
                                        const void *a,
                                        int64_t lda,
                                        void *ab,
                                        int64_t ldab,
                                        wharf_queue_t queue);

// Copies LAPACK's band storage into a band of the full matrix `a`.
//
// The source is on the device, and the destination on the host.
// The call returns when the destination holds the data.
//
// # Safety
//
// As for `wharf_copy_vector`, of the elements that move.
wharf_status wharf_get_banded(int64_t rows,
                              int64_t cols,
                              int64_t kl,
                              int64_t ku,
                              int64_t elem_bytes,
                              const void *ab,
                              int64_t ldab,
                              void *a,
                              int64_t lda,
                              wharf_queue_t queue);

// Copies LAPACK's band storage into a band of the full matrix `a`.
//
// The source is on the device, and the destination on the host.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// As for `wharf_copy_vector`, of the elements that move.
wharf_status wharf_get_banded_async(int64_t rows,
                                    int64_t cols,
                                    int64_t kl,
                                    int64_t ku,
                                    int64_t elem_bytes,
                                    const void *ab,
                                    int64_t ldab,
                                    void *a,
                                    int64_t lda,
                                    wharf_queue_t queue);

// Copies LAPACK's band storage into a band of the full matrix `a`.
//
// The arrays may be in any memory.
// The call returns when the destination holds the data.
//
// # Safety
//
// As for `wharf_copy_vector`, of the elements that move.
wharf_status wharf_copy_from_banded(int64_t rows,
                                    int64_t cols,
                                    int64_t kl,
                                    int64_t ku,
                                    int64_t elem_bytes,
                                    const void *ab,
                                    int64_t ldab,
                                    void *a,
                                    int64_t lda,
                                    wharf_queue_t queue);

// Copies LAPACK's band storage into a band of the full matrix `a`.
//
// The arrays may be in any memory.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// As for `wharf_copy_vector`, of the elements that move.
wharf_status wharf_copy_from_banded_async(int64_t rows,
                                          int64_t cols,
                                          int64_t kl,
                                          int64_t ku,
                                          int64_t elem_bytes,
                                          const void *ab,
                                          int64_t ldab,
                                          void *a,
                                          int64_t lda,
                                          wharf_queue_t queue);

// Copies `a`, which has `rows` and `cols`, into `b` as its transpose.
//
// The source is on the host, and the destination on the device.
// The call returns when the destination holds the data.
//
// # Safety
//
// As for `wharf_copy_vector`, of the elements that move.
wharf_status wharf_set_transposed(int64_t rows,
                                  int64_t cols,
                                  int64_t elem_bytes,
                                  const void *a,
                                  int64_t lda,
                                  void *b,
                                  int64_t ldb,
                                  wharf_queue_t queue);

// Copies `a`, which has `rows` and `cols`, into `b` as its transpose.
//
// The source is on the host, and the destination on the device.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// As for `wharf_copy_vector`, of the elements that move.
wharf_status wharf_set_transposed_async(int64_t rows,
                                        int64_t cols,
                                        int64_t elem_bytes,
                                        const void *a,
                                        int64_t lda,
                                        void *b,
                                        int64_t ldb,
                                        wharf_queue_t queue);

// Copies `a`, which has `rows` and `cols`, into `b` as its transpose.
//
// The source is on the device, and the destination on the host.
// The call returns when the destination holds the data.
//
// # Safety
//
// As for `wharf_copy_vector`, of the elements that move.
wharf_status wharf_get_transposed(int64_t rows,
                                  int64_t cols,
                                  int64_t elem_bytes,
                                  const void *a,
                                  int64_t lda,
                                  void *b,
                                  int64_t ldb,
                                  wharf_queue_t queue);

// Copies `a`, which has `rows` and `cols`, into `b` as its transpose.
//
// The source is on the device, and the destination on the host.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// As for `wharf_copy_vector`, of the elements that move.
wharf_status wharf_get_transposed_async(int64_t rows,
                                        int64_t cols,
                                        int64_t elem_bytes,
                                        const void *a,
                                        int64_t lda,
                                        void *b,
                                        int64_t ldb,
                                        wharf_queue_t queue);

// Copies `a`, which has `rows` and `cols`, into `b` as its transpose.
//
// The arrays may be in any memory.
// The call returns when the destination holds the data.
//
// # Safety
//
// As for `wharf_copy_vector`, of the elements that move.
wharf_status wharf_copy_transposed(int64_t rows,
                                   int64_t cols,
                                   int64_t elem_bytes,
                                   const void *a,
                                   int64_t lda,
                                   void *b,
                                   int64_t ldb,
                                   wharf_queue_t queue);

// Copies `a`, which has `rows` and `cols`, into `b` as its transpose.
//
// The arrays may be in any memory.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// As for `wharf_copy_vector`, of the elements that move.
wharf_status wharf_copy_transposed_async(int64_t rows,
                                         int64_t cols,
                                         int64_t elem_bytes,
                                         const void *a,
                                         int64_t lda,
                                         void *b,
                                         int64_t ldb,
                                         wharf_queue_t queue);

// Transposes a square matrix in place, with no temporary.
//
// The arrays may be in any memory.
// The call returns when the destination holds the data.
//
// # Safety
//
// As for `wharf_copy_vector`, of the elements that move.
wharf_status wharf_transpose_in_place(int64_t n,
                                      int64_t elem_bytes,
                                      void *a,
                                      int64_t lda,
                                      wharf_queue_t queue);

// Transposes a square matrix in place, with no temporary.
//
// The arrays may be in any memory.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// As for `wharf_copy_vector`, of the elements that move.
wharf_status wharf_transpose_in_place_async(int64_t n,
                                            int64_t elem_bytes,
                                            void *a,
                                            int64_t lda,
                                            wharf_queue_t queue);

// Distributes the matrix `a` in blocks over a grid of devices, which work at the same time.
// Device `p + q * grid_rows` has the queue, the local matrix and the leading dimension at that
// index. A grid of one row distributes whole columns, and one of one column whole rows.
//
// The source is on the host, and the destination on the device.
// The call returns when the destination holds the data.
//
// # Safety
//
// The three arrays have an entry for each device during the call. The matrices are as
// for `wharf_set_vector`, but the local one of a device that gets nothing may be null.
wharf_status wharf_set_cyclic(int64_t rows,
                              int64_t cols,
                              int64_t elem_bytes,
                              int64_t block_rows,
                              int64_t block_cols,
                              int32_t grid_rows,
                              int32_t grid_cols,
                              const void *a,
                              int64_t lda,
                              void *const *local,
                              const int64_t *ldl,
                              const wharf_queue_t *queues);

// Distributes the matrix `a` in blocks over a grid of devices, which work at the same time.
// Device `p + q * grid_rows` has the queue, the local matrix and the leading dimension at that
// index. A grid of one row distributes whole columns, and one of one column whole rows.
//
// The source is on the host, and the destination on the device.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// The three arrays have an entry for each device during the call. The matrices are as
// for `wharf_set_vector`, but the local one of a device that gets nothing may be null.
wharf_status wharf_set_cyclic_async(int64_t rows,
                                    int64_t cols,
                                    int64_t elem_bytes,
                                    int64_t block_rows,
                                    int64_t block_cols,
                                    int32_t grid_rows,
                                    int32_t grid_cols,
                                    const void *a,
                                    int64_t lda,
                                    void *const *local,
                                    const int64_t *ldl,
                                    const wharf_queue_t *queues);

// Collects the matrix `a` from the local matrices of `wharf_set_cyclic`.
//
// The source is on the device, and the destination on the host.
// The call returns when the destination holds the data.
//
// # Safety
//
// As for `wharf_set_cyclic`.
wharf_status wharf_get_cyclic(int64_t rows,
                              int64_t cols,
                              int64_t elem_bytes,
                              int64_t block_rows,
                              int64_t block_cols,
                              int32_t grid_rows,
                              int32_t grid_cols,
                              const void *const *local,
                              const int64_t *ldl,
                              void *a,
                              int64_t lda,
                              const wharf_queue_t *queues);

// Collects the matrix `a` from the local matrices of `wharf_set_cyclic`.
//
// The source is on the device, and the destination on the host.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// As for `wharf_set_cyclic`.
wharf_status wharf_get_cyclic_async(int64_t rows,
                                    int64_t cols,
                                    int64_t elem_bytes,
                                    int64_t block_rows,
                                    int64_t block_cols,
                                    int32_t grid_rows,
                                    int32_t grid_cols,
                                    const void *const *local,
                                    const int64_t *ldl,
                                    void *a,
                                    int64_t lda,
                                    const wharf_queue_t *queues);

// Gives the device that holds a global row or column, and its local index there, when blocks are
// distributed over `devices` in turn. Like the other index helpers, it counts from 0 and needs no
// `wharf_init`.
wharf_status wharf_cyclic_local(int64_t block,
                                int32_t devices,
                                int64_t global,
                                int32_t *device,
                                int64_t *local);

// The global index of one of a device's rows or columns.
wharf_status wharf_cyclic_global(int64_t block,
                                 int32_t devices,
                                 int32_t device,
                                 int64_t local,
                                 int64_t *global);

// How many of the first `n` rows or columns a device holds. Its part of the global range from `i`
// to `j` runs from the count for `i` to the count for `j`.
wharf_status wharf_cyclic_count(int64_t block,
                                int32_t devices,
                                int32_t device,
                                int64_t n,
                                int64_t *count);

// The elements to allocate for `count` matrices, each `stride` elements after the last. The stride
// may be 0, or smaller than a matrix. The last matrix gets all of its `lda * cols`.
wharf_status wharf_strided_batch_len(int64_t cols,
                                     int64_t lda,
                                     int64_t stride,
                                     int64_t count,
                                     int64_t *elements);

// As `wharf_copy_to_packed`, on the calling thread and with no need for `wharf_init`.
//
// # Safety
//
// Both arrays are in host memory. Arrays that overlap are refused.
wharf_status wharf_full_to_packed(char uplo,
                                  int64_t n,
                                  int64_t elem_bytes,
                                  const void *a,
                                  int64_t lda,
                                  void *ap);

// As `wharf_copy_from_packed`, on the calling thread and with no need for `wharf_init`.
//
// # Safety
//
// Both arrays are in host memory. Arrays that overlap are refused.
wharf_status wharf_packed_to_full(char uplo,
                                  int64_t n,
                                  int64_t elem_bytes,
                                  const void *ap,
                                  void *a,
                                  int64_t lda);

// As `wharf_copy_to_banded`, on the calling thread and with no need for `wharf_init`.
//
// # Safety
//
// Both arrays are in host memory. Arrays that overlap are refused.
wharf_status wharf_full_to_banded(int64_t rows,
                                  int64_t cols,
                                  int64_t kl,
                                  int64_t ku,
                                  int64_t elem_bytes,
                                  const void *a,
                                  int64_t lda,
                                  void *ab,
                                  int64_t ldab);

// As `wharf_copy_from_banded`, on the calling thread and with no need for `wharf_init`.
//
// # Safety
//
// Both arrays are in host memory. Arrays that overlap are refused.
wharf_status wharf_banded_to_full(int64_t rows,
                                  int64_t cols,
                                  int64_t kl,
                                  int64_t ku,
                                  int64_t elem_bytes,
                                  const void *ab,
                                  int64_t ldab,
                                  void *a,
                                  int64_t lda);

// Sets every byte of the elements outside a band to zero. It needs no `wharf_init`.
//
// # Safety
//
// The matrix is in host memory.
wharf_status wharf_zero_outside_band(int64_t rows,
                                     int64_t cols,
                                     int64_t kl,
                                     int64_t ku,
                                     int64_t elem_bytes,
                                     void *a,
                                     int64_t lda);

// Scales a triangle so that its diagonal is all ones: each column of an 'U'pper one is divided by
// its element on the diagonal, and each row of a 'L'ower one. `precision` is BLAS's 'S', 'D', 'C'
// or 'Z'. A zero pivot gives `WHARF_INVALID_VALUE`, and changes nothing. It needs no `wharf_init`.
//
// # Safety
//
// The matrix is in host memory, and aligned for its type.
wharf_status wharf_make_unit_diagonal(char precision, char uplo, int64_t n, void *a, int64_t lda);

// Prints a matrix in any memory into lines of `text`, after the queue's earlier work.
// `precision` is BLAS's 'S', 'D', 'C' or 'Z'. Each dimension is cut to `limit`, or to 8 if that
// is 0. The sizes are as for `wharf_get_report`.
//
// # Safety
//
// The matrices can be read, and `text` is null or has room for `size` bytes.
wharf_status wharf_print_matrix(char precision,
                                int64_t rows,
                                int64_t cols,
                                const void *a,
                                int64_t lda,
                                int64_t limit,
                                wharf_queue_t queue,
                                size_t size,
                                char *text,
                                size_t *size_needed);

// As `wharf_print_matrix`, for `count` matrices that are `stride` elements apart.
//
// # Safety
//
// The matrices can be read, and `text` is null or has room for `size` bytes.
wharf_status wharf_print_strided_batched(char precision,
                                         int64_t rows,
                                         int64_t cols,
                                         const void *a,
                                         int64_t lda,
                                         int64_t stride,
                                         int64_t count,
                                         int64_t limit,
                                         wharf_queue_t queue,
                                         size_t size,
                                         char *text,
                                         size_t *size_needed);

// As `wharf_print_matrix`, for the `count` matrices of an array of pointers in host memory.
//
// # Safety
//
// The matrices can be read, and `text` is null or has room for `size` bytes.
wharf_status wharf_print_batched(char precision,
                                 int64_t rows,
                                 int64_t cols,
                                 const void *const *a,
                                 int64_t lda,
                                 int64_t count,
                                 int64_t limit,
                                 wharf_queue_t queue,
                                 size_t size,
                                 char *text,
                                 size_t *size_needed);

// As `wharf_print_matrix`, for two matrices beside each other. The last line has the first
// element, column by column, whose bits differ, whether or not it is shown.
//
// # Safety
//
// The matrices can be read, and `text` is null or has room for `size` bytes.
wharf_status wharf_print_side_by_side(char precision,
                                      int64_t rows,
                                      int64_t cols,
                                      const void *a,
                                      int64_t lda,
                                      const void *b,
                                      int64_t ldb,
                                      int64_t limit,
                                      wharf_queue_t queue,
                                      size_t size,
                                      char *text,
                                      size_t *size_needed);

// Makes a queue with a stream of its own and one reference.
//
// `properties` holds (name, value) pairs that end at a name of 0, and null means none. An unknown
// or repeated name, or an unknown flag, gives `WHARF_INVALID_VALUE`.
//
// # Safety
//
// The list ends with a name of 0.
wharf_status wharf_queue_create(int32_t device, const int64_t *properties, wharf_queue_t *queue);

// Makes a queue on the application's stream, which may be the null stream, with its BLAS and
// sparse handles unless they are null. Wharf binds those to the stream, and destroys none of them.
//
// # Safety
//
// The stream and the handles are live and of this device. The handles outlive the queue. The
// stream may be destroyed once its work is done, after which the queue is only released.
wharf_status wharf_queue_create_from(int32_t device,
                                     void *stream,
                                     void *blas_handle,
                                     void *sparse_handle,
                                     wharf_queue_t *queue);

// Adds a reference. A null queue has none, and gives `WHARF_INVALID_HANDLE` here and on release.
wharf_status wharf_queue_retain(wharf_queue_t queue);

// Releases a reference. The last release finishes the queue's work first. It returns any error of
// that work, and destroys the queue even then.
wharf_status wharf_queue_release(wharf_queue_t queue);

// Waits for all the work on the queue, and returns any error of its async transfers.
wharf_status wharf_queue_sync(wharf_queue_t queue);

// Gives 1 if all the work on the queue is done, or else 0.
wharf_status wharf_queue_poll(wharf_queue_t queue, int32_t *done);

// Makes the queue's later work wait for all its earlier work, as an in-order queue always does.
wharf_status wharf_queue_barrier(wharf_queue_t queue);

// Answers one of the queries `WHARF_QUEUE_INFO_*`. A null `value` asks only for the size, and
// `size_needed` may be null. Too small a `size` gives `WHARF_INVALID_VALUE`.
//
// # Safety
//
// `value` is null, or has room for `size` bytes.
wharf_status wharf_queue_get_info(wharf_queue_t queue,
                                  int32_t name,
                                  size_t size,
                                  void *value,
                                  size_t *size_needed);

// Turns `WHARF_QUEUE_OUT_OF_ORDER`, `WHARF_QUEUE_PROFILING` or `WHARF_QUEUE_COPY_ENGINES_ONLY` on,
// or off if `on` is 0, and gives the previous flags. A change of order waits for the queue first.
wharf_status wharf_queue_switch_flags(wharf_queue_t queue,
                                      uint64_t flags,
                                      int32_t on,
                                      uint64_t *old_flags);

// Gives the times and the payload of a profiling queue's oldest transfer that has not been
// reported yet. Times count from the start of the queue's first profiled transfer. If the transfer
// has not finished, or there is none, all three results are 0.
wharf_status wharf_queue_next_timing(wharf_queue_t queue,
                                     double *start_micros,
                                     double *end_micros,
                                     size_t *bytes);

// Gives a new reference to a device's default queue, which the caller releases.
wharf_status wharf_get_default_queue(int32_t device, wharf_queue_t *queue);

// Makes a queue its device's default until its last release. Null goes back to the null stream.
wharf_status wharf_set_default_queue(int32_t device, wharf_queue_t queue);

// Calls `observer` whenever a queue is created or destroyed. It replaces any earlier observer, and
// null removes that.
//
// # Safety
//
// `observer` can be called with `user_data`, on any thread, until the last finalize returns, or
// until it has been replaced and the calls that were then under way have returned.
wharf_status wharf_set_queue_observer(wharf_queue_observer observer, void *user_data);

// The queue's stream, a `cudaStream_t`. On an out-of-order queue, work on it is ordered with the
// transfers only by a barrier.
wharf_status wharf_queue_get_stream(wharf_queue_t queue, void **stream);

// Waits for the queue's transfers, and moves it and its handles to the application's stream.
//
// # Safety
//
// The stream is as for `wharf_queue_create_from`.
wharf_status wharf_queue_set_stream(wharf_queue_t queue, void *stream);

// The primary context of the queue's device, a `CUcontext`. The host back end gives null.
wharf_status wharf_queue_get_context(wharf_queue_t queue, void **context);

// The queue's `cublasHandle_t`, on its stream. Unless it was lent, it is made on first use and
// stays Wharf's. Without the vendor's library this gives `WHARF_NOT_SUPPORTED`.
wharf_status wharf_queue_get_blas_handle(wharf_queue_t queue, void **handle);

// The queue's `cusparseHandle_t`, in the same way.
wharf_status wharf_queue_get_sparse_handle(wharf_queue_t queue, void **handle);

// Where the queue's BLAS handle takes its scalars from: one of `WHARF_POINTER_MODE_*`.
wharf_status wharf_queue_get_pointer_mode(wharf_queue_t queue, int32_t *mode);

// Sets the pointer mode of the queue's BLAS handle, even if that has yet to be created.
wharf_status wharf_queue_set_pointer_mode(wharf_queue_t queue, int32_t mode);

// Device memory of at least `bytes` for work on the queue's stream, and its whole size.
//
// The queue's own workspace grows when it must, after a wait for the stream, and then has a new
// address and none of its old contents. A lent one that is too small gives `WHARF_MEMORY_ERROR`.
wharf_status wharf_queue_get_workspace(wharf_queue_t queue,
                                       size_t bytes,
                                       void **workspace,
                                       size_t *size);

// Lends the application's device memory as the workspace, which frees the queue's own after a wait
// for the stream. A null pointer ends the loan. Wharf itself never touches a workspace.
wharf_status wharf_queue_set_workspace(wharf_queue_t queue, void *workspace, size_t bytes);

// Three arrays of pointers in device memory, for batched library calls. Each has 65,534 entries,
// or `entries` if that is more; they grow as the workspace does.
wharf_status wharf_queue_get_pointer_arrays(wharf_queue_t queue,
                                            size_t entries,
                                            void ***a,
                                            void ***b,
                                            void ***c);

// Makes an event for a device's queues. `flags` is 0 or `WHARF_EVENT_TIMED`. Until it is recorded,
// an event is complete.
wharf_status wharf_event_create(int32_t device, uint64_t flags, wharf_event_t *event);

// Wraps the application's `cudaEvent_t`, which Wharf does not destroy.
//
// # Safety
//
// The application's event is of this device, and outlives the result.
wharf_status wharf_event_create_from(int32_t device, void *native, wharf_event_t *event);

// Releases an event. Queues that were told to wait for it still do.
wharf_status wharf_event_release(wharf_event_t event);

// The driver's event, a `cudaEvent_t`.
wharf_status wharf_event_get_native(wharf_event_t event, void **native);

// Records the event after all the work so far on a queue of the event's device.
wharf_status wharf_event_record(wharf_event_t event, wharf_queue_t queue);

// Waits for the work before the event's latest record.
wharf_status wharf_event_sync(wharf_event_t event);

// Gives 1 if the work before the event's latest record is done, or else 0.
wharf_status wharf_event_poll(wharf_event_t event, int32_t *done);

// Makes a queue's later work wait for the event's latest record, which may be on any device. The
// host does not block.
wharf_status wharf_queue_wait_event(wharf_queue_t queue, wharf_event_t event);

// The device's microseconds between two events, after waiting for both. Both must be timed events
// of one device that have been recorded.
wharf_status wharf_event_elapsed(wharf_event_t start, wharf_event_t end, double *micros);

// Microseconds on a monotonic clock. It waits for nothing, and needs no init.
double wharf_micros(void);

// Waits for a queue, and then reads that clock.
wharf_status wharf_queue_micros(wharf_queue_t queue, double *micros);

// Waits for a device, and then reads that clock.
wharf_status wharf_device_micros(int32_t device, double *micros);

// Copies one DLPack tensor to another of the same shape and type. Each kind is one of
// `WHARF_DLPACK_*`. The tensors may have any strides, and be in the memory of the host or of the
// queue's back end. They may have up to 64 axes, if those merge to 8. Wharf calls no deleter.
//
// The arrays may be in any memory.
// The call returns when the destination holds the data.
//
// # Safety
//
// Each pointer is null, or to a valid struct of its kind during the call. The elements
// are as for `wharf_copy_vector`, so the queue must follow their producer's work.
wharf_status wharf_copy_dlpack(const void *src,
                               int32_t src_kind,
                               const void *dst,
                               int32_t dst_kind,
                               wharf_queue_t queue);

// Copies one DLPack tensor to another of the same shape and type. Each kind is one of
// `WHARF_DLPACK_*`. The tensors may have any strides, and be in the memory of the host or of the
// queue's back end. They may have up to 64 axes, if those merge to 8. Wharf calls no deleter.
//
// The arrays may be in any memory.
// The call only enqueues the transfer, even if the memory is pageable.
//
// # Safety
//
// Each pointer is null, or to a valid struct of its kind during the call. The elements
// are as for `wharf_copy_vector`, so the queue must follow their producer's work.
wharf_status wharf_copy_dlpack_async(const void *src,
                                     int32_t src_kind,
                                     const void *dst,
                                     int32_t dst_kind,
                                     wharf_queue_t queue);

// Loads device code: PTX, a cubin or a fatbin on CUDA, and a code object or a bundle on HIP. The
// image is copied, and needs no final NUL. This may wait for all work on the device. A broken
// image gives `WHARF_INVALID_VALUE`, and the host back end gives `WHARF_NOT_SUPPORTED`.
//
// Unless `log` is null, it gets as much of the driver's log as fits `log_size` with a NUL, whatever
// the status. The log is empty after a success, and always on HIP.
//
// # Safety
//
// `image` has `bytes` bytes, and a binary image is complete. `log` is null, or has `log_size`
// bytes.
wharf_status wharf_module_load(int32_t device,
                               const void *image,
                               size_t bytes,
                               char *log,
                               size_t log_size,
                               wharf_module_t *module);

// Releases a module's handle. Its kernels' handles stay valid. The release of the last of these
// handles waits for Wharf's launches and transfers, and unloads the code.
wharf_status wharf_module_release(wharf_module_t module);

// Gives a new handle for the kernel with this name, or `WHARF_INVALID_VALUE`. This may wait for all
// work on the device, so look a kernel up once and keep it.
//
// # Safety
//
// `name` is null, or ends with a NUL.
wharf_status wharf_module_get_kernel(wharf_module_t module,
                                     const char *name,
                                     wharf_kernel_t *kernel);

// Releases a kernel's handle. Launches that are already enqueued still run.
wharf_status wharf_kernel_release(wharf_kernel_t kernel);

// Enqueues a kernel behind all the queue's earlier work, and returns without waiting. `blocks` and
// `threads` give the grid and each block along x, y and z, and with no blocks nothing is launched.
// `arguments` lists the address of each parameter's value, as for `cudaLaunchKernel`, and the
// values are copied during the call. Freeing memory waits for the launch.
//
// # Safety
//
// `blocks` and `threads` are null, or have 3 entries. The arguments match the kernel's parameters.
// The memory that it touches stays valid, and nothing else disturbs it, until it is done.
wharf_status wharf_kernel_launch(wharf_kernel_t kernel,
                                 const uint32_t *blocks,
                                 const uint32_t *threads,
                                 uint32_t shared_bytes,
                                 void *const *arguments,
                                 wharf_queue_t queue);

// Turns a device's pool on, or off if `enabled` is 0. A pool that is on reserves `initial_bytes`
// now, and has at most `max_bytes` in use, where `SIZE_MAX` is no limit. By default the pool is
// on, reserves nothing and has no limit. This may wait for the device, and changes no option if it
// fails.
wharf_status wharf_pool_configure(int32_t device,
                                  int32_t enabled,
                                  size_t initial_bytes,
                                  size_t max_bytes);

// Waits for pending frees, and returns idle memory to the device until the pool holds about
// `keep_bytes` or has no idle memory left.
wharf_status wharf_pool_trim(int32_t device, size_t keep_bytes);

// Allocates from the pool of the queue's device, for work that follows the queue's work so far.
// Exceeding the maximum size gives `WHARF_MEMORY_ERROR` and changes nothing. A size of 0 gives
// null.
wharf_status wharf_pool_malloc(void **ptr, size_t bytes, wharf_queue_t queue);

// Frees memory from `wharf_pool_malloc` in stream order, on any queue of the memory's device. The
// host does not wait, unless the pool is off. Null succeeds, and any other pointer that is not
// such an allocation gives `WHARF_INVALID_POINTER`.
//
// # Safety
//
// The queue already follows all the work that uses the memory.
wharf_status wharf_pool_free(void *ptr, wharf_queue_t queue);

// Converts `n` elements from `x` to `y`. Each type is one of `WHARF_DTYPE_*`, and each increment
// counts elements of its own side.
//
// To a float, a value is rounded once, to nearest even. To an integer, floats truncate and saturate,
// NaN gives 0, and integers wrap. To bool, it is whether the value is not zero. A complex source needs
// a complex destination.
//
// The arrays may be in any memory, and `scale` may be null. The call returns when the
// destination holds the data. Unless `overflowed` is null, it is set to 1 if any finite value became
// infinite, or saturated or wrapped as an integer, and otherwise to 0.
//
// # Safety
//
// As for `wharf_copy_vector`.
wharf_status wharf_cast_vector(int64_t n,
                               int32_t src_type,
                               const void *x,
                               int64_t incx,
                               int32_t dst_type,
                               void *y,
                               int64_t incy,
                               const struct wharf_scale *scale,
                               int32_t *overflowed,
                               wharf_queue_t queue);

// Converts `n` elements from `x` to `y`. Each type is one of `WHARF_DTYPE_*`, and each increment
// counts elements of its own side.
//
// To a float, a value is rounded once, to nearest even. To an integer, floats truncate and saturate,
// NaN gives 0, and integers wrap. To bool, it is whether the value is not zero. A complex source needs
// a complex destination.
//
// The arrays may be in any memory, and `scale` may be null. The call only enqueues the cast.
//
// # Safety
//
// As for `wharf_copy_vector`.
wharf_status wharf_cast_vector_async(int64_t n,
                                     int32_t src_type,
                                     const void *x,
                                     int64_t incx,
                                     int32_t dst_type,
                                     void *y,
                                     int64_t incy,
                                     const struct wharf_scale *scale,
                                     wharf_queue_t queue);

// Converts `n` elements from `x` to `y`. Each type is one of `WHARF_DTYPE_*`, and each increment
// counts elements of its own side.
//
// To a float, a value is rounded once, to nearest even. To an integer, floats truncate and saturate,
// NaN gives 0, and integers wrap. To bool, it is whether the value is not zero. A complex source needs
// a complex destination.
//
// It is a buffered upload, as `wharf_set_vector_buffered` is, so the source is needed only
// during the call. `scale` may be null.
//
// # Safety
//
// As for `wharf_copy_vector`.
wharf_status wharf_cast_vector_buffered(int64_t n,
                                        int32_t src_type,
                                        const void *x,
                                        int64_t incx,
                                        int32_t dst_type,
                                        void *y,
                                        int64_t incy,
                                        const struct wharf_scale *scale,
                                        wharf_queue_t queue);

// Converts a column-major matrix from `a` to `b`, by the rules of `wharf_cast_vector`. Each leading
// dimension counts elements of its own side. The index of a row is axis 0.
//
// The arrays may be in any memory, and `scale` may be null. The call returns when the
// destination holds the data. Unless `overflowed` is null, it is set to 1 if any finite value became
// infinite, or saturated or wrapped as an integer, and otherwise to 0.
//
// # Safety
//
// As for `wharf_copy_vector`.
wharf_status wharf_cast_matrix(int64_t rows,
                               int64_t cols,
                               int32_t src_type,
                               const void *a,
                               int64_t lda,
                               int32_t dst_type,
                               void *b,
                               int64_t ldb,
                               const struct wharf_scale *scale,
                               int32_t *overflowed,
                               wharf_queue_t queue);

// Converts a column-major matrix from `a` to `b`, by the rules of `wharf_cast_vector`. Each leading
// dimension counts elements of its own side. The index of a row is axis 0.
//
// The arrays may be in any memory, and `scale` may be null. The call only enqueues the cast.
//
// # Safety
//
// As for `wharf_copy_vector`.
wharf_status wharf_cast_matrix_async(int64_t rows,
                                     int64_t cols,
                                     int32_t src_type,
                                     const void *a,
                                     int64_t lda,
                                     int32_t dst_type,
                                     void *b,
                                     int64_t ldb,
                                     const struct wharf_scale *scale,
                                     wharf_queue_t queue);

// Converts a column-major matrix from `a` to `b`, by the rules of `wharf_cast_vector`. Each leading
// dimension counts elements of its own side. The index of a row is axis 0.
//
// It is a buffered upload, as `wharf_set_vector_buffered` is, so the source is needed only
// during the call. `scale` may be null.
//
// # Safety
//
// As for `wharf_copy_vector`.
wharf_status wharf_cast_matrix_buffered(int64_t rows,
                                        int64_t cols,
                                        int32_t src_type,
                                        const void *a,
                                        int64_t lda,
                                        int32_t dst_type,
                                        void *b,
                                        int64_t ldb,
                                        const struct wharf_scale *scale,
                                        wharf_queue_t queue);

// Converts an array of rank 0 to 8 from `src` to `dst`, by the rules of `wharf_cast_vector`. Each
// points to its element (0, ..., 0). The strides are signed, and count bytes.
//
// The arrays may be in any memory, and `scale` may be null. The call returns when the
// destination holds the data. Unless `overflowed` is null, it is set to 1 if any finite value became
// infinite, or saturated or wrapped as an integer, and otherwise to 0.
//
// # Safety
//
// As for `wharf_copy_strided`.
wharf_status wharf_cast_strided(int32_t rank,
                                const int64_t *shape,
                                int32_t src_type,
                                const void *src,
                                const int64_t *src_strides,
                                int32_t dst_type,
                                void *dst,
                                const int64_t *dst_strides,
                                const struct wharf_scale *scale,
                                int32_t *overflowed,
                                wharf_queue_t queue);

// Converts an array of rank 0 to 8 from `src` to `dst`, by the rules of `wharf_cast_vector`. Each
// points to its element (0, ..., 0). The strides are signed, and count bytes.
//
// The arrays may be in any memory, and `scale` may be null. The call only enqueues the cast.
//
// # Safety
//
// As for `wharf_copy_strided`.
wharf_status wharf_cast_strided_async(int32_t rank,
                                      const int64_t *shape,
                                      int32_t src_type,
                                      const void *src,
                                      const int64_t *src_strides,
                                      int32_t dst_type,
                                      void *dst,
                                      const int64_t *dst_strides,
                                      const struct wharf_scale *scale,
                                      wharf_queue_t queue);

// Converts an array of rank 0 to 8 from `src` to `dst`, by the rules of `wharf_cast_vector`. Each
// points to its element (0, ..., 0). The strides are signed, and count bytes.
//
// It is a buffered upload, as `wharf_set_vector_buffered` is, so the source is needed only
// during the call. `scale` may be null.
//
// # Safety
//
// As for `wharf_copy_strided`.
wharf_status wharf_cast_strided_buffered(int32_t rank,
                                         const int64_t *shape,
                                         int32_t src_type,
                                         const void *src,
                                         const int64_t *src_strides,
                                         int32_t dst_type,
                                         void *dst,
                                         const int64_t *dst_strides,
                                         const struct wharf_scale *scale,
                                         wharf_queue_t queue);

// Converts one DLPack tensor to another of the same shape, by the rules of `wharf_cast_vector`. The
// tensors are as for `wharf_copy_dlpack`, and each has one lane of a type among `WHARF_DTYPE_*`.
//
// The arrays may be in any memory, and `scale` may be null. The call returns when the
// destination holds the data. Unless `overflowed` is null, it is set to 1 if any finite value became
// infinite, or saturated or wrapped as an integer, and otherwise to 0.
//
// # Safety
//
// As for `wharf_copy_dlpack`.
wharf_status wharf_cast_dlpack(const void *src,
                               int32_t src_kind,
                               const void *dst,
                               int32_t dst_kind,
                               const struct wharf_scale *scale,
                               int32_t *overflowed,
                               wharf_queue_t queue);

// Converts one DLPack tensor to another of the same shape, by the rules of `wharf_cast_vector`. The
// tensors are as for `wharf_copy_dlpack`, and each has one lane of a type among `WHARF_DTYPE_*`.
//
// The arrays may be in any memory, and `scale` may be null. The call only enqueues the cast.
//
// # Safety
//
// As for `wharf_copy_dlpack`.
wharf_status wharf_cast_dlpack_async(const void *src,
                                     int32_t src_kind,
                                     const void *dst,
                                     int32_t dst_kind,
                                     const struct wharf_scale *scale,
                                     wharf_queue_t queue);

// Converts one DLPack tensor to another of the same shape, by the rules of `wharf_cast_vector`. The
// tensors are as for `wharf_copy_dlpack`, and each has one lane of a type among `WHARF_DTYPE_*`.
//
// It is a buffered upload, as `wharf_set_vector_buffered` is, so the source is needed only
// during the call. `scale` may be null.
//
// # Safety
//
// As for `wharf_copy_dlpack`.
wharf_status wharf_cast_dlpack_buffered(const void *src,
                                        int32_t src_kind,
                                        const void *dst,
                                        int32_t dst_kind,
                                        const struct wharf_scale *scale,
                                        wharf_queue_t queue);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* WHARF_H */
