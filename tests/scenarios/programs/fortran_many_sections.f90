! So many requests on array sections are pending at once that a quadratic cost misses the deadline.
program many_sections
    use mpi_f08
    implicit none
    integer, parameter :: many = 300000
    integer, allocatable, asynchronous :: table(:, :)
    type(MPI_Request), allocatable :: requests(:)
    integer :: i

    call MPI_Init()
    allocate(table(3, many), source=0)
    allocate(requests(many))
    do i = 1, many
        call MPI_Irecv(table(1:3:2, i), 2, MPI_INTEGER, 0, 0, MPI_COMM_SELF, requests(i))
    end do
    do i = 1, many
        call MPI_Send([i, -i], 2, MPI_INTEGER, 0, 0, MPI_COMM_SELF)
    end do
    call MPI_Waitall(many, requests, MPI_STATUSES_IGNORE)
    do i = 1, many
        if (any(table(:, i) /= [i, 0, -i])) error stop 'a section has the wrong data'
    end do
    call MPI_Finalize()
end program
