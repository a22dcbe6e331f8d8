! Tests the Fortran module, with Fortran's own assignments as the oracle. Link it with spy.c.
module tests
    use, intrinsic :: iso_c_binding
    use wharf
    implicit none

    type particle
        integer(c_int64_t) :: x, y
        character(3) :: tag
    end type

    integer(c_size_t), parameter :: DEVICE_BYTES = 2**20
    type(c_ptr), bind(c) :: seen_src, seen_dst
    type(c_ptr) :: memory, queue

contains

    subroutine expect(holds, what)
        logical, intent(in) :: holds
        character(*), intent(in) :: what
        if (.not. holds) error stop "failed: "//what
    end subroutine

    subroutine ok(status)
        integer(c_int32_t), intent(in) :: status
        if (status /= WHARF_SUCCESS) error stop wharf_last_error()
    end subroutine

    subroutine fails(status, expected, words)
        integer(c_int32_t), intent(in) :: status, expected
        character(*), intent(in) :: words
        character(:), allocatable :: message
        message = wharf_last_error()
        call expect(status == expected .and. index(message, words) > 0, words//", but: "//message)
    end subroutine

    ! The call succeeded, and the library was given these very elements.
    subroutine arrived(status, src, dst)
        integer(c_int32_t), intent(in) :: status
        type(c_ptr), intent(in) :: src, dst
        call ok(status)
        call expect(c_associated(seen_src, src) .and. c_associated(seen_dst, dst), "no temporary")
    end subroutine

    subroutine sections_on_both_sides_move_in_place_and_leave_the_gaps()
        integer, target, asynchronous :: a(8, 5, 3), back(6, 9)
        integer :: model(6, 9), whole(6, 9), i
        integer, pointer :: d(:, :)
        a = reshape([(i, i=1, size(a))], shape(a))
        call c_f_pointer(memory, d, shape(model))
        call ok(wharf_fill_array(-1, d))
        model = -1

        call arrived(wharf_set_array(a(2:8:2, :, 3), d(5:2:-1, ::2)), c_loc(a(2, 1, 3)), c_loc(d(5, 1)))
        model(5:2:-1, ::2) = a(2:8:2, :, 3)
        call arrived(wharf_set_array_async(a(8, 5:1:-2, 1), d(1, 2:4), queue), c_loc(a(8, 5, 1)), c_loc(d(1, 2)))
        model(1, 2:4) = a(8, 5:1:-2, 1)
        call arrived(wharf_copy_array(d(2:, 1), d(6, 9:5:-1), queue), c_loc(d(2, 1)), c_loc(d(6, 9)))
        model(6, 9:5:-1) = model(2:, 1)
        call arrived(wharf_copy_array_async(d(3, :8), d(3, 2:), queue), c_loc(d(3, 1)), c_loc(d(3, 2)))
        model(3, 2:) = model(3, :8)
        call ok(wharf_fill_array_async(7, d(::5, 1), queue))
        model(::5, 1) = 7

        back = 0
        call arrived(wharf_get_array_async(d(:3, :), back(6:1:-2, :), queue), c_loc(d(1, 1)), c_loc(back(6, 1)))
        call ok(wharf_queue_sync(queue))
        call expect(all(back(6:1:-2, :) == model(:3, :)) .and. all(back(::2, :) == 0), "a section came back")
        call ok(wharf_get_array(d, whole))
        call expect(all(whole == model), "the device agrees with the model")
    end subroutine

    subroutine components_and_whole_structures_move_in_place()
        type(particle), target, asynchronous :: p(6)
        type(particle), allocatable, target :: q(:)
        type(particle), pointer :: dp(:)
        integer(c_int64_t), pointer :: d(:)
        integer :: i
        p = [(particle(i, 10*i, "p"//achar(48 + i)), i=1, 6)]
        allocate (q(6), source=particle(0, 0, ""))
        call c_f_pointer(memory, d, [6])
        call arrived(wharf_set_array_async(p(:)%y, d, queue), c_loc(p(1)%y), memory)
        call arrived(wharf_get_array(d, q(6:1:-1)%x, queue), memory, c_loc(q(6)%x))
        call expect(all(q(6:1:-1)%x == p%y) .and. all(q%y == 0), "a component came back")

        call c_f_pointer(memory, dp, [3])
        call arrived(wharf_set_array(p(::2), dp), c_loc(p(1)), memory)
        call arrived(wharf_get_array(dp(:)%tag, q(2::2)%tag), c_loc(dp(1)%tag), c_loc(q(2)%tag))
        call expect(all(q(2::2)%tag == p(::2)%tag) .and. all(q(::2)%tag == ""), "text came back")
    end subroutine

    ! Enqueues a copy that takes far longer than a call does, so that the next transfer has to wait.
    subroutine keep_the_queue_busy()
        integer(c_int8_t), allocatable, target, asynchronous, save :: ballast(:, :)
        if (.not. allocated(ballast)) allocate (ballast(3, 2**22), source=0_c_int8_t)
        call ok(wharf_copy_array_async(ballast(1, :), ballast(2, 2**22:1:-1), queue))
    end subroutine

    subroutine a_buffered_upload_has_read_its_source_when_it_returns()
        integer(c_int64_t), parameter :: one = 1, two = 2, four = 4
        integer(c_int32_t), target, volatile :: a(4, 2)
        integer(c_int32_t), pointer :: d(:, :)
        integer(c_int32_t) :: back(4, 5)
        integer :: i, form
        call c_f_pointer(memory, d, shape(back))
        call ok(wharf_fill_array(0, d, queue))
        do form = 1, 4
            a = reshape([(10*form + i, i=1, 8)], shape(a))
            call keep_the_queue_busy()
            select case (form)
            case (1)
                call arrived(wharf_set_array_buffered(a(4:1:-1, 2), d(:, 1), queue), c_loc(a(4, 2)), memory)
            case (2)
                call ok(wharf_set_vector_buffered(four, four, c_loc(a), two, c_loc(d(1, 2)), one, queue))
            case (3)
                call ok(wharf_set_matrix_buffered(two, two, four, c_loc(a), four, c_loc(d(1, 3)), two, queue))
            case (4)
                call ok(wharf_set_strided_buffered(1, [two], four, c_loc(a), [16*one], c_loc(d(1, 4)), [8*one], queue))
            end select
            a = -1
        end do
        call ok(wharf_set_array_buffered(2*a(:, 1), d(:, 5), queue))
        call ok(wharf_get_array(d, back, queue))
        call expect(all([back] == [18, 17, 16, 15, 21, 23, 25, 27, 31, 32, 35, 36, 41, 0, 45, 0, -2, -2, -2, -2]), &
                    "each upload has its source's values at the call")
        call fails(wharf_set_array_buffered(a, d), WHARF_INVALID_SIZE, "wharf_set_array_buffered: in dimension 2")
        call fails(wharf_set_array_buffered(d, back), WHARF_INVALID_POINTER, "wharf_set_strided_buffered")
    end subroutine

    subroutine a_live_queue_can_be_kept_to_the_copy_engines()
        integer(c_int64_t) :: old
        call ok(wharf_queue_switch_flags(queue, WHARF_QUEUE_COPY_ENGINES_ONLY, 1, old))
        call expect(old == 0, "the flag starts off")
        call components_and_whole_structures_move_in_place()
        call ok(wharf_queue_switch_flags(queue, WHARF_QUEUE_COPY_ENGINES_ONLY, 0, old))
        call expect(old == WHARF_QUEUE_COPY_ENGINES_ONLY, "the flag was switched on")
    end subroutine

    subroutine ranks_from_0_to_8_move()
        integer(c_int16_t), target :: a(3, 2, 3, 2, 3, 2, 3, 2), back(2, 2, 2, 2, 2, 2, 2, 2), one
        integer(c_int16_t), pointer :: d(:, :, :, :, :, :, :, :)
        integer :: i
        a = reshape([(int(i, c_int16_t), i=1, size(a))], shape(a))
        call c_f_pointer(memory, d, shape(back))
        call arrived(wharf_set_array(a(::2, :, 2:, :, 3:1:-2, :, :2, :), d), c_loc(a(1, 1, 2, 1, 3, 1, 1, 1)), memory)
        call ok(wharf_get_array(d, back))
        call expect(all(back == a(::2, :, 2:, :, 3:1:-2, :, :2, :)), "rank 8")
        call ok(wharf_get_array(d(2, 2, 2, 2, 2, 2, 2, 2), one))
        call expect(one == back(2, 2, 2, 2, 2, 2, 2, 2), "rank 0")
    end subroutine

    subroutine described_sections_make_a_list()
        integer, target :: faces(4, 2)
        integer, pointer :: d(:, :)
        type(wharf_transfer) :: members(2)
        type(c_ptr) :: list
        integer :: i
        call c_f_pointer(memory, d, [4, 4])
        call ok(wharf_set_array(reshape([(i, i=1, 16)], [4, 4]), d))
        call ok(wharf_describe_arrays(d(1, :), faces(:, 1), members(1)))
        call ok(wharf_describe_arrays(d(:, 4), faces(:, 2), members(2)))
        call ok(wharf_list_create(2_c_int64_t, members, queue, list))
        call ok(wharf_list_run(list, queue))
        call ok(wharf_list_release(list))
        call expect(all([faces] == [1, 5, 9, 13, 13, 14, 15, 16]), "the list ran")
    end subroutine

    subroutine arrays_that_do_not_go_together_are_refused(unsized, one)
        integer :: unsized(2, *), a(2, 3), nine(1, 1, 1, 1, 1, 1, 1, 1, 1)
        integer, intent(in) :: one
        integer(c_int16_t) :: short(2, 3)
        integer, pointer :: d(:, :)
        call c_f_pointer(memory, d, [2, 3])
        call fails(wharf_get_array(d(:, :2), a), WHARF_INVALID_SIZE, &
                   "wharf_get_array: in dimension 2, src has 2 elements and dst 3")
        call fails(wharf_get_array(d(:, 1), a), WHARF_INVALID_SIZE, "src has rank 1 and dst 2")
        call fails(wharf_get_array(d, short), WHARF_INVALID_SIZE, "src has elements of 4 bytes and dst of 2")
        call fails(wharf_fill_array(d, a), WHARF_INVALID_SIZE, "src must be a scalar")
        call fails(wharf_fill_array(0, nine), WHARF_INVALID_SIZE, "dst has rank 9")
        call fails(wharf_set_array(unsized, d), WHARF_INVALID_SIZE, "src has an assumed size")
        call fails(wharf_fill_array(0, unsized), WHARF_INVALID_SIZE, "dst has an assumed size")
        call fails(wharf_set_array(d, a), WHARF_INVALID_POINTER, "wharf_set_strided")
        call ok(wharf_set_array(unsized(:, :3), d))
        ! Empty sections, of which gfortran describes the second as it does an assumed size.
        call ok(wharf_get_array(d(:, 9:one), a(:, 2:one)))
        call ok(wharf_get_array(d(:, 3:one), a(:, 2:one)))
    end subroutine

    subroutine casts_convert_as_assignments_do()
        real(c_double) :: a(6, 3)
        real(c_float), pointer :: d(:, :)
        complex(c_double_complex), asynchronous :: z(3, 3)
        integer(c_int16_t) :: halves(2)
        logical(c_bool) :: overflowed, mask(3)
        type(particle) :: p(3)
        integer :: i
        call c_f_pointer(memory, d, [3, 3])
        a = reshape([(i/7.0_c_double, i=0, 17)], shape(a))

        call ok(wharf_cast_array_buffered(a(5:1:-2, :), d, queue))
        call ok(wharf_cast_array_async(d, z, queue))
        call ok(wharf_queue_sync(queue))
        call expect(all(abs(z - real(a(5:1:-2, :), c_float)) <= 0), "doubles, floats and complex")
        call ok(wharf_cast_array(d(:, 1), mask))
        call expect(logical(all(mask .eqv. [.true., .true., .false.])), "logicals")

        p = particle(7, 7, "tag")
        call ok(wharf_cast_array([1.5, 2.5, 3.5], p(:)%y, scale=[2d0, 4d0, 6d0], offset=1d0, dim=1, overflowed=overflowed))
        call expect(all(p(:)%y == [4, 11, 22] .and. p(:)%x == 7 .and. .not. overflowed), "a scale")
        call ok(wharf_cast_array([1.0, 1e5], halves, dst_type=WHARF_DTYPE_F16, overflowed=overflowed))
        call expect(all(halves == [15360, 31744] .and. overflowed), "halves")

        call fails(wharf_cast_array(z, d), WHARF_INVALID_VALUE, "complex source")
        call fails(wharf_cast_array(p, mask), WHARF_NOT_SUPPORTED, "src has a type that no cast knows")
        call fails(wharf_cast_array(d, z, src_type=WHARF_DTYPE_F64), WHARF_INVALID_SIZE, "src_type of 8")
        call fails(wharf_cast_array(d, z, dst_type=99), WHARF_INVALID_VALUE, "dst_type is 99")
        call fails(wharf_cast_array(d, z, scale=[1d0], dim=2), WHARF_INVALID_SIZE, "where 3 are needed")
        call fails(wharf_cast_array(d, z, offset=[1d0, 2d0, 3d0]), WHARF_INVALID_SIZE, "index of dim")
        call fails(wharf_cast_array(d, z, scale=1d0, dim=3), WHARF_INVALID_VALUE, "dim is 3")
    end subroutine

    subroutine each_kind_of_argument_reaches_the_plain_calls()
        integer(c_int64_t), parameter :: two = 2, three = 3, four = 4
        integer(c_int32_t), target :: a(3, 3), packed(6), picked(2), which(2), devices(1)
        integer(c_int64_t), target :: flags
        type(wharf_device_properties) :: properties
        type(c_ptr) :: other, event
        character(kind=c_char, len=2000) :: report
        integer(c_size_t) :: bytes
        real(c_double) :: micros
        integer :: i
        a = reshape([(i, i=1, 9)], shape(a))
        call ok(wharf_set_packed("U", three, four, c_loc(a), three, memory, c_null_ptr))
        call ok(wharf_get_matrix_batched(three, two, four, [memory], three, [c_loc(packed)], three, 1_c_int64_t, queue))
        call expect(all(packed == [1, 4, 5, 7, 8, 9]), "letters, and arrays of pointers")
        which = [5, 1]
        call ok(wharf_get_indexed(1, [two], four, 0, memory, [four], wharf_indices(c_loc(which), four, 6), &
                                  c_loc(picked), [four], queue=queue))
        call expect(all(picked == [9, 4]), "structs, given and left out")

        properties%size = c_sizeof(properties)
        call ok(wharf_device_get_properties(0, properties))
        call expect(all(properties%architecture(:5) == ["h", "o", "s", "t", c_null_char]), "a struct as a result")
        call ok(wharf_device_list(c_sizeof(devices), devices))
        call ok(wharf_get_report(len(report, c_size_t), report, bytes))
        call expect(devices(1) == 0, "an array as a result")
        call expect(index(report(:bytes), wharf_version()) > 0, "text as a result")
        call expect(wharf_status_string(WHARF_INVALID_SIZE) == "invalid size", "a string")

        call ok(wharf_queue_create(0, [WHARF_QUEUE_FLAGS, WHARF_QUEUE_PROFILING, 0_c_int64_t], other))
        call ok(wharf_queue_get_info(other, WHARF_QUEUE_INFO_FLAGS, c_sizeof(flags), c_loc(flags)))
        call expect(flags == WHARF_QUEUE_PROFILING, "properties and queries")
        call ok(wharf_event_create(0, WHARF_EVENT_TIMED, event))
        call ok(wharf_event_record(event, other))
        call ok(wharf_event_release(event))
        call ok(wharf_queue_micros(other, micros))
        call expect(micros <= wharf_micros(), "reals")
        call ok(wharf_queue_release(other))
        call fails(wharf_fill_array(0, a, other), WHARF_INVALID_HANDLE, "queue")
    end subroutine
end module

program run
    use tests
    implicit none
    integer :: a(2, 3) = 0
    call fails(wharf_init_with([integer(c_int64_t) :: WHARF_SETTING_WAIT, WHARF_WAIT_SLEEP + 1, 0], &
                               c_null_funptr, c_null_ptr), WHARF_INVALID_VALUE, "WHARF_SETTING_WAIT is 2")
    call ok(wharf_init_with([integer(c_int64_t) :: WHARF_SETTING_BACKEND, WHARF_BACKEND_HOST, &
                             WHARF_SETTING_WAIT, WHARF_WAIT_SPIN, 0], c_null_funptr, c_null_ptr))
    call ok(wharf_queue_create(0, queue=queue))
    call ok(wharf_malloc(memory, DEVICE_BYTES))

    call sections_on_both_sides_move_in_place_and_leave_the_gaps()
    call components_and_whole_structures_move_in_place()
    call a_buffered_upload_has_read_its_source_when_it_returns()
    call a_live_queue_can_be_kept_to_the_copy_engines()
    call ranks_from_0_to_8_move()
    call described_sections_make_a_list()
    call arrays_that_do_not_go_together_are_refused(a, 1)
    call casts_convert_as_assignments_do()
    call each_kind_of_argument_reaches_the_plain_calls()

    call ok(wharf_free(memory))
    call ok(wharf_queue_release(queue))
    call ok(wharf_finalize())
    print "(a)", "The Fortran module passes."
end program
