/* Copies tensors that are made with DLPack's own header, as C or C++. With DLPACK_FIRST, that header
 * comes before Wharf's. */
#ifdef DLPACK_FIRST
#include <dlpack/dlpack.h>
#endif
#include <wharf.h>

#include <dlpack/dlpack.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void expect(wharf_status status, wharf_status expected, const char *words) {
    if (status == expected && strstr(wharf_last_error(), words)) return;
    fprintf(stderr, "the status is %d, not %d (%s): %s\n", (int)status, (int)expected, words, wharf_last_error());
    exit(1);
}

static void check(wharf_status status) { expect(status, WHARF_SUCCESS, ""); }

int main(void) {
    /* Elements have two lanes. The first is skipped, and the rest are a dense 2 x 3. */
    int16_t sent[14], back[12];
    const int16_t transposed[12] = {2, 3, 8, 9, 4, 5, 10, 11, 6, 7, 12, 13};
    int64_t shape[2] = {2, 3}, by_columns[2] = {1, 2};
    DLManagedTensor legacy;
    DLManagedTensorVersioned versioned;
    DLTensor plain;
    int32_t backend;

    for (int i = 0; i < 14; i++) sent[i] = (int16_t)i;
    memset(&legacy, 0, sizeof legacy);
    memset(&versioned, 0, sizeof versioned);
    legacy.dl_tensor.device.device_type = kDLCPU;
    legacy.dl_tensor.ndim = 2;
    legacy.dl_tensor.shape = shape;
    legacy.dl_tensor.dtype.code = kDLInt;
    legacy.dl_tensor.dtype.bits = 16;
    legacy.dl_tensor.dtype.lanes = 2;
    plain = versioned.dl_tensor = legacy.dl_tensor;
    legacy.dl_tensor.data = sent;
    legacy.dl_tensor.byte_offset = 2 * sizeof *sent;
    plain.data = back;
    plain.strides = by_columns;

    check(wharf_init());
    check(wharf_get_backend(&backend));
    check(wharf_pool_malloc(&versioned.dl_tensor.data, sizeof back, NULL));
    versioned.version.major = DLPACK_MAJOR_VERSION;
    if (backend == WHARF_BACKEND_CUDA) versioned.dl_tensor.device.device_type = kDLCUDA;
    if (backend == WHARF_BACKEND_HIP) versioned.dl_tensor.device.device_type = kDLROCM;

#define UP() wharf_copy_dlpack_async(&legacy, WHARF_DLPACK_TENSOR, &versioned, WHARF_DLPACK_VERSIONED, NULL)
#define DOWN() wharf_copy_dlpack(&versioned, WHARF_DLPACK_VERSIONED, &plain, WHARF_DLPACK_TENSOR, NULL)
    check(UP());
    versioned.flags = DLPACK_FLAG_BITMASK_READ_ONLY;
    expect(UP(), WHARF_INVALID_VALUE, "read-only");
    check(DOWN());

    expect(wharf_copy_dlpack(&plain, 0, &plain, WHARF_DLPACK_TENSOR, NULL), WHARF_INVALID_VALUE, "src_kind is 0");
    plain.device.device_type = backend == WHARF_BACKEND_HIP ? kDLCUDA : kDLROCM;
    expect(DOWN(), WHARF_INVALID_POINTER, "that vendor's back end");
    plain.dtype.code = kDLFloat;
    expect(DOWN(), WHARF_INVALID_VALUE, "converts no types");
    expect(wharf_cast_dlpack(&versioned, WHARF_DLPACK_VERSIONED, &plain, WHARF_DLPACK_TENSOR, NULL, NULL, NULL),
           WHARF_NOT_SUPPORTED, "one lane");
    plain.ndim = 1;
    expect(DOWN(), WHARF_INVALID_SIZE, "one shape");

    check(wharf_pool_free(versioned.dl_tensor.data, NULL));
    check(wharf_finalize());
    return memcmp(back, transposed, sizeof back) != 0;
}
