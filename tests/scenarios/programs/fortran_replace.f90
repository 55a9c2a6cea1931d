! Replaces a failed rank, with the provisional names. Prints the rank, whether it is new, the sum of the ranks and the
! number of failures that it has seen.

! These two must compile: they stand for programs that have their own procedures of those names.
module own_names_with_mpi
    use mpi
    use mpi_ext
contains
    subroutine MPI_Comm_revoke(comm, ierror)
        integer :: comm, ierror
        call MPIX_Comm_revoke(comm, ierror)
    end subroutine
end module

module own_names_with_mpi_f08
    use mpi_f08
    use mpi_f08_ext
contains
    subroutine MPI_Comm_revoke(comm)
        type(MPI_Comm) :: comm
        call MPIX_Comm_revoke(comm)
    end subroutine
end module

subroutine acknowledge_with_mpi(comm, count)
    use mpi
    implicit none
    integer :: comm, count, ierror
    call MPI_Comm_ack_failed(comm, 3, count, ierror)
    if (ierror /= MPI_SUCCESS) error stop 1
end subroutine

program fortran_replace
    use mpi_f08
    use mpi_f08_ext
    use mpi_f08_provisional
    implicit none
    type(MPI_Comm) :: comm
    type(MPI_Group) :: failed
    integer :: rank, total, ierror, failures, acknowledged
    logical :: is_new

    call MPI_Init()
    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN)
    call MPIX_Comm_get_repaired(comm)
    is_new = comm /= MPI_COMM_NULL
    failures = 0
    if (.not. is_new) then
        call MPI_Barrier(MPI_COMM_WORLD, ierror)
        call MPI_Comm_revoke(MPI_COMM_WORLD)
        call MPIX_Comm_replace(MPI_COMM_WORLD, comm)
        call MPI_Comm_get_failed(MPI_COMM_WORLD, failed)
        call MPI_Group_size(failed, failures)
        call acknowledge_with_mpi(MPI_COMM_WORLD%MPI_VAL, acknowledged)
        if (acknowledged /= failures) error stop 2
    end if
    call MPI_Comm_rank(comm, rank)
    call MPI_Allreduce(rank, total, 1, MPI_INTEGER, MPI_SUM, comm)
    print '(i0, 1x, l1, 1x, i0, 1x, i0)', rank, is_new, total, failures
    call MPI_Finalize()
end program
