! Wharf for Fortran 2018. Compile this file and wharf_arrays.c, and link libwharf.
!
! wharf.h documents each call. Here its handles and its arrays to move are type(c_ptr), and a
! pointer that may be null is an optional argument.
!
! capi/header.sh generates wharf.f90 from wharf.f90.in and wharf.h: make changes there.
module wharf
    use, intrinsic :: iso_c_binding
    implicit none
    private :: copy_string

    integer(c_int64_t), parameter :: WHARF_SETTING_BACKEND = 1
    integer(c_int64_t), parameter :: WHARF_SETTING_THREADS = 2
    integer(c_int64_t), parameter :: WHARF_SETTING_STAGING_BYTES = 3
    integer(c_int64_t), parameter :: WHARF_SETTING_HOST_DEVICES = 4
    integer(c_int64_t), parameter :: WHARF_SETTING_LOG = 5
    integer(c_int64_t), parameter :: WHARF_SETTING_WAIT = 6
    integer(c_int32_t), parameter :: WHARF_WAIT_SPIN = 0
    integer(c_int32_t), parameter :: WHARF_WAIT_SLEEP = 1
    integer(c_int32_t), parameter :: WHARF_BACKEND_AUTO = 0
    integer(c_int32_t), parameter :: WHARF_BACKEND_CUDA = 1
    integer(c_int32_t), parameter :: WHARF_BACKEND_HIP = 2
    integer(c_int32_t), parameter :: WHARF_BACKEND_HOST = 3
    integer(c_int32_t), parameter :: WHARF_BACKEND_GPU_OR_HOST = 4
    integer(c_int32_t), parameter :: WHARF_LOG_OFF = 0
    integer(c_int32_t), parameter :: WHARF_LOG_WARN = 1
    integer(c_int32_t), parameter :: WHARF_LOG_TRACE = 2
    integer(c_int32_t), parameter :: WHARF_MEMORY_PAGEABLE = 0
    integer(c_int32_t), parameter :: WHARF_MEMORY_PINNED = 1
    integer(c_int32_t), parameter :: WHARF_MEMORY_MANAGED = 2
    integer(c_int32_t), parameter :: WHARF_MEMORY_DEVICE = 3
    integer(c_int32_t), parameter :: WHARF_MEMORY_UNKNOWN = 4
    integer(c_int32_t), parameter :: WHARF_POINTER_MODE_HOST = 0
    integer(c_int32_t), parameter :: WHARF_POINTER_MODE_DEVICE = 1
    integer(c_int64_t), parameter :: WHARF_QUEUE_FLAGS = 1
    integer(c_int64_t), parameter :: WHARF_QUEUE_PRIORITY = 2
    integer(c_int64_t), parameter :: WHARF_QUEUE_SIZE = 3
    integer(c_int64_t), parameter :: WHARF_QUEUE_COMPUTE_UNITS = 4
    integer(c_int64_t), parameter :: WHARF_QUEUE_OUT_OF_ORDER = 1
    integer(c_int64_t), parameter :: WHARF_QUEUE_PROFILING = 2
    integer(c_int64_t), parameter :: WHARF_QUEUE_ON_DEVICE = 4
    integer(c_int64_t), parameter :: WHARF_QUEUE_DEFAULT = 8
    integer(c_int64_t), parameter :: WHARF_QUEUE_NON_BLOCKING = 16
    integer(c_int64_t), parameter :: WHARF_QUEUE_COPY_ENGINES_ONLY = 32
    integer(c_int32_t), parameter :: WHARF_QUEUE_INFO_DEVICE = 1
    integer(c_int32_t), parameter :: WHARF_QUEUE_INFO_FLAGS = 2
    integer(c_int32_t), parameter :: WHARF_QUEUE_INFO_REFERENCE_COUNT = 3
    integer(c_int32_t), parameter :: WHARF_QUEUE_INFO_PRIORITY = 4
    integer(c_int32_t), parameter :: WHARF_QUEUE_INFO_SIZE = 5
    integer(c_int32_t), parameter :: WHARF_QUEUE_INFO_COMPUTE_UNITS = 6
    integer(c_int64_t), parameter :: WHARF_EVENT_TIMED = 1
    integer(c_int32_t), parameter :: WHARF_DLPACK_TENSOR = 1
    integer(c_int32_t), parameter :: WHARF_DLPACK_VERSIONED = 2
    integer(c_int32_t), parameter :: WHARF_DTYPE_BOOL = 1
    integer(c_int32_t), parameter :: WHARF_DTYPE_I8 = 2
    integer(c_int32_t), parameter :: WHARF_DTYPE_I16 = 3
    integer(c_int32_t), parameter :: WHARF_DTYPE_I32 = 4
    integer(c_int32_t), parameter :: WHARF_DTYPE_I64 = 5
    integer(c_int32_t), parameter :: WHARF_DTYPE_U8 = 6
    integer(c_int32_t), parameter :: WHARF_DTYPE_U16 = 7
    integer(c_int32_t), parameter :: WHARF_DTYPE_U32 = 8
    integer(c_int32_t), parameter :: WHARF_DTYPE_U64 = 9
    integer(c_int32_t), parameter :: WHARF_DTYPE_F16 = 10
    integer(c_int32_t), parameter :: WHARF_DTYPE_BF16 = 11
    integer(c_int32_t), parameter :: WHARF_DTYPE_F32 = 12
    integer(c_int32_t), parameter :: WHARF_DTYPE_F64 = 13
    integer(c_int32_t), parameter :: WHARF_DTYPE_COMPLEX_F32 = 14
    integer(c_int32_t), parameter :: WHARF_DTYPE_COMPLEX_F64 = 15
    integer(c_int32_t), parameter :: WHARF_LITTLE_ENDIAN = 256
    integer(c_int32_t), parameter :: WHARF_BIG_ENDIAN = 512
    integer(c_int32_t), parameter :: WHARF_SUCCESS = 0
    integer(c_int32_t), parameter :: WHARF_INVALID_HANDLE = 1
    integer(c_int32_t), parameter :: WHARF_NOT_IMPLEMENTED = 2
    integer(c_int32_t), parameter :: WHARF_INVALID_POINTER = 3
    integer(c_int32_t), parameter :: WHARF_INVALID_SIZE = 4
    integer(c_int32_t), parameter :: WHARF_MEMORY_ERROR = 5
    integer(c_int32_t), parameter :: WHARF_INTERNAL_ERROR = 6
    integer(c_int32_t), parameter :: WHARF_PERF_DEGRADED = 7
    integer(c_int32_t), parameter :: WHARF_SIZE_QUERY_MISMATCH = 8
    integer(c_int32_t), parameter :: WHARF_SIZE_INCREASED = 9
    integer(c_int32_t), parameter :: WHARF_SIZE_UNCHANGED = 10
    integer(c_int32_t), parameter :: WHARF_INVALID_VALUE = 11
    integer(c_int32_t), parameter :: WHARF_NOT_INITIALIZED = 100
    integer(c_int32_t), parameter :: WHARF_NO_DEVICE = 101
    integer(c_int32_t), parameter :: WHARF_INVALID_DEVICE = 102
    integer(c_int32_t), parameter :: WHARF_NOT_SUPPORTED = 103
    integer(c_int32_t), parameter :: WHARF_DRIVER_ERROR = 104

    type, bind(c) :: wharf_device_properties
        integer(c_int64_t) :: size
        character(kind=c_char) :: name(256)
        character(kind=c_char) :: architecture(64)
        integer(c_int64_t) :: memory_bytes
        integer(c_int32_t) :: clock_khz
        integer(c_int32_t) :: capability_major
        integer(c_int32_t) :: capability_minor
        integer(c_int32_t) :: capability_number
        integer(c_int32_t) :: multiprocessors
        integer(c_int32_t) :: threads_per_block
        integer(c_int32_t) :: threads_per_multiprocessor
        integer(c_int32_t) :: shared_bytes_per_block
        integer(c_int32_t) :: shared_bytes_per_block_opt_in
        integer(c_int32_t) :: shared_bytes_per_multiprocessor
        integer(c_int32_t) :: integrated
        integer(c_int32_t) :: managed_memory
        integer(c_int32_t) :: pool_enabled
        integer(c_int32_t) :: pool_native
        integer(c_size_t) :: pool_initial_bytes
        integer(c_size_t) :: pool_max_bytes
        integer(c_size_t) :: pool_used_bytes
        integer(c_size_t) :: pool_peak_bytes
        integer(c_size_t) :: pool_reserved_bytes
        integer(c_int64_t) :: pool_allocations
    end type

    type, bind(c) :: wharf_indices
        type(c_ptr) :: entries
        integer(c_int64_t) :: entry_bytes
        integer(c_int64_t) :: extent
    end type

    type, bind(c) :: wharf_transfer
        integer(c_int32_t) :: rank
        integer(c_int64_t) :: shape(8)
        integer(c_int64_t) :: elem_bytes
        type(c_ptr) :: src
        integer(c_int64_t) :: src_strides(8)
        type(c_ptr) :: dst
        integer(c_int64_t) :: dst_strides(8)
    end type

    type, bind(c) :: wharf_scale
        integer(c_int32_t) :: count
        integer(c_int32_t) :: axis
        real(c_double) :: scale(16)
        real(c_double) :: offset(16)
    end type

    ! Transfers between two arrays or sections of one shape and element size. The source of a fill
    ! is a scalar. wharf_describe_arrays moves nothing, and gives a member for a list. The arrays of a
    ! cast may have different types.
    !
    ! These go straight to C, which sees the caller's own elements. A procedure in between could
    ! be handed a temporary copy of a section such as p(:)%y.
    interface
        function wharf_set_array(src, dst, queue) bind(c)
            import
            type(*), intent(in), target :: src(..)
            type(*), intent(inout), target :: dst(..)
            type(c_ptr), intent(in), optional :: queue
            integer(c_int32_t) :: wharf_set_array
        end function

        function wharf_get_array(src, dst, queue) bind(c)
            import
            type(*), intent(in), target :: src(..)
            type(*), intent(inout), target :: dst(..)
            type(c_ptr), intent(in), optional :: queue
            integer(c_int32_t) :: wharf_get_array
        end function

        function wharf_copy_array(src, dst, queue) bind(c)
            import
            type(*), intent(in), target :: src(..)
            type(*), intent(inout), target :: dst(..)
            type(c_ptr), intent(in), optional :: queue
            integer(c_int32_t) :: wharf_copy_array
        end function

        function wharf_fill_array(src, dst, queue) bind(c)
            import
            type(*), intent(in), target :: src(..)
            type(*), intent(inout), target :: dst(..)
            type(c_ptr), intent(in), optional :: queue
            integer(c_int32_t) :: wharf_fill_array
        end function

        function wharf_set_array_async(src, dst, queue) bind(c)
            import
            type(*), intent(in), target, asynchronous :: src(..)
            type(*), intent(inout), target, asynchronous :: dst(..)
            type(c_ptr), intent(in), optional :: queue
            integer(c_int32_t) :: wharf_set_array_async
        end function

        function wharf_get_array_async(src, dst, queue) bind(c)
            import
            type(*), intent(in), target, asynchronous :: src(..)
            type(*), intent(inout), target, asynchronous :: dst(..)
            type(c_ptr), intent(in), optional :: queue
            integer(c_int32_t) :: wharf_get_array_async
        end function

        function wharf_copy_array_async(src, dst, queue) bind(c)
            import
            type(*), intent(in), target, asynchronous :: src(..)
            type(*), intent(inout), target, asynchronous :: dst(..)
            type(c_ptr), intent(in), optional :: queue
            integer(c_int32_t) :: wharf_copy_array_async
        end function

        function wharf_fill_array_async(src, dst, queue) bind(c)
            import
            type(*), intent(in), target, asynchronous :: src(..)
            type(*), intent(inout), target, asynchronous :: dst(..)
            type(c_ptr), intent(in), optional :: queue
            integer(c_int32_t) :: wharf_fill_array_async
        end function

        function wharf_set_array_buffered(src, dst, queue) bind(c)
            import
            type(*), intent(in), target :: src(..)
            type(*), intent(inout), target, asynchronous :: dst(..)
            type(c_ptr), intent(in), optional :: queue
            integer(c_int32_t) :: wharf_set_array_buffered
        end function

        function wharf_cast_array(src, dst, queue, scale, offset, dim, src_type, dst_type, overflowed) &
                bind(c)
            import
            type(*), intent(in), target :: src(..)
            type(*), intent(inout), target :: dst(..)
            type(c_ptr), intent(in), optional :: queue
            real(c_double), intent(in), optional :: scale(..)
            real(c_double), intent(in), optional :: offset(..)
            integer(c_int32_t), intent(in), optional :: dim
            integer(c_int32_t), intent(in), optional :: src_type
            integer(c_int32_t), intent(in), optional :: dst_type
            logical(c_bool), intent(inout), optional :: overflowed
            integer(c_int32_t) :: wharf_cast_array
        end function

        function wharf_cast_array_async(src, dst, queue, scale, offset, dim, src_type, dst_type) bind(c)
            import
            type(*), intent(in), target, asynchronous :: src(..)
            type(*), intent(inout), target, asynchronous :: dst(..)
            type(c_ptr), intent(in), optional :: queue
            real(c_double), intent(in), optional :: scale(..)
            real(c_double), intent(in), optional :: offset(..)
            integer(c_int32_t), intent(in), optional :: dim
            integer(c_int32_t), intent(in), optional :: src_type
            integer(c_int32_t), intent(in), optional :: dst_type
            integer(c_int32_t) :: wharf_cast_array_async
        end function

        function wharf_cast_array_buffered(src, dst, queue, scale, offset, dim, src_type, dst_type) bind(c)
            import
            type(*), intent(in), target :: src(..)
            type(*), intent(inout), target, asynchronous :: dst(..)
            type(c_ptr), intent(in), optional :: queue
            real(c_double), intent(in), optional :: scale(..)
            real(c_double), intent(in), optional :: offset(..)
            integer(c_int32_t), intent(in), optional :: dim
            integer(c_int32_t), intent(in), optional :: src_type
            integer(c_int32_t), intent(in), optional :: dst_type
            integer(c_int32_t) :: wharf_cast_array_buffered
        end function

        function wharf_describe_arrays(src, dst, transfer) bind(c)
            import
            type(*), intent(in), target, asynchronous :: src(..)
            type(*), intent(inout), target, asynchronous :: dst(..)
            type(wharf_transfer), intent(inout) :: transfer
            integer(c_int32_t) :: wharf_describe_arrays
        end function
    end interface

    interface
        function wharf_set_last_error(status, message) bind(c)
            import
            integer(c_int32_t), value :: status
            character(kind=c_char), intent(in) :: message(*)
            integer(c_int32_t) :: wharf_set_last_error
        end function

        function wharf_init() bind(c)
            import
            integer(c_int32_t) :: wharf_init
        end function

        function wharf_init_with(settings, log, user_data) bind(c)
            import
            integer(c_int64_t), intent(in), optional :: settings(*)
            type(c_funptr), value :: log
            type(c_ptr), value :: user_data
            integer(c_int32_t) :: wharf_init_with
        end function

        function wharf_finalize() bind(c)
            import
            integer(c_int32_t) :: wharf_finalize
        end function

        function wharf_get_backend(backend) bind(c)
            import
            integer(c_int32_t), intent(inout) :: backend
            integer(c_int32_t) :: wharf_get_backend
        end function

        function wharf_get_report(size, text, size_needed) bind(c)
            import
            integer(c_size_t), value :: size
            character(kind=c_char), intent(inout), optional :: text(*)
            integer(c_size_t), intent(inout), optional :: size_needed
            integer(c_int32_t) :: wharf_get_report
        end function

        function wharf_device_count(count) bind(c)
            import
            integer(c_int32_t), intent(inout) :: count
            integer(c_int32_t) :: wharf_device_count
        end function

        function wharf_device_list(size, devices, size_needed) bind(c)
            import
            integer(c_size_t), value :: size
            integer(c_int32_t), intent(inout), optional :: devices(*)
            integer(c_size_t), intent(inout), optional :: size_needed
            integer(c_int32_t) :: wharf_device_list
        end function

        function wharf_get_device(device) bind(c)
            import
            integer(c_int32_t), intent(inout) :: device
            integer(c_int32_t) :: wharf_get_device
        end function

        function wharf_set_device(device) bind(c)
            import
            integer(c_int32_t), value :: device
            integer(c_int32_t) :: wharf_set_device
        end function

        function wharf_device_for_rank(device) bind(c)
            import
            integer(c_int32_t), intent(inout) :: device
            integer(c_int32_t) :: wharf_device_for_rank
        end function

        function wharf_device_get_properties(device, properties) bind(c)
            import
            integer(c_int32_t), value :: device
            type(wharf_device_properties), intent(inout) :: properties
            integer(c_int32_t) :: wharf_device_get_properties
        end function

        function wharf_device_get_memory(device, free_bytes, total_bytes) bind(c)
            import
            integer(c_int32_t), value :: device
            integer(c_int64_t), intent(inout) :: free_bytes
            integer(c_int64_t), intent(inout) :: total_bytes
            integer(c_int32_t) :: wharf_device_get_memory
        end function

        function wharf_device_warm_up(device, micros) bind(c)
            import
            integer(c_int32_t), value :: device
            real(c_double), intent(inout) :: micros
            integer(c_int32_t) :: wharf_device_warm_up
        end function

        function wharf_device_sync(device) bind(c)
            import
            integer(c_int32_t), value :: device
            integer(c_int32_t) :: wharf_device_sync
        end function

        function wharf_malloc(ptr, bytes) bind(c)
            import
            type(c_ptr), intent(inout) :: ptr
            integer(c_size_t), value :: bytes
            integer(c_int32_t) :: wharf_malloc
        end function

        function wharf_malloc_pitched(ptr, ld, rows, cols, elem_bytes) bind(c)
            import
            type(c_ptr), intent(inout) :: ptr
            integer(c_int64_t), intent(inout) :: ld
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: elem_bytes
            integer(c_int32_t) :: wharf_malloc_pitched
        end function

        function wharf_free(ptr) bind(c)
            import
            type(c_ptr), value :: ptr
            integer(c_int32_t) :: wharf_free
        end function

        function wharf_malloc_pinned(ptr, bytes) bind(c)
            import
            type(c_ptr), intent(inout) :: ptr
            integer(c_size_t), value :: bytes
            integer(c_int32_t) :: wharf_malloc_pinned
        end function

        function wharf_free_pinned(ptr) bind(c)
            import
            type(c_ptr), value :: ptr
            integer(c_int32_t) :: wharf_free_pinned
        end function

        function wharf_malloc_managed(ptr, bytes) bind(c)
            import
            type(c_ptr), intent(inout) :: ptr
            integer(c_size_t), value :: bytes
            integer(c_int32_t) :: wharf_malloc_managed
        end function

        function wharf_free_managed(ptr) bind(c)
            import
            type(c_ptr), value :: ptr
            integer(c_int32_t) :: wharf_free_managed
        end function

        function wharf_malloc_host(ptr, bytes, alignment) bind(c)
            import
            type(c_ptr), intent(inout) :: ptr
            integer(c_size_t), value :: bytes
            integer(c_size_t), value :: alignment
            integer(c_int32_t) :: wharf_malloc_host
        end function

        function wharf_free_host(ptr) bind(c)
            import
            type(c_ptr), value :: ptr
            integer(c_int32_t) :: wharf_free_host
        end function

        function wharf_pin(ptr, bytes) bind(c)
            import
            type(c_ptr), value :: ptr
            integer(c_size_t), value :: bytes
            integer(c_int32_t) :: wharf_pin
        end function

        function wharf_unpin(ptr) bind(c)
            import
            type(c_ptr), value :: ptr
            integer(c_int32_t) :: wharf_unpin
        end function

        function wharf_pointer_get_kind(ptr, kind, device) bind(c)
            import
            type(c_ptr), value :: ptr
            integer(c_int32_t), intent(inout) :: kind
            integer(c_int32_t), intent(inout) :: device
            integer(c_int32_t) :: wharf_pointer_get_kind
        end function

        function wharf_pointer_get_mode(ptr, mode) bind(c)
            import
            type(c_ptr), value :: ptr
            integer(c_int32_t), intent(inout) :: mode
            integer(c_int32_t) :: wharf_pointer_get_mode
        end function

        function wharf_set_vector(n, elem_bytes, x, incx, y, incy, queue) bind(c)
            import
            integer(c_int64_t), value :: n
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: x
            integer(c_int64_t), value :: incx
            type(c_ptr), value :: y
            integer(c_int64_t), value :: incy
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_set_vector
        end function

        function wharf_set_vector_async(n, elem_bytes, x, incx, y, incy, queue) bind(c)
            import
            integer(c_int64_t), value :: n
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: x
            integer(c_int64_t), value :: incx
            type(c_ptr), value :: y
            integer(c_int64_t), value :: incy
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_set_vector_async
        end function

        function wharf_set_vector_buffered(n, elem_bytes, x, incx, y, incy, queue) bind(c)
            import
            integer(c_int64_t), value :: n
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: x
            integer(c_int64_t), value :: incx
            type(c_ptr), value :: y
            integer(c_int64_t), value :: incy
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_set_vector_buffered
        end function

        function wharf_get_vector(n, elem_bytes, x, incx, y, incy, queue) bind(c)
            import
            integer(c_int64_t), value :: n
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: x
            integer(c_int64_t), value :: incx
            type(c_ptr), value :: y
            integer(c_int64_t), value :: incy
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_get_vector
        end function

        function wharf_get_vector_async(n, elem_bytes, x, incx, y, incy, queue) bind(c)
            import
            integer(c_int64_t), value :: n
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: x
            integer(c_int64_t), value :: incx
            type(c_ptr), value :: y
            integer(c_int64_t), value :: incy
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_get_vector_async
        end function

        function wharf_copy_vector(n, elem_bytes, x, incx, y, incy, queue) bind(c)
            import
            integer(c_int64_t), value :: n
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: x
            integer(c_int64_t), value :: incx
            type(c_ptr), value :: y
            integer(c_int64_t), value :: incy
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_copy_vector
        end function

        function wharf_copy_vector_async(n, elem_bytes, x, incx, y, incy, queue) bind(c)
            import
            integer(c_int64_t), value :: n
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: x
            integer(c_int64_t), value :: incx
            type(c_ptr), value :: y
            integer(c_int64_t), value :: incy
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_copy_vector_async
        end function

        function wharf_set_matrix(rows, cols, elem_bytes, a, lda, b, ldb, queue) bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: b
            integer(c_int64_t), value :: ldb
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_set_matrix
        end function

        function wharf_set_matrix_async(rows, cols, elem_bytes, a, lda, b, ldb, queue) bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: b
            integer(c_int64_t), value :: ldb
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_set_matrix_async
        end function

        function wharf_set_matrix_buffered(rows, cols, elem_bytes, a, lda, b, ldb, queue) bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: b
            integer(c_int64_t), value :: ldb
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_set_matrix_buffered
        end function

        function wharf_get_matrix(rows, cols, elem_bytes, a, lda, b, ldb, queue) bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: b
            integer(c_int64_t), value :: ldb
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_get_matrix
        end function

        function wharf_get_matrix_async(rows, cols, elem_bytes, a, lda, b, ldb, queue) bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: b
            integer(c_int64_t), value :: ldb
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_get_matrix_async
        end function

        function wharf_copy_matrix(rows, cols, elem_bytes, a, lda, b, ldb, queue) bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: b
            integer(c_int64_t), value :: ldb
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_copy_matrix
        end function

        function wharf_copy_matrix_async(rows, cols, elem_bytes, a, lda, b, ldb, queue) bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: b
            integer(c_int64_t), value :: ldb
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_copy_matrix_async
        end function

        function wharf_set_strided(rank, shape, elem_bytes, src, src_strides, dst, dst_strides, queue) &
                bind(c)
            import
            integer(c_int32_t), value :: rank
            integer(c_int64_t), intent(in) :: shape(*)
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: src
            integer(c_int64_t), intent(in) :: src_strides(*)
            type(c_ptr), value :: dst
            integer(c_int64_t), intent(in) :: dst_strides(*)
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_set_strided
        end function

        function wharf_set_strided_async(rank, shape, elem_bytes, src, src_strides, dst, dst_strides, queue) &
                bind(c)
            import
            integer(c_int32_t), value :: rank
            integer(c_int64_t), intent(in) :: shape(*)
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: src
            integer(c_int64_t), intent(in) :: src_strides(*)
            type(c_ptr), value :: dst
            integer(c_int64_t), intent(in) :: dst_strides(*)
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_set_strided_async
        end function

        function wharf_set_strided_buffered(rank, shape, elem_bytes, src, src_strides, dst, dst_strides, &
                queue) bind(c)
            import
            integer(c_int32_t), value :: rank
            integer(c_int64_t), intent(in) :: shape(*)
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: src
            integer(c_int64_t), intent(in) :: src_strides(*)
            type(c_ptr), value :: dst
            integer(c_int64_t), intent(in) :: dst_strides(*)
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_set_strided_buffered
        end function

        function wharf_get_strided(rank, shape, elem_bytes, src, src_strides, dst, dst_strides, queue) &
                bind(c)
            import
            integer(c_int32_t), value :: rank
            integer(c_int64_t), intent(in) :: shape(*)
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: src
            integer(c_int64_t), intent(in) :: src_strides(*)
            type(c_ptr), value :: dst
            integer(c_int64_t), intent(in) :: dst_strides(*)
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_get_strided
        end function

        function wharf_get_strided_async(rank, shape, elem_bytes, src, src_strides, dst, dst_strides, queue) &
                bind(c)
            import
            integer(c_int32_t), value :: rank
            integer(c_int64_t), intent(in) :: shape(*)
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: src
            integer(c_int64_t), intent(in) :: src_strides(*)
            type(c_ptr), value :: dst
            integer(c_int64_t), intent(in) :: dst_strides(*)
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_get_strided_async
        end function

        function wharf_copy_strided(rank, shape, elem_bytes, src, src_strides, dst, dst_strides, queue) &
                bind(c)
            import
            integer(c_int32_t), value :: rank
            integer(c_int64_t), intent(in) :: shape(*)
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: src
            integer(c_int64_t), intent(in) :: src_strides(*)
            type(c_ptr), value :: dst
            integer(c_int64_t), intent(in) :: dst_strides(*)
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_copy_strided
        end function

        function wharf_copy_strided_async(rank, shape, elem_bytes, src, src_strides, dst, dst_strides, &
                queue) bind(c)
            import
            integer(c_int32_t), value :: rank
            integer(c_int64_t), intent(in) :: shape(*)
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: src
            integer(c_int64_t), intent(in) :: src_strides(*)
            type(c_ptr), value :: dst
            integer(c_int64_t), intent(in) :: dst_strides(*)
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_copy_strided_async
        end function

        function wharf_fill_vector(n, elem_bytes, x, y, incy, queue) bind(c)
            import
            integer(c_int64_t), value :: n
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: x
            type(c_ptr), value :: y
            integer(c_int64_t), value :: incy
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_fill_vector
        end function

        function wharf_fill_vector_async(n, elem_bytes, x, y, incy, queue) bind(c)
            import
            integer(c_int64_t), value :: n
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: x
            type(c_ptr), value :: y
            integer(c_int64_t), value :: incy
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_fill_vector_async
        end function

        function wharf_fill_matrix(rows, cols, elem_bytes, a, b, ldb, queue) bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            type(c_ptr), value :: b
            integer(c_int64_t), value :: ldb
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_fill_matrix
        end function

        function wharf_fill_matrix_async(rows, cols, elem_bytes, a, b, ldb, queue) bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            type(c_ptr), value :: b
            integer(c_int64_t), value :: ldb
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_fill_matrix_async
        end function

        function wharf_fill_strided(rank, shape, elem_bytes, src, dst, dst_strides, queue) bind(c)
            import
            integer(c_int32_t), value :: rank
            integer(c_int64_t), intent(in) :: shape(*)
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: src
            type(c_ptr), value :: dst
            integer(c_int64_t), intent(in) :: dst_strides(*)
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_fill_strided
        end function

        function wharf_fill_strided_async(rank, shape, elem_bytes, src, dst, dst_strides, queue) bind(c)
            import
            integer(c_int32_t), value :: rank
            integer(c_int64_t), intent(in) :: shape(*)
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: src
            type(c_ptr), value :: dst
            integer(c_int64_t), intent(in) :: dst_strides(*)
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_fill_strided_async
        end function

        function wharf_set_matrix_batched(rows, cols, elem_bytes, a, lda, b, ldb, count, queue) bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), intent(in) :: a(*)
            integer(c_int64_t), value :: lda
            type(c_ptr), intent(in) :: b(*)
            integer(c_int64_t), value :: ldb
            integer(c_int64_t), value :: count
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_set_matrix_batched
        end function

        function wharf_set_matrix_batched_async(rows, cols, elem_bytes, a, lda, b, ldb, count, queue) &
                bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), intent(in) :: a(*)
            integer(c_int64_t), value :: lda
            type(c_ptr), intent(in) :: b(*)
            integer(c_int64_t), value :: ldb
            integer(c_int64_t), value :: count
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_set_matrix_batched_async
        end function

        function wharf_get_matrix_batched(rows, cols, elem_bytes, a, lda, b, ldb, count, queue) bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), intent(in) :: a(*)
            integer(c_int64_t), value :: lda
            type(c_ptr), intent(in) :: b(*)
            integer(c_int64_t), value :: ldb
            integer(c_int64_t), value :: count
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_get_matrix_batched
        end function

        function wharf_get_matrix_batched_async(rows, cols, elem_bytes, a, lda, b, ldb, count, queue) &
                bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), intent(in) :: a(*)
            integer(c_int64_t), value :: lda
            type(c_ptr), intent(in) :: b(*)
            integer(c_int64_t), value :: ldb
            integer(c_int64_t), value :: count
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_get_matrix_batched_async
        end function

        function wharf_copy_matrix_batched(rows, cols, elem_bytes, a, lda, b, ldb, count, queue) bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), intent(in) :: a(*)
            integer(c_int64_t), value :: lda
            type(c_ptr), intent(in) :: b(*)
            integer(c_int64_t), value :: ldb
            integer(c_int64_t), value :: count
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_copy_matrix_batched
        end function

        function wharf_copy_matrix_batched_async(rows, cols, elem_bytes, a, lda, b, ldb, count, queue) &
                bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), intent(in) :: a(*)
            integer(c_int64_t), value :: lda
            type(c_ptr), intent(in) :: b(*)
            integer(c_int64_t), value :: ldb
            integer(c_int64_t), value :: count
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_copy_matrix_batched_async
        end function

        function wharf_set_matrix_strided_batched(rows, cols, elem_bytes, a, lda, stride_a, b, ldb, &
                stride_b, count, queue) bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            integer(c_int64_t), value :: stride_a
            type(c_ptr), value :: b
            integer(c_int64_t), value :: ldb
            integer(c_int64_t), value :: stride_b
            integer(c_int64_t), value :: count
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_set_matrix_strided_batched
        end function

        function wharf_set_matrix_strided_batched_async(rows, cols, elem_bytes, a, lda, stride_a, b, ldb, &
                stride_b, count, queue) bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            integer(c_int64_t), value :: stride_a
            type(c_ptr), value :: b
            integer(c_int64_t), value :: ldb
            integer(c_int64_t), value :: stride_b
            integer(c_int64_t), value :: count
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_set_matrix_strided_batched_async
        end function

        function wharf_get_matrix_strided_batched(rows, cols, elem_bytes, a, lda, stride_a, b, ldb, &
                stride_b, count, queue) bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            integer(c_int64_t), value :: stride_a
            type(c_ptr), value :: b
            integer(c_int64_t), value :: ldb
            integer(c_int64_t), value :: stride_b
            integer(c_int64_t), value :: count
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_get_matrix_strided_batched
        end function

        function wharf_get_matrix_strided_batched_async(rows, cols, elem_bytes, a, lda, stride_a, b, ldb, &
                stride_b, count, queue) bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            integer(c_int64_t), value :: stride_a
            type(c_ptr), value :: b
            integer(c_int64_t), value :: ldb
            integer(c_int64_t), value :: stride_b
            integer(c_int64_t), value :: count
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_get_matrix_strided_batched_async
        end function

        function wharf_copy_matrix_strided_batched(rows, cols, elem_bytes, a, lda, stride_a, b, ldb, &
                stride_b, count, queue) bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            integer(c_int64_t), value :: stride_a
            type(c_ptr), value :: b
            integer(c_int64_t), value :: ldb
            integer(c_int64_t), value :: stride_b
            integer(c_int64_t), value :: count
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_copy_matrix_strided_batched
        end function

        function wharf_copy_matrix_strided_batched_async(rows, cols, elem_bytes, a, lda, stride_a, b, ldb, &
                stride_b, count, queue) bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            integer(c_int64_t), value :: stride_a
            type(c_ptr), value :: b
            integer(c_int64_t), value :: ldb
            integer(c_int64_t), value :: stride_b
            integer(c_int64_t), value :: count
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_copy_matrix_strided_batched_async
        end function

        function wharf_set_indexed(rank, shape, elem_bytes, axis, src, src_strides, src_indices, dst, &
                dst_strides, dst_indices, queue) bind(c)
            import
            integer(c_int32_t), value :: rank
            integer(c_int64_t), intent(in) :: shape(*)
            integer(c_int64_t), value :: elem_bytes
            integer(c_int32_t), value :: axis
            type(c_ptr), value :: src
            integer(c_int64_t), intent(in) :: src_strides(*)
            type(wharf_indices), intent(in), optional :: src_indices
            type(c_ptr), value :: dst
            integer(c_int64_t), intent(in) :: dst_strides(*)
            type(wharf_indices), intent(in), optional :: dst_indices
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_set_indexed
        end function

        function wharf_set_indexed_async(rank, shape, elem_bytes, axis, src, src_strides, src_indices, dst, &
                dst_strides, dst_indices, queue) bind(c)
            import
            integer(c_int32_t), value :: rank
            integer(c_int64_t), intent(in) :: shape(*)
            integer(c_int64_t), value :: elem_bytes
            integer(c_int32_t), value :: axis
            type(c_ptr), value :: src
            integer(c_int64_t), intent(in) :: src_strides(*)
            type(wharf_indices), intent(in), optional :: src_indices
            type(c_ptr), value :: dst
            integer(c_int64_t), intent(in) :: dst_strides(*)
            type(wharf_indices), intent(in), optional :: dst_indices
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_set_indexed_async
        end function

        function wharf_get_indexed(rank, shape, elem_bytes, axis, src, src_strides, src_indices, dst, &
                dst_strides, dst_indices, queue) bind(c)
            import
            integer(c_int32_t), value :: rank
            integer(c_int64_t), intent(in) :: shape(*)
            integer(c_int64_t), value :: elem_bytes
            integer(c_int32_t), value :: axis
            type(c_ptr), value :: src
            integer(c_int64_t), intent(in) :: src_strides(*)
            type(wharf_indices), intent(in), optional :: src_indices
            type(c_ptr), value :: dst
            integer(c_int64_t), intent(in) :: dst_strides(*)
            type(wharf_indices), intent(in), optional :: dst_indices
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_get_indexed
        end function

        function wharf_get_indexed_async(rank, shape, elem_bytes, axis, src, src_strides, src_indices, dst, &
                dst_strides, dst_indices, queue) bind(c)
            import
            integer(c_int32_t), value :: rank
            integer(c_int64_t), intent(in) :: shape(*)
            integer(c_int64_t), value :: elem_bytes
            integer(c_int32_t), value :: axis
            type(c_ptr), value :: src
            integer(c_int64_t), intent(in) :: src_strides(*)
            type(wharf_indices), intent(in), optional :: src_indices
            type(c_ptr), value :: dst
            integer(c_int64_t), intent(in) :: dst_strides(*)
            type(wharf_indices), intent(in), optional :: dst_indices
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_get_indexed_async
        end function

        function wharf_copy_indexed(rank, shape, elem_bytes, axis, src, src_strides, src_indices, dst, &
                dst_strides, dst_indices, queue) bind(c)
            import
            integer(c_int32_t), value :: rank
            integer(c_int64_t), intent(in) :: shape(*)
            integer(c_int64_t), value :: elem_bytes
            integer(c_int32_t), value :: axis
            type(c_ptr), value :: src
            integer(c_int64_t), intent(in) :: src_strides(*)
            type(wharf_indices), intent(in), optional :: src_indices
            type(c_ptr), value :: dst
            integer(c_int64_t), intent(in) :: dst_strides(*)
            type(wharf_indices), intent(in), optional :: dst_indices
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_copy_indexed
        end function

        function wharf_copy_indexed_async(rank, shape, elem_bytes, axis, src, src_strides, src_indices, dst, &
                dst_strides, dst_indices, queue) bind(c)
            import
            integer(c_int32_t), value :: rank
            integer(c_int64_t), intent(in) :: shape(*)
            integer(c_int64_t), value :: elem_bytes
            integer(c_int32_t), value :: axis
            type(c_ptr), value :: src
            integer(c_int64_t), intent(in) :: src_strides(*)
            type(wharf_indices), intent(in), optional :: src_indices
            type(c_ptr), value :: dst
            integer(c_int64_t), intent(in) :: dst_strides(*)
            type(wharf_indices), intent(in), optional :: dst_indices
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_copy_indexed_async
        end function

        function wharf_set_list(count, transfers, queue) bind(c)
            import
            integer(c_int64_t), value :: count
            type(wharf_transfer), intent(in) :: transfers(*)
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_set_list
        end function

        function wharf_set_list_async(count, transfers, queue) bind(c)
            import
            integer(c_int64_t), value :: count
            type(wharf_transfer), intent(in) :: transfers(*)
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_set_list_async
        end function

        function wharf_get_list(count, transfers, queue) bind(c)
            import
            integer(c_int64_t), value :: count
            type(wharf_transfer), intent(in) :: transfers(*)
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_get_list
        end function

        function wharf_get_list_async(count, transfers, queue) bind(c)
            import
            integer(c_int64_t), value :: count
            type(wharf_transfer), intent(in) :: transfers(*)
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_get_list_async
        end function

        function wharf_copy_list(count, transfers, queue) bind(c)
            import
            integer(c_int64_t), value :: count
            type(wharf_transfer), intent(in) :: transfers(*)
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_copy_list
        end function

        function wharf_copy_list_async(count, transfers, queue) bind(c)
            import
            integer(c_int64_t), value :: count
            type(wharf_transfer), intent(in) :: transfers(*)
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_copy_list_async
        end function

        function wharf_list_create(count, transfers, queue, list) bind(c)
            import
            integer(c_int64_t), value :: count
            type(wharf_transfer), intent(in) :: transfers(*)
            type(c_ptr), value :: queue
            type(c_ptr), intent(inout) :: list
            integer(c_int32_t) :: wharf_list_create
        end function

        function wharf_list_run(list, queue) bind(c)
            import
            type(c_ptr), value :: list
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_list_run
        end function

        function wharf_list_run_async(list, queue) bind(c)
            import
            type(c_ptr), value :: list
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_list_run_async
        end function

        function wharf_list_release(list) bind(c)
            import
            type(c_ptr), value :: list
            integer(c_int32_t) :: wharf_list_release
        end function

        function wharf_set_triangle(uplo, diag, rows, cols, elem_bytes, a, lda, b, ldb, queue) bind(c)
            import
            character(kind=c_char), value :: uplo
            character(kind=c_char), value :: diag
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: b
            integer(c_int64_t), value :: ldb
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_set_triangle
        end function

        function wharf_set_triangle_async(uplo, diag, rows, cols, elem_bytes, a, lda, b, ldb, queue) bind(c)
            import
            character(kind=c_char), value :: uplo
            character(kind=c_char), value :: diag
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: b
            integer(c_int64_t), value :: ldb
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_set_triangle_async
        end function

        function wharf_get_triangle(uplo, diag, rows, cols, elem_bytes, a, lda, b, ldb, queue) bind(c)
            import
            character(kind=c_char), value :: uplo
            character(kind=c_char), value :: diag
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: b
            integer(c_int64_t), value :: ldb
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_get_triangle
        end function

        function wharf_get_triangle_async(uplo, diag, rows, cols, elem_bytes, a, lda, b, ldb, queue) bind(c)
            import
            character(kind=c_char), value :: uplo
            character(kind=c_char), value :: diag
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: b
            integer(c_int64_t), value :: ldb
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_get_triangle_async
        end function

        function wharf_copy_triangle(uplo, diag, rows, cols, elem_bytes, a, lda, b, ldb, queue) bind(c)
            import
            character(kind=c_char), value :: uplo
            character(kind=c_char), value :: diag
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: b
            integer(c_int64_t), value :: ldb
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_copy_triangle
        end function

        function wharf_copy_triangle_async(uplo, diag, rows, cols, elem_bytes, a, lda, b, ldb, queue) &
                bind(c)
            import
            character(kind=c_char), value :: uplo
            character(kind=c_char), value :: diag
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: b
            integer(c_int64_t), value :: ldb
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_copy_triangle_async
        end function

        function wharf_set_packed(uplo, n, elem_bytes, a, lda, ap, queue) bind(c)
            import
            character(kind=c_char), value :: uplo
            integer(c_int64_t), value :: n
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: ap
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_set_packed
        end function

        function wharf_set_packed_async(uplo, n, elem_bytes, a, lda, ap, queue) bind(c)
            import
            character(kind=c_char), value :: uplo
            integer(c_int64_t), value :: n
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: ap
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_set_packed_async
        end function

        function wharf_copy_to_packed(uplo, n, elem_bytes, a, lda, ap, queue) bind(c)
            import
            character(kind=c_char), value :: uplo
            integer(c_int64_t), value :: n
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: ap
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_copy_to_packed
        end function

        function wharf_copy_to_packed_async(uplo, n, elem_bytes, a, lda, ap, queue) bind(c)
            import
            character(kind=c_char), value :: uplo
            integer(c_int64_t), value :: n
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: ap
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_copy_to_packed_async
        end function

        function wharf_get_packed(uplo, n, elem_bytes, ap, a, lda, queue) bind(c)
            import
            character(kind=c_char), value :: uplo
            integer(c_int64_t), value :: n
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: ap
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_get_packed
        end function

        function wharf_get_packed_async(uplo, n, elem_bytes, ap, a, lda, queue) bind(c)
            import
            character(kind=c_char), value :: uplo
            integer(c_int64_t), value :: n
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: ap
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_get_packed_async
        end function

        function wharf_copy_from_packed(uplo, n, elem_bytes, ap, a, lda, queue) bind(c)
            import
            character(kind=c_char), value :: uplo
            integer(c_int64_t), value :: n
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: ap
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_copy_from_packed
        end function

        function wharf_copy_from_packed_async(uplo, n, elem_bytes, ap, a, lda, queue) bind(c)
            import
            character(kind=c_char), value :: uplo
            integer(c_int64_t), value :: n
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: ap
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_copy_from_packed_async
        end function

        function wharf_set_banded(rows, cols, kl, ku, elem_bytes, a, lda, ab, ldab, queue) bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: kl
            integer(c_int64_t), value :: ku
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: ab
            integer(c_int64_t), value :: ldab
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_set_banded
        end function

        function wharf_set_banded_async(rows, cols, kl, ku, elem_bytes, a, lda, ab, ldab, queue) bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: kl
            integer(c_int64_t), value :: ku
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: ab
            integer(c_int64_t), value :: ldab
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_set_banded_async
        end function

        function wharf_copy_to_banded(rows, cols, kl, ku, elem_bytes, a, lda, ab, ldab, queue) bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: kl
            integer(c_int64_t), value :: ku
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: ab
            integer(c_int64_t), value :: ldab
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_copy_to_banded
        end function

        function wharf_copy_to_banded_async(rows, cols, kl, ku, elem_bytes, a, lda, ab, ldab, queue) bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: kl
            integer(c_int64_t), value :: ku
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: ab
            integer(c_int64_t), value :: ldab
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_copy_to_banded_async
        end function

        function wharf_get_banded(rows, cols, kl, ku, elem_bytes, ab, ldab, a, lda, queue) bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: kl
            integer(c_int64_t), value :: ku
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: ab
            integer(c_int64_t), value :: ldab
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_get_banded
        end function

        function wharf_get_banded_async(rows, cols, kl, ku, elem_bytes, ab, ldab, a, lda, queue) bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: kl
            integer(c_int64_t), value :: ku
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: ab
            integer(c_int64_t), value :: ldab
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_get_banded_async
        end function

        function wharf_copy_from_banded(rows, cols, kl, ku, elem_bytes, ab, ldab, a, lda, queue) bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: kl
            integer(c_int64_t), value :: ku
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: ab
            integer(c_int64_t), value :: ldab
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_copy_from_banded
        end function

        function wharf_copy_from_banded_async(rows, cols, kl, ku, elem_bytes, ab, ldab, a, lda, queue) &
                bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: kl
            integer(c_int64_t), value :: ku
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: ab
            integer(c_int64_t), value :: ldab
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_copy_from_banded_async
        end function

        function wharf_set_transposed(rows, cols, elem_bytes, a, lda, b, ldb, queue) bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: b
            integer(c_int64_t), value :: ldb
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_set_transposed
        end function

        function wharf_set_transposed_async(rows, cols, elem_bytes, a, lda, b, ldb, queue) bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: b
            integer(c_int64_t), value :: ldb
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_set_transposed_async
        end function

        function wharf_get_transposed(rows, cols, elem_bytes, a, lda, b, ldb, queue) bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: b
            integer(c_int64_t), value :: ldb
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_get_transposed
        end function

        function wharf_get_transposed_async(rows, cols, elem_bytes, a, lda, b, ldb, queue) bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: b
            integer(c_int64_t), value :: ldb
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_get_transposed_async
        end function

        function wharf_copy_transposed(rows, cols, elem_bytes, a, lda, b, ldb, queue) bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: b
            integer(c_int64_t), value :: ldb
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_copy_transposed
        end function

        function wharf_copy_transposed_async(rows, cols, elem_bytes, a, lda, b, ldb, queue) bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: b
            integer(c_int64_t), value :: ldb
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_copy_transposed_async
        end function

        function wharf_transpose_in_place(n, elem_bytes, a, lda, queue) bind(c)
            import
            integer(c_int64_t), value :: n
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_transpose_in_place
        end function

        function wharf_transpose_in_place_async(n, elem_bytes, a, lda, queue) bind(c)
            import
            integer(c_int64_t), value :: n
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_transpose_in_place_async
        end function

        function wharf_set_cyclic(rows, cols, elem_bytes, block_rows, block_cols, grid_rows, grid_cols, a, &
                lda, local, ldl, queues) bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: elem_bytes
            integer(c_int64_t), value :: block_rows
            integer(c_int64_t), value :: block_cols
            integer(c_int32_t), value :: grid_rows
            integer(c_int32_t), value :: grid_cols
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), intent(in) :: local(*)
            integer(c_int64_t), intent(in) :: ldl(*)
            type(c_ptr), intent(in) :: queues(*)
            integer(c_int32_t) :: wharf_set_cyclic
        end function

        function wharf_set_cyclic_async(rows, cols, elem_bytes, block_rows, block_cols, grid_rows, &
                grid_cols, a, lda, local, ldl, queues) bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: elem_bytes
            integer(c_int64_t), value :: block_rows
            integer(c_int64_t), value :: block_cols
            integer(c_int32_t), value :: grid_rows
            integer(c_int32_t), value :: grid_cols
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), intent(in) :: local(*)
            integer(c_int64_t), intent(in) :: ldl(*)
            type(c_ptr), intent(in) :: queues(*)
            integer(c_int32_t) :: wharf_set_cyclic_async
        end function

        function wharf_get_cyclic(rows, cols, elem_bytes, block_rows, block_cols, grid_rows, grid_cols, &
                local, ldl, a, lda, queues) bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: elem_bytes
            integer(c_int64_t), value :: block_rows
            integer(c_int64_t), value :: block_cols
            integer(c_int32_t), value :: grid_rows
            integer(c_int32_t), value :: grid_cols
            type(c_ptr), intent(in) :: local(*)
            integer(c_int64_t), intent(in) :: ldl(*)
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), intent(in) :: queues(*)
            integer(c_int32_t) :: wharf_get_cyclic
        end function

        function wharf_get_cyclic_async(rows, cols, elem_bytes, block_rows, block_cols, grid_rows, &
                grid_cols, local, ldl, a, lda, queues) bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: elem_bytes
            integer(c_int64_t), value :: block_rows
            integer(c_int64_t), value :: block_cols
            integer(c_int32_t), value :: grid_rows
            integer(c_int32_t), value :: grid_cols
            type(c_ptr), intent(in) :: local(*)
            integer(c_int64_t), intent(in) :: ldl(*)
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), intent(in) :: queues(*)
            integer(c_int32_t) :: wharf_get_cyclic_async
        end function

        function wharf_cyclic_local(block, devices, global, device, local) bind(c)
            import
            integer(c_int64_t), value :: block
            integer(c_int32_t), value :: devices
            integer(c_int64_t), value :: global
            integer(c_int32_t), intent(inout) :: device
            integer(c_int64_t), intent(inout) :: local
            integer(c_int32_t) :: wharf_cyclic_local
        end function

        function wharf_cyclic_global(block, devices, device, local, global) bind(c)
            import
            integer(c_int64_t), value :: block
            integer(c_int32_t), value :: devices
            integer(c_int32_t), value :: device
            integer(c_int64_t), value :: local
            integer(c_int64_t), intent(inout) :: global
            integer(c_int32_t) :: wharf_cyclic_global
        end function

        function wharf_cyclic_count(block, devices, device, n, count) bind(c)
            import
            integer(c_int64_t), value :: block
            integer(c_int32_t), value :: devices
            integer(c_int32_t), value :: device
            integer(c_int64_t), value :: n
            integer(c_int64_t), intent(inout) :: count
            integer(c_int32_t) :: wharf_cyclic_count
        end function

        function wharf_strided_batch_len(cols, lda, stride, count, elements) bind(c)
            import
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: lda
            integer(c_int64_t), value :: stride
            integer(c_int64_t), value :: count
            integer(c_int64_t), intent(inout) :: elements
            integer(c_int32_t) :: wharf_strided_batch_len
        end function

        function wharf_full_to_packed(uplo, n, elem_bytes, a, lda, ap) bind(c)
            import
            character(kind=c_char), value :: uplo
            integer(c_int64_t), value :: n
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: ap
            integer(c_int32_t) :: wharf_full_to_packed
        end function

        function wharf_packed_to_full(uplo, n, elem_bytes, ap, a, lda) bind(c)
            import
            character(kind=c_char), value :: uplo
            integer(c_int64_t), value :: n
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: ap
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            integer(c_int32_t) :: wharf_packed_to_full
        end function

        function wharf_full_to_banded(rows, cols, kl, ku, elem_bytes, a, lda, ab, ldab) bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: kl
            integer(c_int64_t), value :: ku
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: ab
            integer(c_int64_t), value :: ldab
            integer(c_int32_t) :: wharf_full_to_banded
        end function

        function wharf_banded_to_full(rows, cols, kl, ku, elem_bytes, ab, ldab, a, lda) bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: kl
            integer(c_int64_t), value :: ku
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: ab
            integer(c_int64_t), value :: ldab
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            integer(c_int32_t) :: wharf_banded_to_full
        end function

        function wharf_zero_outside_band(rows, cols, kl, ku, elem_bytes, a, lda) bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: kl
            integer(c_int64_t), value :: ku
            integer(c_int64_t), value :: elem_bytes
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            integer(c_int32_t) :: wharf_zero_outside_band
        end function

        function wharf_make_unit_diagonal(precision, uplo, n, a, lda) bind(c)
            import
            character(kind=c_char), value :: precision
            character(kind=c_char), value :: uplo
            integer(c_int64_t), value :: n
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            integer(c_int32_t) :: wharf_make_unit_diagonal
        end function

        function wharf_print_matrix(precision, rows, cols, a, lda, limit, queue, size, text, size_needed) &
                bind(c)
            import
            character(kind=c_char), value :: precision
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            integer(c_int64_t), value :: limit
            type(c_ptr), value :: queue
            integer(c_size_t), value :: size
            character(kind=c_char), intent(inout), optional :: text(*)
            integer(c_size_t), intent(inout), optional :: size_needed
            integer(c_int32_t) :: wharf_print_matrix
        end function

        function wharf_print_strided_batched(precision, rows, cols, a, lda, stride, count, limit, queue, &
                size, text, size_needed) bind(c)
            import
            character(kind=c_char), value :: precision
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            integer(c_int64_t), value :: stride
            integer(c_int64_t), value :: count
            integer(c_int64_t), value :: limit
            type(c_ptr), value :: queue
            integer(c_size_t), value :: size
            character(kind=c_char), intent(inout), optional :: text(*)
            integer(c_size_t), intent(inout), optional :: size_needed
            integer(c_int32_t) :: wharf_print_strided_batched
        end function

        function wharf_print_batched(precision, rows, cols, a, lda, count, limit, queue, size, text, &
                size_needed) bind(c)
            import
            character(kind=c_char), value :: precision
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            type(c_ptr), intent(in) :: a(*)
            integer(c_int64_t), value :: lda
            integer(c_int64_t), value :: count
            integer(c_int64_t), value :: limit
            type(c_ptr), value :: queue
            integer(c_size_t), value :: size
            character(kind=c_char), intent(inout), optional :: text(*)
            integer(c_size_t), intent(inout), optional :: size_needed
            integer(c_int32_t) :: wharf_print_batched
        end function

        function wharf_print_side_by_side(precision, rows, cols, a, lda, b, ldb, limit, queue, size, text, &
                size_needed) bind(c)
            import
            character(kind=c_char), value :: precision
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            type(c_ptr), value :: b
            integer(c_int64_t), value :: ldb
            integer(c_int64_t), value :: limit
            type(c_ptr), value :: queue
            integer(c_size_t), value :: size
            character(kind=c_char), intent(inout), optional :: text(*)
            integer(c_size_t), intent(inout), optional :: size_needed
            integer(c_int32_t) :: wharf_print_side_by_side
        end function

        function wharf_queue_create(device, properties, queue) bind(c)
            import
            integer(c_int32_t), value :: device
            integer(c_int64_t), intent(in), optional :: properties(*)
            type(c_ptr), intent(inout) :: queue
            integer(c_int32_t) :: wharf_queue_create
        end function

        function wharf_queue_create_from(device, stream, blas_handle, sparse_handle, queue) bind(c)
            import
            integer(c_int32_t), value :: device
            type(c_ptr), value :: stream
            type(c_ptr), value :: blas_handle
            type(c_ptr), value :: sparse_handle
            type(c_ptr), intent(inout) :: queue
            integer(c_int32_t) :: wharf_queue_create_from
        end function

        function wharf_queue_retain(queue) bind(c)
            import
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_queue_retain
        end function

        function wharf_queue_release(queue) bind(c)
            import
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_queue_release
        end function

        function wharf_queue_sync(queue) bind(c)
            import
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_queue_sync
        end function

        function wharf_queue_poll(queue, done) bind(c)
            import
            type(c_ptr), value :: queue
            integer(c_int32_t), intent(inout) :: done
            integer(c_int32_t) :: wharf_queue_poll
        end function

        function wharf_queue_barrier(queue) bind(c)
            import
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_queue_barrier
        end function

        function wharf_queue_get_info(queue, name, size, value, size_needed) bind(c)
            import
            type(c_ptr), value :: queue
            integer(c_int32_t), value :: name
            integer(c_size_t), value :: size
            type(c_ptr), value :: value
            integer(c_size_t), intent(inout), optional :: size_needed
            integer(c_int32_t) :: wharf_queue_get_info
        end function

        function wharf_queue_switch_flags(queue, flags, on, old_flags) bind(c)
            import
            type(c_ptr), value :: queue
            integer(c_int64_t), value :: flags
            integer(c_int32_t), value :: on
            integer(c_int64_t), intent(inout) :: old_flags
            integer(c_int32_t) :: wharf_queue_switch_flags
        end function

        function wharf_queue_next_timing(queue, start_micros, end_micros, bytes) bind(c)
            import
            type(c_ptr), value :: queue
            real(c_double), intent(inout) :: start_micros
            real(c_double), intent(inout) :: end_micros
            integer(c_size_t), intent(inout) :: bytes
            integer(c_int32_t) :: wharf_queue_next_timing
        end function

        function wharf_get_default_queue(device, queue) bind(c)
            import
            integer(c_int32_t), value :: device
            type(c_ptr), intent(inout) :: queue
            integer(c_int32_t) :: wharf_get_default_queue
        end function

        function wharf_set_default_queue(device, queue) bind(c)
            import
            integer(c_int32_t), value :: device
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_set_default_queue
        end function

        function wharf_set_queue_observer(observer, user_data) bind(c)
            import
            type(c_funptr), value :: observer
            type(c_ptr), value :: user_data
            integer(c_int32_t) :: wharf_set_queue_observer
        end function

        function wharf_queue_get_stream(queue, stream) bind(c)
            import
            type(c_ptr), value :: queue
            type(c_ptr), intent(inout) :: stream
            integer(c_int32_t) :: wharf_queue_get_stream
        end function

        function wharf_queue_set_stream(queue, stream) bind(c)
            import
            type(c_ptr), value :: queue
            type(c_ptr), value :: stream
            integer(c_int32_t) :: wharf_queue_set_stream
        end function

        function wharf_queue_get_context(queue, context) bind(c)
            import
            type(c_ptr), value :: queue
            type(c_ptr), intent(inout) :: context
            integer(c_int32_t) :: wharf_queue_get_context
        end function

        function wharf_queue_get_blas_handle(queue, handle) bind(c)
            import
            type(c_ptr), value :: queue
            type(c_ptr), intent(inout) :: handle
            integer(c_int32_t) :: wharf_queue_get_blas_handle
        end function

        function wharf_queue_get_sparse_handle(queue, handle) bind(c)
            import
            type(c_ptr), value :: queue
            type(c_ptr), intent(inout) :: handle
            integer(c_int32_t) :: wharf_queue_get_sparse_handle
        end function

        function wharf_queue_get_pointer_mode(queue, mode) bind(c)
            import
            type(c_ptr), value :: queue
            integer(c_int32_t), intent(inout) :: mode
            integer(c_int32_t) :: wharf_queue_get_pointer_mode
        end function

        function wharf_queue_set_pointer_mode(queue, mode) bind(c)
            import
            type(c_ptr), value :: queue
            integer(c_int32_t), value :: mode
            integer(c_int32_t) :: wharf_queue_set_pointer_mode
        end function

        function wharf_queue_get_workspace(queue, bytes, workspace, size) bind(c)
            import
            type(c_ptr), value :: queue
            integer(c_size_t), value :: bytes
            type(c_ptr), intent(inout) :: workspace
            integer(c_size_t), intent(inout) :: size
            integer(c_int32_t) :: wharf_queue_get_workspace
        end function

        function wharf_queue_set_workspace(queue, workspace, bytes) bind(c)
            import
            type(c_ptr), value :: queue
            type(c_ptr), value :: workspace
            integer(c_size_t), value :: bytes
            integer(c_int32_t) :: wharf_queue_set_workspace
        end function

        function wharf_queue_get_pointer_arrays(queue, entries, a, b, c) bind(c)
            import
            type(c_ptr), value :: queue
            integer(c_size_t), value :: entries
            type(c_ptr), intent(inout) :: a
            type(c_ptr), intent(inout) :: b
            type(c_ptr), intent(inout) :: c
            integer(c_int32_t) :: wharf_queue_get_pointer_arrays
        end function

        function wharf_event_create(device, flags, event) bind(c)
            import
            integer(c_int32_t), value :: device
            integer(c_int64_t), value :: flags
            type(c_ptr), intent(inout) :: event
            integer(c_int32_t) :: wharf_event_create
        end function

        function wharf_event_create_from(device, native, event) bind(c)
            import
            integer(c_int32_t), value :: device
            type(c_ptr), value :: native
            type(c_ptr), intent(inout) :: event
            integer(c_int32_t) :: wharf_event_create_from
        end function

        function wharf_event_release(event) bind(c)
            import
            type(c_ptr), value :: event
            integer(c_int32_t) :: wharf_event_release
        end function

        function wharf_event_get_native(event, native) bind(c)
            import
            type(c_ptr), value :: event
            type(c_ptr), intent(inout) :: native
            integer(c_int32_t) :: wharf_event_get_native
        end function

        function wharf_event_record(event, queue) bind(c)
            import
            type(c_ptr), value :: event
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_event_record
        end function

        function wharf_event_sync(event) bind(c)
            import
            type(c_ptr), value :: event
            integer(c_int32_t) :: wharf_event_sync
        end function

        function wharf_event_poll(event, done) bind(c)
            import
            type(c_ptr), value :: event
            integer(c_int32_t), intent(inout) :: done
            integer(c_int32_t) :: wharf_event_poll
        end function

        function wharf_queue_wait_event(queue, event) bind(c)
            import
            type(c_ptr), value :: queue
            type(c_ptr), value :: event
            integer(c_int32_t) :: wharf_queue_wait_event
        end function

        function wharf_event_elapsed(start, end, micros) bind(c)
            import
            type(c_ptr), value :: start
            type(c_ptr), value :: end
            real(c_double), intent(inout) :: micros
            integer(c_int32_t) :: wharf_event_elapsed
        end function

        function wharf_micros() bind(c)
            import
            real(c_double) :: wharf_micros
        end function

        function wharf_queue_micros(queue, micros) bind(c)
            import
            type(c_ptr), value :: queue
            real(c_double), intent(inout) :: micros
            integer(c_int32_t) :: wharf_queue_micros
        end function

        function wharf_device_micros(device, micros) bind(c)
            import
            integer(c_int32_t), value :: device
            real(c_double), intent(inout) :: micros
            integer(c_int32_t) :: wharf_device_micros
        end function

        function wharf_copy_dlpack(src, src_kind, dst, dst_kind, queue) bind(c)
            import
            type(c_ptr), value :: src
            integer(c_int32_t), value :: src_kind
            type(c_ptr), value :: dst
            integer(c_int32_t), value :: dst_kind
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_copy_dlpack
        end function

        function wharf_copy_dlpack_async(src, src_kind, dst, dst_kind, queue) bind(c)
            import
            type(c_ptr), value :: src
            integer(c_int32_t), value :: src_kind
            type(c_ptr), value :: dst
            integer(c_int32_t), value :: dst_kind
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_copy_dlpack_async
        end function

        function wharf_module_load(device, image, bytes, log, log_size, module) bind(c)
            import
            integer(c_int32_t), value :: device
            type(c_ptr), value :: image
            integer(c_size_t), value :: bytes
            character(kind=c_char), intent(inout), optional :: log(*)
            integer(c_size_t), value :: log_size
            type(c_ptr), intent(inout) :: module
            integer(c_int32_t) :: wharf_module_load
        end function

        function wharf_module_release(module) bind(c)
            import
            type(c_ptr), value :: module
            integer(c_int32_t) :: wharf_module_release
        end function

        function wharf_module_get_kernel(module, name, kernel) bind(c)
            import
            type(c_ptr), value :: module
            character(kind=c_char), intent(in) :: name(*)
            type(c_ptr), intent(inout) :: kernel
            integer(c_int32_t) :: wharf_module_get_kernel
        end function

        function wharf_kernel_release(kernel) bind(c)
            import
            type(c_ptr), value :: kernel
            integer(c_int32_t) :: wharf_kernel_release
        end function

        function wharf_kernel_launch(kernel, blocks, threads, shared_bytes, arguments, queue) bind(c)
            import
            type(c_ptr), value :: kernel
            integer(c_int32_t), intent(in) :: blocks(*)
            integer(c_int32_t), intent(in) :: threads(*)
            integer(c_int32_t), value :: shared_bytes
            type(c_ptr), intent(in) :: arguments(*)
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_kernel_launch
        end function

        function wharf_pool_configure(device, enabled, initial_bytes, max_bytes) bind(c)
            import
            integer(c_int32_t), value :: device
            integer(c_int32_t), value :: enabled
            integer(c_size_t), value :: initial_bytes
            integer(c_size_t), value :: max_bytes
            integer(c_int32_t) :: wharf_pool_configure
        end function

        function wharf_pool_trim(device, keep_bytes) bind(c)
            import
            integer(c_int32_t), value :: device
            integer(c_size_t), value :: keep_bytes
            integer(c_int32_t) :: wharf_pool_trim
        end function

        function wharf_pool_malloc(ptr, bytes, queue) bind(c)
            import
            type(c_ptr), intent(inout) :: ptr
            integer(c_size_t), value :: bytes
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_pool_malloc
        end function

        function wharf_pool_free(ptr, queue) bind(c)
            import
            type(c_ptr), value :: ptr
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_pool_free
        end function

        function wharf_cast_vector(n, src_type, x, incx, dst_type, y, incy, scale, overflowed, queue) &
                bind(c)
            import
            integer(c_int64_t), value :: n
            integer(c_int32_t), value :: src_type
            type(c_ptr), value :: x
            integer(c_int64_t), value :: incx
            integer(c_int32_t), value :: dst_type
            type(c_ptr), value :: y
            integer(c_int64_t), value :: incy
            type(wharf_scale), intent(in), optional :: scale
            integer(c_int32_t), intent(inout), optional :: overflowed
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_cast_vector
        end function

        function wharf_cast_vector_async(n, src_type, x, incx, dst_type, y, incy, scale, queue) bind(c)
            import
            integer(c_int64_t), value :: n
            integer(c_int32_t), value :: src_type
            type(c_ptr), value :: x
            integer(c_int64_t), value :: incx
            integer(c_int32_t), value :: dst_type
            type(c_ptr), value :: y
            integer(c_int64_t), value :: incy
            type(wharf_scale), intent(in), optional :: scale
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_cast_vector_async
        end function

        function wharf_cast_vector_buffered(n, src_type, x, incx, dst_type, y, incy, scale, queue) bind(c)
            import
            integer(c_int64_t), value :: n
            integer(c_int32_t), value :: src_type
            type(c_ptr), value :: x
            integer(c_int64_t), value :: incx
            integer(c_int32_t), value :: dst_type
            type(c_ptr), value :: y
            integer(c_int64_t), value :: incy
            type(wharf_scale), intent(in), optional :: scale
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_cast_vector_buffered
        end function

        function wharf_cast_matrix(rows, cols, src_type, a, lda, dst_type, b, ldb, scale, overflowed, queue) &
                bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int32_t), value :: src_type
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            integer(c_int32_t), value :: dst_type
            type(c_ptr), value :: b
            integer(c_int64_t), value :: ldb
            type(wharf_scale), intent(in), optional :: scale
            integer(c_int32_t), intent(inout), optional :: overflowed
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_cast_matrix
        end function

        function wharf_cast_matrix_async(rows, cols, src_type, a, lda, dst_type, b, ldb, scale, queue) &
                bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int32_t), value :: src_type
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            integer(c_int32_t), value :: dst_type
            type(c_ptr), value :: b
            integer(c_int64_t), value :: ldb
            type(wharf_scale), intent(in), optional :: scale
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_cast_matrix_async
        end function

        function wharf_cast_matrix_buffered(rows, cols, src_type, a, lda, dst_type, b, ldb, scale, queue) &
                bind(c)
            import
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int32_t), value :: src_type
            type(c_ptr), value :: a
            integer(c_int64_t), value :: lda
            integer(c_int32_t), value :: dst_type
            type(c_ptr), value :: b
            integer(c_int64_t), value :: ldb
            type(wharf_scale), intent(in), optional :: scale
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_cast_matrix_buffered
        end function

        function wharf_cast_strided(rank, shape, src_type, src, src_strides, dst_type, dst, dst_strides, &
                scale, overflowed, queue) bind(c)
            import
            integer(c_int32_t), value :: rank
            integer(c_int64_t), intent(in) :: shape(*)
            integer(c_int32_t), value :: src_type
            type(c_ptr), value :: src
            integer(c_int64_t), intent(in) :: src_strides(*)
            integer(c_int32_t), value :: dst_type
            type(c_ptr), value :: dst
            integer(c_int64_t), intent(in) :: dst_strides(*)
            type(wharf_scale), intent(in), optional :: scale
            integer(c_int32_t), intent(inout), optional :: overflowed
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_cast_strided
        end function

        function wharf_cast_strided_async(rank, shape, src_type, src, src_strides, dst_type, dst, &
                dst_strides, scale, queue) bind(c)
            import
            integer(c_int32_t), value :: rank
            integer(c_int64_t), intent(in) :: shape(*)
            integer(c_int32_t), value :: src_type
            type(c_ptr), value :: src
            integer(c_int64_t), intent(in) :: src_strides(*)
            integer(c_int32_t), value :: dst_type
            type(c_ptr), value :: dst
            integer(c_int64_t), intent(in) :: dst_strides(*)
            type(wharf_scale), intent(in), optional :: scale
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_cast_strided_async
        end function

        function wharf_cast_strided_buffered(rank, shape, src_type, src, src_strides, dst_type, dst, &
                dst_strides, scale, queue) bind(c)
            import
            integer(c_int32_t), value :: rank
            integer(c_int64_t), intent(in) :: shape(*)
            integer(c_int32_t), value :: src_type
            type(c_ptr), value :: src
            integer(c_int64_t), intent(in) :: src_strides(*)
            integer(c_int32_t), value :: dst_type
            type(c_ptr), value :: dst
            integer(c_int64_t), intent(in) :: dst_strides(*)
            type(wharf_scale), intent(in), optional :: scale
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_cast_strided_buffered
        end function

        function wharf_cast_dlpack(src, src_kind, dst, dst_kind, scale, overflowed, queue) bind(c)
            import
            type(c_ptr), value :: src
            integer(c_int32_t), value :: src_kind
            type(c_ptr), value :: dst
            integer(c_int32_t), value :: dst_kind
            type(wharf_scale), intent(in), optional :: scale
            integer(c_int32_t), intent(inout), optional :: overflowed
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_cast_dlpack
        end function

        function wharf_cast_dlpack_async(src, src_kind, dst, dst_kind, scale, queue) bind(c)
            import
            type(c_ptr), value :: src
            integer(c_int32_t), value :: src_kind
            type(c_ptr), value :: dst
            integer(c_int32_t), value :: dst_kind
            type(wharf_scale), intent(in), optional :: scale
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_cast_dlpack_async
        end function

        function wharf_cast_dlpack_buffered(src, src_kind, dst, dst_kind, scale, queue) bind(c)
            import
            type(c_ptr), value :: src
            integer(c_int32_t), value :: src_kind
            type(c_ptr), value :: dst
            integer(c_int32_t), value :: dst_kind
            type(wharf_scale), intent(in), optional :: scale
            type(c_ptr), value :: queue
            integer(c_int32_t) :: wharf_cast_dlpack_buffered
        end function
    end interface

contains

    function wharf_status_string(status) result(text)
        integer(c_int32_t), value :: status
        character(:), allocatable :: text
        interface
            function in_c(status) bind(c, name="wharf_status_string")
                import
                integer(c_int32_t), value :: status
                type(c_ptr) :: in_c
            end function
        end interface
        call copy_string(in_c(status), text)
    end function

    function wharf_last_error() result(text)
        character(:), allocatable :: text
        interface
            function in_c() bind(c, name="wharf_last_error")
                import
                type(c_ptr) :: in_c
            end function
        end interface
        call copy_string(in_c(), text)
    end function

    function wharf_version() result(text)
        character(:), allocatable :: text
        interface
            function in_c() bind(c, name="wharf_version")
                import
                type(c_ptr) :: in_c
            end function
        end interface
        call copy_string(in_c(), text)
    end function

    subroutine copy_string(c_string, text)
        type(c_ptr), value :: c_string
        character(:), allocatable, intent(out) :: text
        character(kind=c_char), pointer :: letters(:)
        interface
            function strlen(string) bind(c)
                import
                type(c_ptr), value :: string
                integer(c_size_t) :: strlen
            end function
        end interface
        call c_f_pointer(c_string, letters, [strlen(c_string)])
        text = transfer(letters, repeat(" ", size(letters)))
    end subroutine
end module
