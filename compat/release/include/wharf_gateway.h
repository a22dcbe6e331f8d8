/* Wharf's gateway decides between CPU and GPU, then reduces or multiplies sparse matrices there.
 *
 * libwharf has these calls unless it was built without the feature `gateway`. The rules at the head of
 * wharf.h hold for them too. */

#ifndef WHARF_GATEWAY_H
#define WHARF_GATEWAY_H

/* Generated from capi/src/gateway by capi/header.sh: make changes there. */

#include "wharf.h"

// The mode that uses one device for each whole chunk of work, if that should beat the CPU.
#define WHARF_GATEWAY_MODE_AUTO 0

// The mode that uses no device.
#define WHARF_GATEWAY_MODE_NEVER 1

// The mode that uses all devices, for any work that they can do.
#define WHARF_GATEWAY_MODE_ALWAYS 2

// A type of values: `bool`, whose byte is 0 or 1.
#define WHARF_TYPE_BOOL 0

// `int8_t`.
#define WHARF_TYPE_INT8 1

// `int16_t`.
#define WHARF_TYPE_INT16 2

// `int32_t`.
#define WHARF_TYPE_INT32 3

// `int64_t`.
#define WHARF_TYPE_INT64 4

// `uint8_t`.
#define WHARF_TYPE_UINT8 5

// `uint16_t`.
#define WHARF_TYPE_UINT16 6

// `uint32_t`.
#define WHARF_TYPE_UINT32 7

// `uint64_t`.
#define WHARF_TYPE_UINT64 8

// `float`.
#define WHARF_TYPE_FLOAT 9

// `double`.
#define WHARF_TYPE_DOUBLE 10

// Any other type that needs at most 16 bytes of alignment. It takes the caller's operators.
#define WHARF_TYPE_USER 11

// A format, CSC: there is an offset for each column, and the indices are of rows.
#define WHARF_BY_COLUMN 0

// A format, CSR: there is an offset for each row, and the indices are of columns.
#define WHARF_BY_ROW 1

// There is a value for each entry.
#define WHARF_VALUES_EACH 0

// There is one value for all entries.
#define WHARF_VALUES_SHARED 1

// There are no values. With a built-in type, each entry reads as 1.
#define WHARF_VALUES_NONE 2

// A monoid: the sum. Integers wrap. On `bool`, plus and max are or, and times and min are and.
#define WHARF_MONOID_PLUS 0

// The product.
#define WHARF_MONOID_TIMES 1

// The minimum, which is NaN only if all values are.
#define WHARF_MONOID_MIN 2

// The maximum, which is NaN only if all values are.
#define WHARF_MONOID_MAX 3

// Any one of the values, which here is always the first.
#define WHARF_MONOID_ANY 4

// 1 if all values are nonzero, and otherwise 0.
#define WHARF_MONOID_AND 5

// 1 if any value is nonzero, and otherwise 0.
#define WHARF_MONOID_OR 6

// 1 if an odd number of values are nonzero, and otherwise 0.
#define WHARF_MONOID_XOR 7

// A multiply, of x from A and y from B: x * y.
#define WHARF_MULTIPLY_TIMES 0

// x + y.
#define WHARF_MULTIPLY_PLUS 1

// x - y, which on `bool` is xor.
#define WHARF_MULTIPLY_MINUS 2

// The lesser.
#define WHARF_MULTIPLY_MIN 3

// The greater.
#define WHARF_MULTIPLY_MAX 4

// x.
#define WHARF_MULTIPLY_FIRST 5

// y.
#define WHARF_MULTIPLY_SECOND 6

// 1.
#define WHARF_MULTIPLY_PAIR 7

// x && y.
#define WHARF_MULTIPLY_AND 8

// x || y.
#define WHARF_MULTIPLY_OR 9

// A flag for a product: only the mask's nonzero entries allow an entry of C. Without it, all do.
#define WHARF_DOT_VALUED 1

// A flag for a product: the multiply takes B's value first.
#define WHARF_DOT_FLIPPED 2

// The opaque type behind a sparse matrix's handle.
struct wharf_sparse;

// How many devices an amount of work may use.
struct wharf_gateway_policy {
    // One of `WHARF_GATEWAY_MODE_*`. It starts as `WHARF_GATEWAY_MODE_AUTO`.
    int32_t mode;
    // The most devices to use in any mode, from 0. It starts as `INT32_MAX`.
    int32_t cap;
    // The amount of work for each device, finite and above 0. It starts as 2,000,000.
    double chunk;
};

// The description of a sparse matrix. Its arrays are aligned, and in host memory.
struct wharf_sparse_parts {
    // `WHARF_BY_COLUMN` or `WHARF_BY_ROW`.
    int32_t format;
    // The size of an offset or an index: 4 or 8.
    int32_t index_bytes;
    // One of `WHARF_TYPE_*`.
    int32_t value_type;
    // One of `WHARF_VALUES_*`.
    int32_t storage;
    // The size of a value, which is read only for `WHARF_TYPE_USER`.
    int64_t elem_bytes;
    // The number of rows.
    int64_t rows;
    // The number of columns.
    int64_t cols;
    // The number of entries.
    int64_t entries;
    // The start of each column (or row), followed by `entries`. They start at 0 and never
    // decrease.
    const void *offsets;
    // Each entry's row (or column), from 0. They strictly increase within a column (or row).
    const void *indices;
    // As many values as `storage` says. An empty array may be null.
    const void *values;
};

// A sparse matrix whose structure has been validated.
typedef struct wharf_sparse *wharf_sparse_t;

// The caller's operator, which writes `*z = f(*x, *y)`. It is called from several of Wharf's
// threads at once, and must not call Wharf. `z` is neither `x` nor `y`.
typedef void (*wharf_operator)(void *z, const void *x, const void *y, void *user_data);

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The current policy.
wharf_status wharf_gateway_get_policy(struct wharf_gateway_policy *policy);

// Replaces the policy for all threads, until the last finalize.
wharf_status wharf_gateway_set_policy(const struct wharf_gateway_policy *policy);

// How many of Wharf's devices the policy gives this much work: none if it is NaN or not above 0.
wharf_status wharf_gateway_device_count(double work, int32_t *count);

// Opens the devices that the policy allows, and loads the kernels. `WHARF_GATEWAY_MODE_AUTO`
// counts that cost against the first job, so without this call, all jobs of well under a second
// stay on the CPU.
wharf_status wharf_gateway_warm_up(void);

// Makes a matrix that borrows the caller's arrays. Unsorted, repeated or out-of-range indices, and
// decreasing offsets, give `WHARF_INVALID_VALUE` with the first bad position.
//
// # Safety
//
// The arrays have the lengths that `parts` implies, and stay valid and unchanged until the release.
wharf_status wharf_sparse_create(const struct wharf_sparse_parts *parts, wharf_sparse_t *matrix);

// Describes a matrix. The arrays of a product belong to Wharf, and last until its release.
wharf_status wharf_sparse_get_parts(wharf_sparse_t matrix, struct wharf_sparse_parts *parts);

// Copies a matrix to each device that the policy allows, where it stays between calls. Its host
// arrays are still needed. If a device is out of memory, nothing changes.
wharf_status wharf_sparse_keep(wharf_sparse_t matrix);

// Frees a matrix's copies on the devices.
wharf_status wharf_sparse_evict(wharf_sparse_t matrix);

// Releases a matrix, and what Wharf has allocated for it.
wharf_status wharf_sparse_release(wharf_sparse_t matrix);

// Whether any job on values of one of `WHARF_TYPE_*` could go to a GPU: 1 or 0.
wharf_status wharf_gateway_takes_type(int32_t value_type, int32_t *takes);

// The number of devices that `wharf_gateway_reduce` would use, where 0 is the CPU.
wharf_status wharf_gateway_reduce_place(wharf_sparse_t matrix, int32_t monoid, int32_t *devices);

// Reduces a matrix of a built-in type with one of `WHARF_MONOID_*`. An empty matrix gives the
// identity. Unless it is null, `devices` gets the number of devices that did the work, where 0
// means the CPU. The CPU takes over if a device runs out of memory.
//
// # Safety
//
// `result` has room for one value, in host memory.
wharf_status wharf_gateway_reduce(wharf_sparse_t matrix,
                                  int32_t monoid,
                                  void *result,
                                  int32_t *devices);

// Reduces a matrix of any type on the CPU. `add` must be associative and commutative.
//
// # Safety
//
// `add` takes values of the matrix's type, `identity` is such a value, and `result` has room for
// one.
wharf_status wharf_gateway_reduce_with(wharf_sparse_t matrix,
                                       const void *identity,
                                       wharf_operator add,
                                       void *user_data,
                                       void *result);

// The number of devices that `wharf_gateway_masked_dot` would use, where 0 is the CPU.
wharf_status wharf_gateway_masked_dot_place(wharf_sparse_t mask,
                                            wharf_sparse_t a,
                                            wharf_sparse_t b,
                                            int32_t monoid,
                                            int32_t multiply,
                                            uint32_t flags,
                                            int32_t *devices);

// Makes the new matrix C = A' * B, in the mask's format, with an entry (i, j) only where the mask
// allows one and column i of A shares an index with column j of B.
//
// All three matrices have the same index size, and A and B have the same built-in type. An A or B
// that is compressed by row is converted first. `flags` combines `WHARF_DOT_*`, and `devices` is
// as for `wharf_gateway_reduce`.
wharf_status wharf_gateway_masked_dot(wharf_sparse_t mask,
                                      wharf_sparse_t a,
                                      wharf_sparse_t b,
                                      int32_t monoid,
                                      int32_t multiply,
                                      uint32_t flags,
                                      wharf_sparse_t *c,
                                      int32_t *devices);

// As `wharf_gateway_masked_dot`, but for any type and on the CPU. `add` must be associative and
// commutative.
//
// # Safety
//
// Both operators take the values of A and B.
wharf_status wharf_gateway_masked_dot_with(wharf_sparse_t mask,
                                           wharf_sparse_t a,
                                           wharf_sparse_t b,
                                           wharf_operator add,
                                           wharf_operator multiply,
                                           void *user_data,
                                           uint32_t flags,
                                           wharf_sparse_t *c);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* WHARF_GATEWAY_H */
