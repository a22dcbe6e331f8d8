! Sends an array section to the device, and brings a row of it back into a derived type's component.
program sections
    use, intrinsic :: iso_c_binding
    use wharf
    implicit none

    type particle
        real(c_double) :: x = 0, y = 0
    end type

    integer, parameter :: n = 64
    real(c_double), allocatable, asynchronous :: a(:, :, :)
    type(particle) :: p(n)
    real(c_double), pointer :: on_device(:, :)
    type(c_ptr) :: memory, queue
    integer :: i, wrong

    a = reshape([(real(i, c_double), i=1, n*n*4)], [n, n, 4])

    ! With no GPU, this setting runs the program on host memory.
    call check(wharf_init_with([integer(c_int64_t) :: WHARF_SETTING_BACKEND, WHARF_BACKEND_GPU_OR_HOST, 0], &
                               c_null_funptr, c_null_ptr))
    call check(wharf_queue_create(0, queue=queue))

    ! The pointer gives device memory a shape. The host may take its sections, but not read them.
    call check(wharf_malloc(memory, n/2*n*c_sizeof(0.0_c_double)))
    call c_f_pointer(memory, on_device, [n/2, n])

    call check(wharf_set_array_async(a(2:n:2, :, 3), on_device, queue))
    call check(wharf_get_array(on_device(5, n:1:-1), p(:)%y, queue))

    call check(wharf_free(memory))
    call check(wharf_queue_release(queue))
    call check(wharf_finalize())

    wrong = count(nint(p%y) /= nint(a(10, n:1:-1, 3)) .or. nint(p%x) /= 0)
    print "(i0, a, i0, a)", wrong, " of ", n, " particles are wrong."
    if (wrong > 0) error stop

contains

    subroutine check(status)
        integer(c_int32_t), intent(in) :: status
        if (status /= WHARF_SUCCESS) error stop wharf_last_error()
    end subroutine
end program
