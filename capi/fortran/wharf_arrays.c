/* Turns Fortran's array descriptors into Wharf's strided transfers, for the module in wharf.f90.
 *
 * Each Fortran compiler lays its descriptors out in its own way, so this file is compiled with that
 * compiler's ISO_Fortran_binding.h. It checks only that two arrays go together, and leaves every
 * other rule to the library.
 */

#include <ISO_Fortran_binding.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <wharf.h>

enum { MAX_RANK = sizeof((struct wharf_transfer *)0)->shape / sizeof(int64_t) };

static wharf_status refuse(wharf_status status, const char *call, const char *format, ...) {
    char message[256];
    int used = snprintf(message, sizeof message, "%s: ", call);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + used, sizeof message - (size_t)used, format, arguments);
    va_end(arguments);
    return wharf_set_last_error(status, message);
}

static wharf_status check_side(const char *call, const char *name, const CFI_cdesc_t *array) {
    if (array->version != CFI_VERSION)
        return refuse(WHARF_NOT_SUPPORTED, call,
                      "%s has a descriptor of version %d, not %d: compile wharf_arrays.c with the "
                      "Fortran compiler's own ISO_Fortran_binding.h",
                      name, (int)array->version, (int)CFI_VERSION);
    if (array->rank > MAX_RANK)
        return refuse(WHARF_INVALID_SIZE, call, "%s has rank %d: the highest is %d", name,
                      (int)array->rank, MAX_RANK);
    return WHARF_SUCCESS;
}

/* gfortran gives an empty section, such as a(9:n) where n is 1, a negative extent. */
static long long extent(const CFI_cdesc_t *array, int axis) {
    return array->dim[axis].extent < 0 ? 0 : array->dim[axis].extent;
}

/* The standard marks an assumed size in this way, which an empty section of gfortran's can mimic. */
static bool looks_assumed(const CFI_cdesc_t *array, int axis) {
    return axis == array->rank - 1 && array->dim[axis].extent == -1;
}

static bool is_surely_empty(const CFI_cdesc_t *array) {
    for (int axis = 0; axis < array->rank; axis++)
        if (extent(array, axis) == 0 && !looks_assumed(array, axis)) return true;
    return false;
}

/* Describes a transfer. The source of a fill is a scalar. */
static wharf_status describe(const char *call, bool is_fill, const CFI_cdesc_t *src,
                             const CFI_cdesc_t *dst, struct wharf_transfer *result) {
    wharf_status status = check_side(call, "src", src);
    if (!status) status = check_side(call, "dst", dst);
    if (status) return status;
    if (src->rank != (is_fill ? 0 : dst->rank))
        return refuse(WHARF_INVALID_SIZE, call, "src has rank %d and dst %d: %s", (int)src->rank,
                      (int)dst->rank, is_fill ? "src must be a scalar" : "their shapes must agree");
    if (src->elem_len != dst->elem_len)
        return refuse(WHARF_INVALID_SIZE, call,
                      "src has elements of %zu bytes and dst of %zu: Wharf converts no types",
                      src->elem_len, dst->elem_len);

    struct wharf_transfer transfer = {.rank = dst->rank,
                                      .elem_bytes = (int64_t)dst->elem_len,
                                      .src = src->base_addr,
                                      .dst = dst->base_addr};
    for (int axis = 0; axis < dst->rank; axis++) {
        bool in_src = looks_assumed(src, axis);
        if ((in_src || looks_assumed(dst, axis)) && !is_surely_empty(src) && !is_surely_empty(dst))
            return refuse(WHARF_INVALID_SIZE, call,
                          "%s has an assumed size: pass a section that gives its last bound",
                          in_src ? "src" : "dst");
        if (!is_fill && extent(src, axis) != extent(dst, axis))
            return refuse(WHARF_INVALID_SIZE, call,
                          "in dimension %d, src has %lld elements and dst %lld: their shapes must agree",
                          axis + 1, extent(src, axis), extent(dst, axis));
        transfer.shape[axis] = extent(dst, axis);
        transfer.src_strides[axis] = is_fill ? 0 : src->dim[axis].sm;
        transfer.dst_strides[axis] = dst->dim[axis].sm;
    }
    *result = transfer;
    return WHARF_SUCCESS;
}

wharf_status wharf_describe_arrays(const CFI_cdesc_t *src, const CFI_cdesc_t *dst,
                                   struct wharf_transfer *transfer) {
    return describe(__func__, false, src, dst, transfer);
}

/* Defines `name` to call `strided`, whose arguments for the source come last here. A queue that the
 * caller leaves out arrives as a null pointer. */
#define ARRAY_CALL(name, strided, is_fill, ...)                                                     \
    wharf_status name(const CFI_cdesc_t *src, const CFI_cdesc_t *dst, const wharf_queue_t *queue) { \
        struct wharf_transfer t = {0};                                                              \
        wharf_status status = describe(__func__, is_fill, src, dst, &t);                            \
        if (status) return status;                                                                  \
        return strided(t.rank, t.shape, t.elem_bytes, __VA_ARGS__, t.dst, t.dst_strides,            \
                       queue ? *queue : NULL);                                                      \
    }

ARRAY_CALL(wharf_set_array, wharf_set_strided, false, t.src, t.src_strides)
ARRAY_CALL(wharf_get_array, wharf_get_strided, false, t.src, t.src_strides)
ARRAY_CALL(wharf_copy_array, wharf_copy_strided, false, t.src, t.src_strides)
ARRAY_CALL(wharf_fill_array, wharf_fill_strided, true, t.src)
ARRAY_CALL(wharf_set_array_async, wharf_set_strided_async, false, t.src, t.src_strides)
ARRAY_CALL(wharf_get_array_async, wharf_get_strided_async, false, t.src, t.src_strides)
ARRAY_CALL(wharf_copy_array_async, wharf_copy_strided_async, false, t.src, t.src_strides)
ARRAY_CALL(wharf_fill_array_async, wharf_fill_strided_async, true, t.src)
ARRAY_CALL(wharf_set_array_buffered, wharf_set_strided_buffered, false, t.src, t.src_strides)
