/* The few things that differ between the targets of a kernel: NVIDIA, AMD, and the CPU of the tests.
 *
 * There is nothing here about warps or wavefronts, so no kernel can depend on their size. */
#ifndef WHARF_DEVICE_H
#define WHARF_DEVICE_H

#include <stdbool.h>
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
/* `FOR_GRID` declares a variable that starts as 0, and that all blocks of all launches share. */
#define FOR_GRID static __attribute__((address_space(1)))
#else
/* On a CPU each thread is a block of its own, so it needs no barrier or shared memory. */
enum { BLOCK = 1 };
#define SHARED
#define FOR_BLOCK
#define FOR_GRID static _Thread_local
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
/* Lets the host run, between two polls of a flag. */
void relax(void);

#endif

#if defined(__NVPTX__) || defined(__AMDGCN__)
INLINE uint64_t reach(uint64_t address, __attribute__((unused)) uint64_t bytes) { return address; }
INLINE void relax(void) {}
#endif

/* Accesses to flags that other blocks or the host share. On NVIDIA, volatile loads that follow a flag's load bypass the
 * caches, and so see what was written before the flag. Stores need a fence before the flag is set. */
#if defined(__NVPTX__)
INLINE uint32_t load_flag(GLOBAL uint32_t *flag) { return *(volatile GLOBAL uint32_t *)flag; }
INLINE void store_flag(GLOBAL uint32_t *flag, uint32_t value) { *(volatile GLOBAL uint32_t *)flag = value; }
INLINE void fence_device(void) { __nvvm_membar_gl(); }
INLINE void fence_system(void) { __nvvm_membar_sys(); }
#else
INLINE uint32_t load_flag(GLOBAL uint32_t *flag) { return __atomic_load_n(flag, __ATOMIC_ACQUIRE); }
INLINE void store_flag(GLOBAL uint32_t *flag, uint32_t value) { __atomic_store_n(flag, value, __ATOMIC_RELEASE); }
INLINE void fence_system(void) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
INLINE void fence_device(void) { fence_system(); }
#endif
INLINE bool replace(GLOBAL uint32_t *flag, uint32_t old, uint32_t value) {
    return __atomic_compare_exchange_n(flag, &old, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}
INLINE uint32_t count_up(GLOBAL uint32_t *count) { return __atomic_fetch_add(count, 1, __ATOMIC_RELAXED); }

INLINE uint32_t block_index(void) { return thread_index() / BLOCK; }
INLINE uint32_t block_count(void) { return thread_count() / BLOCK; }
/* The blocks that can wait for each other, if they all fit the device. A CPU runs one after the other. */
INLINE uint32_t concurrent_blocks(void) { return BLOCK > 1 ? block_count() : 1; }
INLINE uint32_t local_index(void) { return thread_index() % BLOCK; }

#endif
