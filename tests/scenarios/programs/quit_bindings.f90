! quit_bindings all|from_signal|all_legacy: rank 0 leaves a line in the buffer of an open unit, and quits.
program quit_bindings
    use mpi_f08
    use mpi_f08_ext
    implicit none
    character(len=16) :: how
    integer :: rank, unit, nothing
    external :: quit_all_legacy

    call get_command_argument(1, how)
    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    if (rank == 0) then
        open (newunit=unit, file='answer')
        write (unit, '(a)') 'buffered'
        select case (how)
        case ('all')
            call MPIX_Quit_all(7)
        case ('from_signal')
            call MPIX_Quit_from_signal(MPI_COMM_WORLD, 7)
        case ('all_legacy')
            call quit_all_legacy()
        end select
    end if
    call MPI_Recv(nothing, 1, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
end program

subroutine quit_all_legacy()
    use mpi_ext
    implicit none
    integer :: ierror

    call MPIX_Quit_all(7, ierror)
end subroutine
