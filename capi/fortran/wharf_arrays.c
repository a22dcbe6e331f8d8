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

/* The source of a fill is a scalar, and that of a cast has a type of its own. */
enum operation { COPY, FILL, CAST };

static wharf_status describe(const char *call, enum operation operation, const CFI_cdesc_t *src,
                             const CFI_cdesc_t *dst, struct wharf_transfer *result) {
    const bool is_fill = operation == FILL;
    wharf_status status = check_side(call, "src", src);
    if (!status) status = check_side(call, "dst", dst);
    if (status) return status;
    if (src->rank != (is_fill ? 0 : dst->rank))
        return refuse(WHARF_INVALID_SIZE, call, "src has rank %d and dst %d: %s", (int)src->rank,
                      (int)dst->rank, is_fill ? "src must be a scalar" : "their shapes must agree");
    if (operation != CAST && src->elem_len != dst->elem_len)
        return refuse(WHARF_INVALID_SIZE, call,
                      "src has elements of %zu bytes and dst of %zu: only a cast converts",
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
    return describe(__func__, COPY, src, dst, transfer);
}

/* Defines `name` to call `strided`, whose arguments for the source come last here. A queue that the
 * caller leaves out arrives as a null pointer. */
#define ARRAY_CALL(name, strided, operation, ...)                                                   \
    wharf_status name(const CFI_cdesc_t *src, const CFI_cdesc_t *dst, const wharf_queue_t *queue) { \
        struct wharf_transfer t = {0};                                                              \
        wharf_status status = describe(__func__, operation, src, dst, &t);                          \
        if (status) return status;                                                                  \
        return strided(t.rank, t.shape, t.elem_bytes, __VA_ARGS__, t.dst, t.dst_strides,            \
                       queue ? *queue : NULL);                                                      \
    }

ARRAY_CALL(wharf_set_array, wharf_set_strided, COPY, t.src, t.src_strides)
ARRAY_CALL(wharf_get_array, wharf_get_strided, COPY, t.src, t.src_strides)
ARRAY_CALL(wharf_copy_array, wharf_copy_strided, COPY, t.src, t.src_strides)
ARRAY_CALL(wharf_fill_array, wharf_fill_strided, FILL, t.src)
ARRAY_CALL(wharf_set_array_async, wharf_set_strided_async, COPY, t.src, t.src_strides)
ARRAY_CALL(wharf_get_array_async, wharf_get_strided_async, COPY, t.src, t.src_strides)
ARRAY_CALL(wharf_copy_array_async, wharf_copy_strided_async, COPY, t.src, t.src_strides)
ARRAY_CALL(wharf_fill_array_async, wharf_fill_strided_async, FILL, t.src)
ARRAY_CALL(wharf_set_array_buffered, wharf_set_strided_buffered, COPY, t.src, t.src_strides)

/* The size of each of Wharf's types, and the Fortran type that stands for it, if any does. */
static const struct {
    int32_t dtype;
    size_t bytes;
    CFI_type_t fortran;
} TYPES[] = {
    {WHARF_DTYPE_BOOL, 1, CFI_type_Bool},
    {WHARF_DTYPE_I8, 1, CFI_type_int8_t},
    {WHARF_DTYPE_I16, 2, CFI_type_int16_t},
    {WHARF_DTYPE_I32, 4, CFI_type_int32_t},
    {WHARF_DTYPE_I64, 8, CFI_type_int64_t},
    {WHARF_DTYPE_U8, 1, CFI_type_other},
    {WHARF_DTYPE_U16, 2, CFI_type_other},
    {WHARF_DTYPE_U32, 4, CFI_type_other},
    {WHARF_DTYPE_U64, 8, CFI_type_other},
    {WHARF_DTYPE_F16, 2, CFI_type_other},
    {WHARF_DTYPE_BF16, 2, CFI_type_other},
    {WHARF_DTYPE_F32, 4, CFI_type_float},
    {WHARF_DTYPE_F64, 8, CFI_type_double},
    {WHARF_DTYPE_COMPLEX_F32, 8, CFI_type_float_Complex},
    {WHARF_DTYPE_COMPLEX_F64, 16, CFI_type_double_Complex},
};

/* Finds the type of one side: the one that the caller named, or else the array's own. */
static wharf_status find_type(const char *call, const char *name, const CFI_cdesc_t *array,
                              const int32_t *named, int32_t *dtype) {
    for (size_t i = 0; i < sizeof TYPES / sizeof *TYPES; i++) {
        const bool is_own = array->type == TYPES[i].fortran && array->type != CFI_type_other;
        if (named ? *named % WHARF_LITTLE_ENDIAN != TYPES[i].dtype : !is_own) continue;
        if (array->elem_len != TYPES[i].bytes)
            return refuse(WHARF_INVALID_SIZE, call, "%s has elements of %zu bytes, and %s_type of %zu",
                          name, array->elem_len, name, TYPES[i].bytes);
        *dtype = named ? *named : TYPES[i].dtype;
        return WHARF_SUCCESS;
    }
    if (named)
        return refuse(WHARF_INVALID_VALUE, call, "%s_type is %d: it must be one of WHARF_DTYPE_*", name,
                      (int)*named);
    return refuse(WHARF_NOT_SUPPORTED, call,
                  "%s has a type that no cast knows: name one of its size in %s_type", name, name);
}

/* Reads the argument `scale` or `offset`: absent, a scalar, or a vector with `count` entries. */
static wharf_status read_factors(const char *call, const char *name, const CFI_cdesc_t *array,
                                 double absent, long long count, double *factors) {
    if (array && array->rank > 1)
        return refuse(WHARF_INVALID_SIZE, call, "%s has rank %d: it must be a scalar or a vector", name,
                      (int)array->rank);
    const bool is_vector = array && array->rank == 1;
    if (is_vector && extent(array, 0) != count)
        return refuse(WHARF_INVALID_SIZE, call,
                      "%s has %lld elements, where %lld are needed: a vector has one for each index of dim",
                      name, extent(array, 0), count);
    for (long long i = 0; i < count; i++) {
        const CFI_index_t at = is_vector ? i * array->dim[0].sm : 0;
        factors[i] = array ? *(const double *)((const char *)array->base_addr + at) : absent;
    }
    return WHARF_SUCCESS;
}

struct cast {
    struct wharf_transfer transfer;
    int32_t src_type, dst_type;
    struct wharf_scale scale;
};

enum { MAX_SCALES = sizeof((struct wharf_scale *)0)->scale / sizeof(double) };

/* The parameters that all three casts have. One that the caller leaves out is a null pointer. */
#define CAST_PARAMETERS                                                                           \
    const CFI_cdesc_t *src, const CFI_cdesc_t *dst, const wharf_queue_t *queue,                   \
        const CFI_cdesc_t *scale, const CFI_cdesc_t *offset, const int32_t *dim,                  \
        const int32_t *src_type, const int32_t *dst_type

static wharf_status describe_scale(const char *call, const CFI_cdesc_t *scale, const CFI_cdesc_t *offset,
                                   const int32_t *dim, struct cast *cast) {
    if (dim && (*dim < 1 || *dim > cast->transfer.rank))
        return refuse(WHARF_INVALID_VALUE, call, "dim is %d, and the rank is %d: dimensions count from 1",
                      (int)*dim, (int)cast->transfer.rank);
    const long long count = dim ? cast->transfer.shape[*dim - 1] : 1;
    if (count > MAX_SCALES)
        return refuse(WHARF_INVALID_SIZE, call, "dimension %d has %lld elements: at most %d can have scales",
                      (int)*dim, count, MAX_SCALES);
    /* An empty dimension makes the cast empty, and any valid scale will do. */
    cast->scale.count = count > 0 ? (int32_t)count : 1;
    cast->scale.axis = dim ? *dim - 1 : 0;
    wharf_status status = read_factors(call, "scale", scale, 1, count, cast->scale.scale);
    return status ? status : read_factors(call, "offset", offset, 0, count, cast->scale.offset);
}

/* Describes the cast that a function's parameters ask for, and calls `strided` on it. The arguments
 * that follow the scale come last here. */
#define CAST_WITH(strided, ...)                                                                   \
    struct cast c = {0};                                                                          \
    const struct wharf_transfer *t = &c.transfer;                                                 \
    wharf_status status = describe(__func__, CAST, src, dst, &c.transfer);                        \
    if (!status) status = find_type(__func__, "src", src, src_type, &c.src_type);                 \
    if (!status) status = find_type(__func__, "dst", dst, dst_type, &c.dst_type);                 \
    if (!status) status = describe_scale(__func__, scale, offset, dim, &c);                       \
    if (!status)                                                                                  \
    status = strided(t->rank, t->shape, c.src_type, t->src, t->src_strides, c.dst_type, t->dst,   \
                     t->dst_strides, scale || offset ? &c.scale : NULL, __VA_ARGS__)

wharf_status wharf_cast_array(CAST_PARAMETERS, bool *overflowed) {
    int32_t found = 0;
    CAST_WITH(wharf_cast_strided, overflowed ? &found : NULL, queue ? *queue : NULL);
    if (!status && overflowed) *overflowed = found;
    return status;
}

wharf_status wharf_cast_array_async(CAST_PARAMETERS) {
    CAST_WITH(wharf_cast_strided_async, queue ? *queue : NULL);
    return status;
}

wharf_status wharf_cast_array_buffered(CAST_PARAMETERS) {
    CAST_WITH(wharf_cast_strided_buffered, queue ? *queue : NULL);
    return status;
}
