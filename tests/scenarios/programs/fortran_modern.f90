! mpi_f08 and the mpi module. The argument names the case.
program modern
    use mpi_f08
    use mpi_f08_ext
    implicit none
    procedure(MPIX_Termination_function) :: last_words
    character(20) :: case
    integer :: rank, unit, ticket

    call get_command_argument(1, case)
    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    select case (case)
    case ('sections')
        call sections
    case ('recovery')
        call recovery
    case ('spawn')
        call spawn(trim(case))
    case ('quit')
        if (rank == 0) call MPIX_Termination_set_handler(last_words, 42_MPI_ADDRESS_KIND)
        call MPI_Barrier(MPI_COMM_WORLD)
        if (rank == 1) then
            open(newunit=unit, file='scratch')
            call MPIX_Cleanup_register_path('scratch  ', ticket)
            open(newunit=unit, file='answer')
            write(unit, '(a)') 'buffered'
            call MPIX_Quit(MPI_COMM_WORLD, 0)
        end if
    case ('stop')
        if (rank == 1) stop
    case ('error_stop')
        if (rank == 1) error stop 9
    end select
    call MPI_Finalize()

contains

    subroutine sections
        integer, asynchronous :: a(6, 4), b(12), exposed(4)
        integer :: i, round
        type(MPI_Request) :: requests(2)
        type(MPI_Win) :: win
        call MPI_Recv_init(b(12:1:-2), 4, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, requests(1))
        call MPI_Send_init(a(2:6:3, 1:4:2), 4_MPI_COUNT_KIND, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, requests(2))
        do round = 1, 2
            a = reshape([(round * i, i = 1, 24)], shape(a))
            b = 0
            call MPI_Startall(2, requests)
            b(2) = -1
            call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
            if (any(b(12:6:-2) /= round * [2, 5, 14, 17]) .or. b(2) /= -1 .or. any(b(1:11:2) /= 0)) error stop 1
        end do
        call MPI_Request_free(requests(1))
        call MPI_Iallreduce(a(1, :), b(1:12:3), 4, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, requests(1))
        call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
        if (any(b(1:12:3) /= 2 * a(1, :)) .or. requests(1) /= MPI_REQUEST_NULL) error stop 2
        exposed = [1, 2, 3, 4] * (rank + 1)
        call MPI_Win_create(exposed, 16_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win)
        call MPI_Win_fence(0, win)
        call MPI_Get(a(3, :), 4, MPI_INTEGER, 1 - rank, 0_MPI_ADDRESS_KIND, 4, MPI_INTEGER, win)
        call MPI_Win_fence(0, win)
        if (any(a(3, :) /= [1, 2, 3, 4] * (2 - rank))) error stop 3
        call MPI_Win_free(win)
    end subroutine

    subroutine recovery
        type(MPI_Comm), asynchronous :: survivors
        type(MPI_Request) :: request
        integer :: error, size, flag
        call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN)
        call MPI_Barrier(MPI_COMM_WORLD, error)
        if (error /= MPIX_ERR_PROC_FAILED) error stop 4
        survivors = MPI_COMM_SELF
        call MPI_Comm_split(MPI_COMM_WORLD, 0, 0, survivors, error)
        if (error == MPI_SUCCESS .or. survivors /= MPI_COMM_NULL) error stop 4
        call MPIX_Comm_ishrink(MPI_COMM_WORLD, survivors, request)
        call MPI_Wait(request, MPI_STATUS_IGNORE)
        call MPI_Comm_size(survivors, size)
        flag = 6 + rank
        call MPIX_Comm_agree(survivors, flag)
        print '(i0, 1x, i0)', size, flag
    end subroutine
end program

subroutine spawn(case)
    use mpi
    implicit none
    character(*) :: case
    character(200) :: programs(2), argvs(2, 3), word
    integer :: other, error
    call MPI_Comm_get_parent(other, error)
    if (other == MPI_COMM_NULL) then
        call get_command_argument(0, programs(1))
        programs(2) = programs(1)
        argvs(:, 1) = case
        argvs(:, 2) = [' one', 'two ']
        argvs(:, 3) = ''
        call MPI_Comm_spawn_multiple(2, programs, argvs, [1, 1], [MPI_INFO_NULL, MPI_INFO_NULL], 0, MPI_COMM_WORLD, &
                                     other, MPI_ERRCODES_IGNORE, error)
    else
        call get_command_argument(2, word)
        print '(a)', trim(word)
    end if
end subroutine

subroutine last_words(cause, origin, status, extra_state)
    use mpi_f08
    integer :: cause, origin, status
    integer(MPI_ADDRESS_KIND) :: extra_state
    if (cause == MPIX_CAUSE_QUIT) print '(a, 3(1x, i0))', 'told', origin, status, extra_state
end subroutine
