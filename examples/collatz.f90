! Looks for a number whose Collatz sequence takes more than 450 steps. The first rank that finds one and claims the
! quit writes it to a file, which it leaves open, and quits.
program collatz
    use mpi_f08
    use mpi_f08_ext
    use, intrinsic :: iso_fortran_env, only: int64
    implicit none
    integer :: rank, ranks, unit
    integer(int64) :: start

    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks)
    start = rank + 1
    do while (steps(start) <= 450)
        start = start + ranks
    end do
    call MPIX_Quit_claim(MPI_COMM_WORLD)
    open(newunit=unit, file='collatz.txt', status='replace')
    write(unit, '(i0, " takes ", i0, " steps")') start, steps(start)
    call MPIX_Quit(MPI_COMM_WORLD, 0)

contains

    integer function steps(first)
        integer(int64), intent(in) :: first
        integer(int64) :: n
        n = first
        steps = 0
        do while (n /= 1)
            n = merge(n / 2, 3 * n + 1, mod(n, 2_int64) == 0)
            steps = steps + 1
        end do
    end function
end program
