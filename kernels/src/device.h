/* The few things that differ between the targets of a kernel: NVIDIA, AMD, and the CPU of the tests.
 *
 * There is nothing here about warps or wavefronts, so no kernel can depend on their size. */
#ifndef WHARF_DEVICE_H
#define WHARF_DEVICE_H

#include <stdint.h>

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 4")

INLINE uint64_t least(uint64_t a, uint64_t b) { return a < b ? a : b; }

#if defined(__NVPTX__) || defined(__AMDGCN__)
/* Threads in a block, which must match core/src/kernel.rs. */
enum { BLOCK = 256 };
/* `SHARED` qualifies a type that a block's threads share, and `FOR_BLOCK` declares a variable of it. */
#define SHARED __attribute__((address_space(3)))
#define FOR_BLOCK static __attribute__((loader_uninitialized))
#else
/* On a CPU each thread is a block of its own, so it needs no barrier or shared memory. */
enum { BLOCK = 1 };
#define SHARED
#define FOR_BLOCK
#define BARRIER()
#endif

#if defined(__NVPTX__)

#define BARRIER() __syncthreads()
#define KERNEL __attribute__((nvptx_kernel)) void
#define GLOBAL __attribute__((address_space(1)))

INLINE uint32_t thread_index(void) {
    return __nvvm_read_ptx_sreg_ctaid_x() * __nvvm_read_ptx_sreg_ntid_x() + __nvvm_read_ptx_sreg_tid_x();
}

INLINE uint32_t thread_count(void) { return __nvvm_read_ptx_sreg_nctaid_x() * __nvvm_read_ptx_sreg_ntid_x(); }

#elif defined(__AMDGCN__)

#define BARRIER()                                          \
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"); \
    __builtin_amdgcn_s_barrier();                          \
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup")
#define KERNEL __attribute__((amdgpu_kernel, visibility("protected"))) void
#define GLOBAL __attribute__((address_space(1)))

INLINE uint32_t thread_index(void) {
    return __builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() + __builtin_amdgcn_workitem_id_x();
}

/* AMD measures a grid in threads, not in blocks. */
INLINE uint32_t thread_count(void) { return __builtin_amdgcn_grid_size_x(); }

#else

#define KERNEL void
#define GLOBAL

/* Whoever runs the kernels on a CPU defines these, and calls a kernel once for each thread. */
uint32_t thread_index(void);
uint32_t thread_count(void);
/* An address that comes from a table cannot be checked before the launch, so the runner checks it
 * here, and returns the address to use. */
uint64_t reach(uint64_t address, uint64_t bytes);

#endif

#if defined(__NVPTX__) || defined(__AMDGCN__)
INLINE uint64_t reach(uint64_t address, __attribute__((unused)) uint64_t bytes) { return address; }
#endif

INLINE uint32_t block_index(void) { return thread_index() / BLOCK; }
INLINE uint32_t block_count(void) { return thread_count() / BLOCK; }
INLINE uint32_t local_index(void) { return thread_index() % BLOCK; }

#endif
