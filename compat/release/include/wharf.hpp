// Wharf for C++17: owners for the objects of wharf.h, and one copy for any strided array.
//
// Declare a wharf::runtime first, so that it outlives the other objects. A call that fails throws
// wharf::error. To do without exceptions, pass a std::error_code after all the call's arguments.
//
// Arrays are recognised by their members, so this header needs neither Eigen, Kokkos nor <mdspan>.
// Nothing in wharf::detail is part of the interface.

#ifndef WHARF_HPP
#define WHARF_HPP

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <iterator>
#include <limits>
#include <memory>
#include <stdexcept>
#include <string>
#include <system_error>
#include <type_traits>
#include <utility>
#include <vector>

#include "wharf.h"

namespace wharf {

class event;
class on_error;
class queue_ref;
template <class T> class view;

namespace detail {

inline bool check(on_error errors, wharf_status status);
inline wharf_queue_t handle_of(queue_ref queue) noexcept;

} // namespace detail

// ---- Errors ----

// A call's failure. `what` names the call, the argument and the rule.
class error : public std::runtime_error {
public:
    error(wharf_status status, const char *message) : std::runtime_error(message), status_(status) {}
    wharf_status status() const noexcept { return status_; }

private:
    wharf_status status_;
};

// The category of the error codes whose value is a wharf_status.
inline const std::error_category &category() noexcept {
    static const struct : std::error_category {
        const char *name() const noexcept override { return "wharf"; }
        std::string message(int status) const override { return wharf_status_string(status); }
    } instance{};
    return instance;
}

// The last parameter of each call that can fail. Given a std::error_code, the call sets or clears
// that, and wharf_last_error has the cause. Otherwise a failure throws, or aborts with its message
// if the program is built without exceptions.
class on_error {
public:
    on_error() = default;
    on_error(std::error_code &code) noexcept : code_(&code) {}

private:
    friend bool detail::check(on_error, wharf_status);

    std::error_code *code_ = nullptr;
};

namespace detail {

// Reports the status of a call from wharf.h as `errors` asks, and returns whether the call succeeded.
inline bool check(on_error errors, wharf_status status) {
    if (errors.code_) {
        *errors.code_ = status == WHARF_SUCCESS ? std::error_code() : std::error_code(status, category());
    } else if (status != WHARF_SUCCESS) {
#ifdef __cpp_exceptions
        throw error(status, wharf_last_error());
#else
        std::fprintf(stderr, "%s\n", wharf_last_error());
        std::abort();
#endif
    }
    return status == WHARF_SUCCESS;
}

// Owns something that `Release` ends. A destructor has no way to report that call's status.
template <auto Release> struct releaser {
    template <class T> void operator()(T *owned) const noexcept { Release(owned); }
};
template <class T, auto Release> using owner = std::unique_ptr<T, releaser<Release>>;

// Returns what `call` writes to its argument, or zero if it fails.
template <class T, class Call> T result_of(on_error errors, Call call) {
    T result{};
    check(errors, call(&result));
    return result;
}

} // namespace detail

// ---- Owners. Each can be moved and not copied, and is empty if its constructor failed. ----

// One count of wharf_init.
class runtime {
public:
    explicit runtime(on_error errors = {}) : counted_(detail::check(errors, wharf_init())) {}

    // Takes pairs of a WHARF_SETTING_* and its value.
    explicit runtime(std::initializer_list<std::array<int64_t, 2>> settings, on_error errors = {}) {
        std::vector<int64_t> list;
        for (const auto &setting : settings) list.insert(list.end(), setting.begin(), setting.end());
        list.push_back(0);
        counted_ = detail::check(errors, wharf_init_with(list.data(), nullptr, nullptr));
    }

    runtime(runtime &&other) noexcept : counted_(std::exchange(other.counted_, false)) {}

    runtime &operator=(runtime &&other) noexcept {
        runtime taken(std::move(other));
        std::swap(counted_, taken.counted_);
        return *this;
    }

    ~runtime() {
        if (counted_) wharf_finalize();
    }

private:
    bool counted_ = false;
};

// A queue. Its destructor waits for its transfers; call `sync` first to learn of their errors.
class queue {
public:
    // Makes a queue with a stream of its own. `flags` combines WHARF_QUEUE_NON_BLOCKING and the like.
    explicit queue(int32_t device, uint64_t flags = 0, on_error errors = {})
        : queue(detail::result_of<wharf_queue_t>(errors, [&](auto made) {
              const int64_t properties[] = {WHARF_QUEUE_FLAGS, static_cast<int64_t>(flags), 0};
              return wharf_queue_create(device, properties, made);
          }), adopted{}) {}

    // Makes a queue on the application's cudaStream_t or hipStream_t, which it never destroys.
    static queue on_stream(int32_t device, void *stream, on_error errors = {}) {
        auto create = [&](auto made) { return wharf_queue_create_from(device, stream, nullptr, nullptr, made); };
        return queue(detail::result_of<wharf_queue_t>(errors, create), adopted{});
    }

    // The handle for wharf.h. That of an empty queue is null, which means the default queue.
    wharf_queue_t get() const noexcept { return handle_.get(); }

    // The cudaStream_t or hipStream_t, for the application's kernels.
    void *stream(on_error errors = {}) const {
        return detail::result_of<void *>(errors, [&](auto stream) { return wharf_queue_get_stream(get(), stream); });
    }

    // Waits for all the queue's work.
    void sync(on_error errors = {}) const { detail::check(errors, wharf_queue_sync(get())); }

    // Whether all the queue's work is done.
    bool poll(on_error errors = {}) const {
        return detail::result_of<int32_t>(errors, [&](auto done) { return wharf_queue_poll(get(), done); }) != 0;
    }

    // Makes the queue's later work wait for the event's latest record. The host does not block, except as
    // the contract says of HIP.
    void wait_event(const event &event, on_error errors = {}) const;

private:
    struct adopted {};
    queue(wharf_queue_t handle, adopted) noexcept : handle_(handle) {}

    detail::owner<wharf_queue, wharf_queue_release> handle_;
};

// A parameter that takes a queue, a wharf_queue_t, or nullptr for the current device's default queue.
class queue_ref {
public:
    queue_ref(wharf_queue_t handle = nullptr) noexcept : handle_(handle) {}
    queue_ref(const queue &queue) noexcept : handle_(queue.get()) {}

private:
    friend wharf_queue_t detail::handle_of(queue_ref) noexcept;

    wharf_queue_t handle_;
};

inline wharf_queue_t detail::handle_of(queue_ref queue) noexcept { return queue.handle_; }

// An event, which is complete until it is recorded.
class event {
public:
    // `flags` is 0 or WHARF_EVENT_TIMED.
    explicit event(int32_t device, uint64_t flags = 0, on_error errors = {})
        : handle_(detail::result_of<wharf_event_t>(errors, [&](auto made) {
              return wharf_event_create(device, flags, made);
          })) {}

    // The handle for wharf.h.
    wharf_event_t get() const noexcept { return handle_.get(); }

    // Marks the point after all the queue's work so far.
    void record(queue_ref queue = {}, on_error errors = {}) {
        detail::check(errors, wharf_event_record(get(), detail::handle_of(queue)));
    }

    // Waits for the work before the latest record.
    void sync(on_error errors = {}) const { detail::check(errors, wharf_event_sync(get())); }

    // Whether the work before the latest record is done.
    bool poll(on_error errors = {}) const {
        return detail::result_of<int32_t>(errors, [&](auto done) { return wharf_event_poll(get(), done); }) != 0;
    }

    // The device's microseconds since `start`, after waiting for both events, which must be timed.
    double micros_since(const event &start, on_error errors = {}) const {
        auto elapsed = [&](auto micros) { return wharf_event_elapsed(start.get(), get(), micros); };
        return detail::result_of<double>(errors, elapsed);
    }

private:
    detail::owner<wharf_event, wharf_event_release> handle_;
};

inline void queue::wait_event(const event &event, on_error errors) const {
    detail::check(errors, wharf_queue_wait_event(get(), event.get()));
}

namespace detail {

template <class T, auto Allocate, auto Free> class buffer {
    static_assert(std::is_trivially_copyable_v<T>, "a buffer's elements must be trivially copyable");

public:
    buffer() = default;

    // Allocates `size` elements, which are not initialised.
    explicit buffer(size_t size, on_error errors = {})
        : data_(static_cast<T *>(result_of<void *>(errors, [&](auto start) {
              if (size <= std::numeric_limits<size_t>::max() / sizeof(T)) return Allocate(start, size * sizeof(T));
              return wharf_set_last_error(WHARF_MEMORY_ERROR, "wharf::buffer: its bytes do not fit size_t");
          }))),
          size_(size) {}

    T *data() noexcept { return data_.get(); }
    const T *data() const noexcept { return data_.get(); }
    size_t size() const noexcept { return data_ ? size_ : 0; }

private:
    owner<T, Free> data_;
    size_t size_ = 0;
};

template <class T, auto Allocate, auto Free> class host_buffer : public buffer<T, Allocate, Free> {
public:
    using buffer<T, Allocate, Free>::buffer;

    T &operator[](size_t index) noexcept { return begin()[index]; }
    const T &operator[](size_t index) const noexcept { return begin()[index]; }
    T *begin() noexcept { return this->data(); }
    const T *begin() const noexcept { return this->data(); }
    T *end() noexcept { return begin() + this->size(); }
    const T *end() const noexcept { return begin() + this->size(); }
};

} // namespace detail

// Typed memory on the current device, with `data` and `size`. Freeing it waits for Wharf's transfers.
template <class T> using device_buffer = detail::buffer<T, wharf_malloc, wharf_free>;
// The same in pinned and in managed memory, which the host can also index and iterate over.
template <class T> using pinned_buffer = detail::host_buffer<T, wharf_malloc_pinned, wharf_free_pinned>;
template <class T> using managed_buffer = detail::host_buffer<T, wharf_malloc_managed, wharf_free_managed>;

// ---- Views ----

namespace detail {

struct arrays;

inline constexpr size_t max_rank = 8;
inline constexpr int64_t max_number = std::numeric_limits<int64_t>::max();

// A product that would overflow becomes a number that no transfer accepts.
constexpr int64_t product(int64_t a, int64_t b) noexcept {
    return b > 0 && (a > max_number / b || a < -max_number / b) ? max_number : a * std::max<int64_t>(b, 0);
}

// One integer for each axis. The constructor is explicit, so a caller must name their unit.
template <size_t Rank> class per_axis {
    static_assert(Rank <= max_rank, "Wharf copies arrays of rank 8 or less");

public:
    template <class... Integers,
              std::enable_if_t<sizeof...(Integers) == Rank && (std::is_integral_v<Integers> && ...), int> = 0>
    explicit constexpr per_axis(Integers... each) noexcept : values_{static_cast<int64_t>(each)...} {}

private:
    template <class T> friend class wharf::view;

    std::array<int64_t, Rank> values_;
};

// The extents and byte strides of an array.
struct layout {
    struct axis {
        int64_t extent, stride_bytes;
    };
    std::array<axis, max_rank> axes{};
    size_t rank = 0;
    // Whether this is a contiguous range, which has a size and no shape of its own.
    bool is_flat = false;

    // An axis of one element takes no part in a copy, so a vector matches a matrix of one column.
    // Axes beyond the largest rank are only counted, and a copy refuses them.
    constexpr void add(int64_t extent, int64_t stride_bytes) noexcept {
        if (extent != 1 && ++rank <= max_rank) axes[rank - 1] = {extent, stride_bytes};
    }

    constexpr int64_t size() const noexcept {
        int64_t count = 1;
        for (size_t i = 0; i < rank; i++) count = product(count, axes[i].extent);
        return count;
    }
};

template <class T> constexpr int64_t bytes_of(int64_t elements) noexcept { return product(elements, sizeof(T)); }

} // namespace detail

// The number of elements along each axis.
template <size_t Rank> struct extents : detail::per_axis<Rank> {
    using detail::per_axis<Rank>::per_axis;
};
// The signed distance between neighbours along each axis, in elements.
template <size_t Rank> struct element_strides : detail::per_axis<Rank> {
    using detail::per_axis<Rank>::per_axis;
};
// The same in bytes, as for a pitch or a field of a struct.
template <size_t Rank> struct byte_strides : detail::per_axis<Rank> {
    using detail::per_axis<Rank>::per_axis;
};
template <class... Integers> extents(Integers...) -> extents<sizeof...(Integers)>;
template <class... Integers> element_strides(Integers...) -> element_strides<sizeof...(Integers)>;
template <class... Integers> byte_strides(Integers...) -> byte_strides<sizeof...(Integers)>;

// An array in any memory, described by hand. `first` points to element (0, ..., 0).
template <class T> class view {
public:
    // A contiguous range.
    view(T *first, size_t size) noexcept : first_(first) {
        layout_.add(static_cast<int64_t>(size), sizeof(T));
        layout_.is_flat = true;
    }

    template <size_t Rank>
    view(T *first, const extents<Rank> &shape, const element_strides<Rank> &strides) noexcept : first_(first) {
        for (size_t i = 0; i != Rank; i++) layout_.add(shape.values_[i], detail::bytes_of<T>(strides.values_[i]));
    }

    template <size_t Rank>
    view(T *first, const extents<Rank> &shape, const byte_strides<Rank> &strides) noexcept : first_(first) {
        for (size_t i = 0; i != Rank; i++) layout_.add(shape.values_[i], strides.values_[i]);
    }

private:
    friend struct detail::arrays;
    view(T *first, const detail::layout &layout) noexcept : first_(first), layout_(layout) {}

    T *first_;
    detail::layout layout_;
};

// ---- Copies ----

namespace detail {

template <template <class> class Expression, class T, class = void> constexpr bool has = false;
template <template <class> class Expression, class T>
constexpr bool has<Expression, T, std::void_t<Expression<T>>> = true;

template <class T> T &some();
template <class T> using if_pointer = std::enable_if_t<std::is_pointer_v<T>, T>;
template <class T> using data_member = if_pointer<decltype(some<T>().data())>;
template <class T> using eigen_members = decltype(data_member<T>(), some<T>().rowStride(), some<T>().colStride());
template <class T> using kokkos_members = decltype(data_member<T>(), some<T>().extent(0), some<T>().stride(0));
template <class T> using rank_function = decltype(some<T>().rank());
template <class T> using mdspan_members = decltype(some<T>().data_handle(), some<T>().mapping());
template <class T> using range_data = if_pointer<decltype(std::size(some<T>()), std::data(some<T>()))>;
template <class T> using extent_function = decltype(some<T>().extent(0));
template <class T> using strides_function = decltype(some<T>().strides());
template <class T> using stride_function = decltype(some<T>().stride());
template <class T> using axis_stride_function = decltype(some<T>().stride(0));
template <class T> using eigen_owner = std::enable_if_t<std::is_base_of_v<typename T::PlainObject, T>>;

// Other libraries' strided arrays also have `data` and `size`, and must not pass for contiguous.
template <class T>
constexpr bool is_range = has<range_data, T> && !has<eigen_members, T> && !has<extent_function, T> &&
                          !has<strides_function, T> && !has<stride_function, T> && !has<axis_stride_function, T>;

// Whether an argument is a temporary container. Unlike a span, a container makes its elements const.
template <class Argument> constexpr bool is_temporary_container() {
    if constexpr (std::is_reference_v<Argument> || !is_range<Argument>) return has<eigen_owner, Argument>;
    else return !std::is_same_v<range_data<Argument>, range_data<const Argument>>;
}

// The dense layout of `other`'s shape, whose axes lie in memory in the same order as `other`'s.
inline layout packed_like(const layout &other, int64_t elem_bytes) noexcept {
    auto step = [&](size_t i) {
        const auto stride = static_cast<uint64_t>(other.axes[i].stride_bytes);
        return std::min(stride, 0 - stride);
    };
    layout packed = other;
    for (size_t i = 0; i < other.rank; i++) {
        int64_t &stride = packed.axes[i].stride_bytes = elem_bytes;
        for (size_t j = 0; j < other.rank; j++)
            if (step(j) < step(i) || (step(j) == step(i) && j > i)) stride = product(stride, other.axes[j].extent);
    }
    return packed;
}

inline std::string describe(const layout &layout) {
    std::string text = layout.rank == 0 ? "1" : "";
    for (size_t i = 0; i < layout.rank; i++) text += (i > 0 ? " x " : "") + std::to_string(layout.axes[i].extent);
    return text;
}

using strided_call = decltype(&wharf_copy_strided);

inline wharf_status transfer(strided_call call, int64_t elem_bytes, const void *src, layout from, void *dst, layout to,
                             wharf_queue_t queue) {
    if (std::max(from.rank, to.rank) > max_rank)
        return wharf_set_last_error(WHARF_INVALID_SIZE, "wharf::copy: an array has more than 8 axes longer than 1");
    if (from.size() == to.size() && from.is_flat) from = packed_like(to, elem_bytes);
    else if (from.size() == to.size() && to.is_flat) to = packed_like(from, elem_bytes);

    bool agree = from.rank == to.rank;
    int64_t shape[max_rank], src_strides[max_rank], dst_strides[max_rank];
    for (size_t i = 0; i < max_rank; i++) {
        agree = agree && from.axes[i].extent == to.axes[i].extent;
        shape[i] = from.axes[i].extent;
        src_strides[i] = from.axes[i].stride_bytes;
        dst_strides[i] = to.axes[i].stride_bytes;
    }
    const auto rank = static_cast<int32_t>(from.rank);
    if (agree) return call(rank, shape, elem_bytes, src, src_strides, dst, dst_strides, queue);
    const std::string cause = "wharf::copy: the source has " + describe(from) + " elements and the destination " +
                              describe(to) + ": their extents must be equal";
    return wharf_set_last_error(WHARF_INVALID_SIZE, cause.c_str());
}

// Turns each kind of array into a view, and copies between those.
struct arrays {
    template <class Src, class Dst> static wharf_status copy(strided_call call, Src &src, Dst &dst, queue_ref queue) {
        const auto from = view_of(src);
        const auto to = view_of(dst);
        using Read = std::remove_pointer_t<decltype(from.first_)>;
        using Written = std::remove_pointer_t<decltype(to.first_)>;
        static_assert(!std::is_const_v<Written>, "the destination is const; it comes after the source");
        static_assert(std::is_same_v<const Read, const Written>, "both arrays must have the same type of element");
        static_assert(std::is_trivially_copyable_v<Written>, "the elements must be trivially copyable");
        return transfer(call, sizeof(Written), from.first_, from.layout_, to.first_, to.layout_, handle_of(queue));
    }

    template <class T> static view<T> view_of(view<T> &array) noexcept { return array; }
    template <class T> static view<T> view_of(const view<T> &array) noexcept { return array; }

    template <class Array> static auto view_of(Array &array) {
        if constexpr (has<eigen_members, Array>) {
            return view(array.data(), extents{array.rows(), array.cols()},
                        element_strides{array.rowStride(), array.colStride()});
        } else if constexpr (has<kokkos_members, Array>) {
            // The rank is a constant in Kokkos 3, and a function in later versions and in DynRankView.
            if constexpr (has<rank_function, Array>) return by_axes(array.data(), array, array.rank());
            else return by_axes(array.data(), array, Array::rank);
        } else if constexpr (has<mdspan_members, Array>) {
            return of_mdspan(array, std::make_index_sequence<Array::rank()>());
        } else {
            static_assert(is_range<Array>, "this is no contiguous range, mdspan, Kokkos view or Eigen object with "
                                           "storage of its own; describe it with a wharf::view");
            return view(std::data(array), static_cast<size_t>(std::size(array)));
        }
    }

    template <class T, class Array> static view<T> by_axes(T *first, const Array &array, size_t rank) {
        layout found;
        for (size_t i = 0; i < rank; i++)
            found.add(static_cast<int64_t>(array.extent(i)), bytes_of<T>(static_cast<int64_t>(array.stride(i))));
        return {first, found};
    }

    template <class Span, size_t... Axes> static auto of_mdspan(const Span &span, std::index_sequence<Axes...>) {
        using T = typename Span::element_type;
        static_assert(Span::is_always_strided(), "the mdspan's layout must be strided");
        static_assert(std::is_same_v<typename Span::reference, T &>, "the mdspan's accessor must be plain");
        T *first = span.data_handle();
        if (span.size() != 0) first += span.mapping()(static_cast<typename Span::index_type>(0 * Axes)...);
        return view(first, extents{span.extent(Axes)...}, element_strides{span.stride(Axes)...});
    }
};

} // namespace detail

// Copies each element of `src` to the same index of `dst`, and returns when `dst` holds the data.
//
// Each side is in any memory, and is a contiguous range, a buffer, a view, an mdspan, a Kokkos view,
// or an Eigen matrix, block or map. Their extents must be equal, apart from those of 1. A contiguous
// range needs only the right size: it holds the other side's elements densely, with the axes in the
// order in which that side has them in memory.
template <class Src, class Dst> void copy(Src &&src, Dst &&dst, queue_ref queue = {}, on_error errors = {}) {
    detail::check(errors, detail::arrays::copy(wharf_copy_strided, src, dst, queue));
}

// Enqueues the same copy. Both arrays' elements must stay valid and undisturbed until a wait.
template <class Src, class Dst> void copy_async(Src &&src, Dst &&dst, queue_ref queue = {}, on_error errors = {}) {
    static_assert(!detail::is_temporary_container<Src>() && !detail::is_temporary_container<Dst>(),
                  "a temporary container would be gone before the queue reaches the copy");
    detail::check(errors, detail::arrays::copy(wharf_copy_strided_async, src, dst, queue));
}

} // namespace wharf

#endif
