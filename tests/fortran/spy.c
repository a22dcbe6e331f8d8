/* Notes the addresses that reach the library's strided calls, by way of the linker's --wrap. */

#include <wharf.h>

const void *seen_src, *seen_dst;

#define SPY(name)                                                                                     \
    __typeof__(name) __real_##name;                                                                   \
    wharf_status __wrap_##name(int32_t rank, const int64_t *shape, int64_t elem_bytes, const void *src, \
                               const int64_t *src_strides, void *dst, const int64_t *dst_strides,     \
                               wharf_queue_t queue) {                                                 \
        seen_src = src;                                                                               \
        seen_dst = dst;                                                                               \
        return __real_##name(rank, shape, elem_bytes, src, src_strides, dst, dst_strides, queue);     \
    }

SPY(wharf_set_strided)
SPY(wharf_get_strided)
SPY(wharf_copy_strided)
SPY(wharf_set_strided_async)
SPY(wharf_get_strided_async)
SPY(wharf_copy_strided_async)
SPY(wharf_set_strided_buffered)
