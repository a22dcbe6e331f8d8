// cuBLAS's sixteen calls as one, and arrays in each kind of memory.
#pragma once

#include <cstring>
#include <string>

#include "../arrays.cuh"

// A vector is a matrix of one row.
struct Layout {
    int64_t rows, cols, elem_bytes, host_ld, device_ld;

    size_t span(int64_t ld) const { return ((cols - 1) * ld + rows) * elem_bytes; }
};

constexpr Layout words(int64_t n, int64_t host_inc, int64_t device_inc) {
    return {1, n, sizeof(Word), host_inc, device_inc};
}

// A sum of these names one of the calls. With none, it is cublasSetMatrix.
enum Form { SET = 0, GET = 1, ASYNC = 2, WIDE = 4, VECTOR = 8, FORMS = 16 };

static int call(int form, Layout l, void *host, void *device, cudaStream_t stream = nullptr) {
    bool get = form & GET;
    void *src = get ? device : host, *dst = get ? host : device;
    int64_t src_ld = get ? l.device_ld : l.host_ld, dst_ld = get ? l.host_ld : l.device_ld;
#define EITHER(name, ...)                                                                          \
    (form & WIDE ? (get ? cublasGet##name##_64 : cublasSet##name##_64)(__VA_ARGS__)                \
                 : (get ? cublasGet##name : cublasSet##name)(__VA_ARGS__))
    switch (form & (VECTOR | ASYNC)) {
    case VECTOR: return EITHER(Vector, l.cols, l.elem_bytes, src, src_ld, dst, dst_ld);
    case VECTOR | ASYNC: return EITHER(VectorAsync, l.cols, l.elem_bytes, src, src_ld, dst, dst_ld, stream);
    case ASYNC: return EITHER(MatrixAsync, l.rows, l.cols, l.elem_bytes, src, src_ld, dst, dst_ld, stream);
    default: return EITHER(Matrix, l.rows, l.cols, l.elem_bytes, src, src_ld, dst, dst_ld);
    }
#undef EITHER
}

static int call(int form, OnHost host, OnDevice device, cudaStream_t stream = nullptr) {
    return call(form | VECTOR, words(host.n, host.inc, device.inc), host.words, device.words, stream);
}

static std::string describe(int form, Layout l) {
    char text[128];
    snprintf(text, sizeof text, "%s%s%s%s %ld x %ld of %ld, host %ld, device %ld", form & GET ? "Get" : "Set",
             form & VECTOR ? "Vector" : "Matrix", form & ASYNC ? "Async" : "", form & WIDE ? "_64" : "", l.rows,
             l.cols, l.elem_bytes, l.host_ld, l.device_ld);
    return text;
}

static cudaStream_t new_stream(unsigned flags) {
    cudaStream_t stream;
    OK(cudaStreamCreateWithFlags(&stream, flags));
    return stream;
}

#define EACH_KIND(apply)                                                                              \
    apply(PAGEABLE) apply(PINNED) apply(REGISTERED) apply(HEAD_PINNED) apply(TAIL_PINNED) apply(MANAGED) \
    apply(DEVICE) apply(POOLED) apply(MAPPED) apply(DEVICE_TOO_SHORT)
#define ENUMERATOR(kind) kind,
#define TEXT(kind) #kind,
enum Kind { EACH_KIND(ENUMERATOR) };
static const char *const KINDS[] = {EACH_KIND(TEXT)};

// Arrays are written and read in copies of this size, which `wharf run` leaves to the vendor.
constexpr size_t PIECE_BYTES = MEGA / 2;

// Memory of just the size that was asked for, wherever the allocator allows that.
struct Array {
    Kind kind;
    size_t bytes;
    char *start = nullptr;

    Array(Kind kind, size_t wanted) : kind(kind), bytes(kind == DEVICE_TOO_SHORT ? wanted - 1 : wanted) {
        size_t page = sysconf(_SC_PAGESIZE), half = bytes / 2 / page * page;
        switch (kind) {
        case PINNED: OK(cudaMallocHost(&start, bytes)); break;
        case MANAGED: OK(cudaMallocManaged(&start, bytes)); break;
        case DEVICE:
        case DEVICE_TOO_SHORT: OK(cudaMalloc(&start, bytes)); break;
        case POOLED: OK(cudaMallocAsync(&start, bytes, nullptr)); break;
        case MAPPED: start = reinterpret_cast<char *>(map_pieces(bytes / (2 * MEGA) + 1).start); break;
        default: start = static_cast<char *>(aligned_alloc(page, (bytes / page + 1) * page));
        }
        if (kind == REGISTERED) OK(cudaHostRegister(start, bytes, 0));
        if (kind == HEAD_PINNED) OK(cudaHostRegister(start, half, 0));
        if (kind == TAIL_PINNED) OK(cudaHostRegister(start + half, bytes - half, 0));
    }

    void copy(void *dst, const void *src) const {
        OK(cudaDeviceSynchronize());
        for (size_t done = 0; done < bytes; done += PIECE_BYTES) {
            auto to = static_cast<char *>(dst) + done;
            auto from = static_cast<const char *>(src) + done;
            size_t piece = std::min(PIECE_BYTES, bytes - done);
            if (kind < MANAGED) memcpy(to, from, piece);
            else OK(cudaMemcpy(to, from, piece, cudaMemcpyDefault));
        }
        OK(cudaDeviceSynchronize());
    }

    void fill(Word seed) const {
        std::vector<Word> all(bytes / sizeof(Word) + 1);
        for (size_t i = 0; i < all.size(); i++) all[i] = pattern(i, seed);
        copy(start, all.data());
    }

    // Of every byte, gaps included.
    size_t hash() const {
        std::string all(bytes, 0);
        copy(all.data(), start);
        return std::hash<std::string>()(all);
    }
};

// Makes one call between arrays of known contents, and prints all that came of it.
static void observe(int form, Layout layout, const Array &host, const Array &device, cudaStream_t stream = nullptr) {
    host.fill(0x01010101);
    device.fill(0x80808080);
    int status = call(form, layout, host.start, device.start, stream);
    int last_error = cudaGetLastError();
    printf("%s, %s and %s: status %d, last error %d, bytes %zx and %zx\n", describe(form, layout).c_str(),
           KINDS[host.kind], KINDS[device.kind], status, last_error, host.hash(), device.hash());
}

// The same in each direction, blocking and async, between new arrays.
static void observe_both_ways(Layout layout, Kind host_kind, Kind device_kind, cudaStream_t stream = nullptr) {
    Array host(host_kind, layout.span(layout.host_ld)), device(device_kind, layout.span(layout.device_ld));
    for (int form = 0; form <= (GET | ASYNC); form++)
        observe(form | (layout.rows == 1 ? VECTOR : 0), layout, host, device, stream);
}
