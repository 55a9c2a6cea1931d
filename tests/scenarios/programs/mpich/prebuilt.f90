! Stands for a Fortran binary that was built with MPICH. It declares what it needs of that ABI by itself.

! A variable of mpi_f08.
module mpi_f08_link_constants
    integer, bind(C, name="MPIR_F08_MPI_IN_PLACE") :: f08_in_place
end module

module mpich_values
    integer, parameter :: world = int(z'44000000'), self = int(z'44000001'), integer_type = int(z'4c00041b')
    integer, parameter :: sum = int(z'58000003'), request_null = int(z'2c000000'), info_null = int(z'1c000000')
    integer, parameter :: host = int(z'64400004'), proc_null = -1, any_source = -2, any_tag = -1
    integer, parameter :: err_root = 7, create = 1, write_only = 4, delete_on_close = 16
    integer :: bottom, in_place, status_ignore(5), seen
    common /mpipriv1/ bottom, in_place, status_ignore
contains
    subroutine append(in, inout, length, datatype)
        integer :: in, inout, length, datatype
        if (length == 1 .and. datatype == integer_type) inout = 10 * in + inout
    end subroutine

    subroutine record(comm, code)
        integer :: comm, code
        if (comm == self) seen = code
    end subroutine

    subroutine double(comm, key, state, value, copy, keep, error)
        integer :: comm, key, error
        integer(8) :: state, value, copy
        logical :: keep
        copy = 2 * value
        keep = comm == self
        error = 0
    end subroutine
end module

program prebuilt
    use mpich_values
    use mpi_f08_link_constants
    implicit none
    interface
        subroutine mpi_allreduce_f08ts(from, to, count, datatype, op, comm, error)
            type(*), dimension(..) :: from, to
            integer :: count, datatype, op, comm
            integer, optional :: error
        end subroutine
    end interface
    external mpi_comm_null_delete_fn
    integer :: e, rank, n, op, key, copy, request, status(5), file, grid(4)
    integer(8) :: value
    logical :: found

    call mpi_init(e)
    call mpi_comm_rank(world, rank, e)
    n = rank + 1
    call mpi_op_create(append, .false., op, e)
    call mpi_allreduce(in_place, n, 1, integer_type, op, world, e)
    if (n /= 12) stop 1

    call mpi_isend(n, 1, integer_type, 0, 8, self, request, e)
    call mpi_recv(copy, 1, integer_type, any_source, any_tag, self, status, e)
    status_ignore = 3
    call mpi_wait(request, status_ignore, e)
    if (status(3) /= 0 .or. status(4) /= 8 .or. request /= request_null .or. any(status_ignore /= 3)) stop 2

    call mpi_comm_get_attr(world, host, value, found, e)
    if (.not. found .or. value /= proc_null) stop 3
    call mpi_comm_create_keyval(double, mpi_comm_null_delete_fn, key, 0_8, e)
    call mpi_comm_set_attr(self, key, 2_8**40, e)
    call mpi_comm_dup(self, copy, e)
    call mpi_comm_get_attr(copy, key, value, found, e)
    if (.not. found .or. value /= 2_8**41) stop 4

    call mpi_comm_create_errhandler(record, op, e)
    call mpi_comm_set_errhandler(self, op, e)
    call mpi_bcast(n, 1, integer_type, 5, self, e)
    if (e /= err_root .or. seen /= err_root) stop 5

    call mpi_file_open(world, 'data', create + write_only + delete_on_close, info_null, file, e)
    call mpi_file_get_amode(file, n, e)
    call mpi_file_close(file, e)
    if (n /= create + write_only + delete_on_close .or. file /= 0) stop 6

    grid = [1, 2, 3, 4]
    call mpi_allreduce_f08ts(f08_in_place, grid(1::2), 2, integer_type, sum, world)
    if (any(grid /= [2, 2, 6, 4])) stop 7
    call mpi_finalize(e)
end program
