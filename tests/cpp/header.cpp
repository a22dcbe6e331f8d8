// Tests wharf.hpp on the host back end. It is built with and without exceptions, and as C++23 for
// std::mdspan. With REFUSED set to a number, it has a mistake that must not compile.

#include <wharf.hpp>

#include <cstring>
#include <numeric>
#include <vector>
#if __cplusplus > 202002L
#include <mdspan>
#include <span>
#endif

#define REQUIRE(...) require((__VA_ARGS__), __LINE__)

namespace {

using wharf::byte_strides;
using wharf::element_strides;
using wharf::extents;
using wharf::view;
using Ints = std::vector<int>;

void require(bool holds, int line) {
    if (holds) return;
    std::fprintf(stderr, "header.cpp:%d failed; the last error is: %s\n", line, wharf_last_error());
    std::exit(EXIT_FAILURE);
}

Ints counting(size_t size) {
    Ints numbers(size);
    std::iota(numbers.begin(), numbers.end(), 0);
    return numbers;
}

// The elements of an array, by way of the device.
template <class Array> Ints packed(const Array &array, size_t size) {
    wharf::device_buffer<int> on_device(size);
    Ints result(size, -1);
    wharf::copy(array, on_device);
    wharf::copy(on_device, result);
    return result;
}

bool is_initialised() {
    int32_t count;
    return wharf_device_count(&count) == WHARF_SUCCESS;
}

// A stride has a unit only by its type, and an owner has one owner.
static_assert(std::is_constructible_v<view<int>, int *, extents<1>, byte_strides<1>>);
static_assert(!std::is_constructible_v<view<int>, int *, extents<1>, int>);
static_assert(!std::is_constructible_v<view<int>, int *, extents<1>, extents<1>>);
static_assert(!std::is_constructible_v<view<int>, int *, extents<2>, byte_strides<1>>);
static_assert(!std::is_constructible_v<byte_strides<1>, element_strides<1>>);
static_assert(!std::is_constructible_v<element_strides<1>, byte_strides<1>>);
static_assert(!std::is_copy_constructible_v<wharf::queue> && !std::is_copy_constructible_v<wharf::runtime>);

void a_runtime_holds_one_count() {
    std::error_code code;
    {
        wharf::runtime refused({{WHARF_SETTING_THREADS, -1}}, code);
        REQUIRE(code == std::error_code(WHARF_INVALID_VALUE, wharf::category()) && !is_initialised());
        wharf::runtime first(code), second;
        REQUIRE(!code);
        first = std::move(second);
        refused = std::move(first);
        REQUIRE(is_initialised());
    }
    REQUIRE(!is_initialised());
}

void strides_count_in_the_unit_that_they_name() {
    const Ints source = counting(12);
    REQUIRE(packed(view(source.data(), extents{3}, element_strides{4}), 3) == Ints{0, 4, 8});
    REQUIRE(packed(view(source.data(), extents{3}, byte_strides{4}), 3) == Ints{0, 1, 2});
    REQUIRE(packed(view(&source[11], extents{3}, element_strides{-2}), 3) == Ints{11, 9, 7});
    REQUIRE(packed(view(&source[5], extents{}, byte_strides{}), 1) == Ints{5});

    Ints gaps(5, 9);
    const int three[] = {1, 2, 3};
    wharf::copy(three, view(gaps.data(), extents{3}, element_strides{2}));
    REQUIRE(gaps == Ints{1, 9, 2, 9, 3});
}

void a_range_takes_the_other_sides_shape_and_order() {
    Ints source = counting(12), transposed(6);
    const view by_columns(source.data(), extents{2, 3}, element_strides{1, 4});
    REQUIRE(packed(by_columns, 6) == Ints{0, 1, 4, 5, 8, 9});
    REQUIRE(packed(view(source.data(), extents{2, 3}, element_strides{6, 2}), 6) == Ints{0, 2, 4, 6, 8, 10});
    wharf::copy(by_columns, view(transposed.data(), extents{2, 1, 3}, element_strides{3, 0, 1}));
    REQUIRE(transposed == Ints{0, 4, 8, 1, 5, 9});
    wharf::copy(transposed, by_columns);
    REQUIRE(source == Ints{0, 4, 2, 3, 8, 1, 6, 7, 5, 9, 10, 11});
    REQUIRE(packed(view(source.data(), extents{0, 3}, element_strides{1, 4}), 0).empty());
}

void bad_arguments_name_their_cause_and_change_nothing() {
    Ints source = counting(6), target(6, 9);
    std::error_code code;
    const view wide(source.data(), extents{2, 3}, element_strides{3, 1});
    wharf::copy(wide, view(target.data(), extents{3, 2}, element_strides{2, 1}), nullptr, code);
    REQUIRE(code.value() == WHARF_INVALID_SIZE);
    REQUIRE(std::strstr(wharf_last_error(), "the source has 2 x 3 elements and the destination 3 x 2"));
    wharf::copy(wide, view(target.data(), 5), nullptr, code);
    REQUIRE(code.value() == WHARF_INVALID_SIZE);
    wharf::copy(view(source.data(), extents{6}, element_strides{int64_t(1) << 62}), target, nullptr, code);
    REQUIRE(code.value() == WHARF_INVALID_SIZE);
    wharf::copy(view(source.data(), extents{-1}, element_strides{1}), view(target.data(), 0), nullptr, code);
    REQUIRE(code.value() == WHARF_INVALID_SIZE && target == Ints(6, 9));

    const wharf::device_buffer<double> huge((SIZE_MAX >> 3) + 2, code);
    REQUIRE(code.value() == WHARF_MEMORY_ERROR && huge.size() == 0);
    const wharf::queue nowhere(99, 0, code);
    REQUIRE(code.value() == WHARF_INVALID_DEVICE && !nowhere.get());
    REQUIRE(code.message() == wharf_status_string(WHARF_INVALID_DEVICE));
#ifdef __cpp_exceptions
    try {
        wharf::event{99};
        REQUIRE(false);
    } catch (const wharf::error &error) {
        REQUIRE(error.status() == WHARF_INVALID_DEVICE && std::strstr(error.what(), "99"));
    }
#endif
}

void an_event_orders_two_queues() {
    const Ints source = counting(100000);
    wharf::managed_buffer<int> between(source.size());
    wharf::pinned_buffer<int> target(source.size());
    wharf::queue first(0, WHARF_QUEUE_NON_BLOCKING), owner(0, WHARF_QUEUE_NON_BLOCKING);
    const auto second = wharf::queue::on_stream(0, owner.stream());
    wharf::event start(0, WHARF_EVENT_TIMED), end(0, WHARF_EVENT_TIMED);
    start.record(first);
    wharf::copy_async(source, between, first);
    end.record(first);
    second.wait_event(end);
    wharf::copy_async(between, target, second.get());
    second.sync();
    REQUIRE(second.poll() && end.poll() && end.micros_since(start) > 0);
    REQUIRE(Ints(target.begin(), target.end()) == source && target[7] == 7);
}

void owners_release_once() {
    wharf_queue_t queue;
    wharf_event_t event;
    int *memory;
    {
        wharf::queue first_queue(0), last_queue(std::move(first_queue));
        wharf::event first_event(0), last_event(std::move(first_event));
        wharf::device_buffer<int> first_buffer(5), last_buffer;
        last_buffer = std::move(first_buffer);
        REQUIRE(first_buffer.size() == 0 && last_buffer.size() == 5);
        queue = last_queue.get(), event = last_event.get(), memory = last_buffer.data();
        last_queue.sync(), last_event.sync();
    }
    REQUIRE(wharf_queue_sync(queue) == WHARF_INVALID_HANDLE && wharf_event_sync(event) == WHARF_INVALID_HANDLE);
    REQUIRE(wharf_free(memory) == WHARF_INVALID_POINTER);
}

#if __cplusplus > 202002L
void mdspans_go_by_their_mappings() {
    Ints source = counting(12), target(6);
    using Shape = std::dextents<int, 2>;
    const std::mdspan<const int, Shape, std::layout_stride> spaced(source.data(), {Shape(2, 3), std::array{6, 2}});
    wharf::copy(spaced, std::mdspan<int, std::extents<size_t, 2, 3>, std::layout_left>(target.data()));
    REQUIRE(target == Ints{0, 6, 2, 8, 4, 10});
    wharf::copy(spaced, std::mdspan(target.data(), 2, 3));
    REQUIRE(target == Ints{0, 2, 4, 6, 8, 10});
    REQUIRE(packed(std::mdspan<int, std::extents<int>>(&source[3]), 1) == Ints{3});
    wharf::copy_async(std::span(source).last(6), std::span(target));
    REQUIRE(packed(target, 6) == Ints{6, 7, 8, 9, 10, 11});
}
#endif

#ifdef REFUSED
void mistake(Ints &ints, const Ints &constant, std::vector<float> &floats, std::vector<std::string> &strings) {
#if REFUSED == 1 // same type of element
    wharf::copy(ints, floats);
#elif REFUSED == 2 // destination is const
    wharf::copy(ints, constant);
#elif REFUSED == 3 // trivially copyable
    wharf::copy(strings, strings);
#elif REFUSED == 4 // temporary container
    wharf::copy_async(Ints(5), ints);
#elif REFUSED == 5 // no matching function
    view<int>(ints.data(), extents{2, 3}, {1, 2});
#elif REFUSED == 6 // no contiguous range
    struct Strided : Ints {
        const int *strides() const;
    };
    wharf::copy(Strided(), ints);
#elif REFUSED == 7 // no contiguous range
    struct Stepped : Ints {
        int stride() const;
    };
    wharf::copy(Stepped(), ints);
#elif REFUSED == 8 // temporary container
    struct Matrix {
        using PlainObject = Matrix;
        int *data(), rows(), cols(), rowStride(), colStride();
    };
    wharf::copy_async(Matrix(), ints);
#endif
}
#endif

} // namespace

int main() {
    a_runtime_holds_one_count();
    wharf::runtime runtime;
    strides_count_in_the_unit_that_they_name();
    a_range_takes_the_other_sides_shape_and_order();
    bad_arguments_name_their_cause_and_change_nothing();
    an_event_orders_two_queues();
    owners_release_once();
#if __cplusplus > 202002L
    mdspans_go_by_their_mappings();
#endif
}
