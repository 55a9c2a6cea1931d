! The loop of a solver, with its state in local variables. The optimizer of a release build must not keep
! them in registers across the calls that save and restore them.
program fortran_checkpoints
    implicit none
    character(16) :: binding
    call get_command_argument(1, binding)
    if (binding == "f08") call with_mpi_f08()
    if (binding == "mpi") call with_mpi()
end program

subroutine with_mpi_f08()
    use mpi_f08
    implicit none
    integer, target :: step
    real(8), allocatable, target :: cells(:, :)
    integer(MPI_COUNT_KIND) :: count
    integer :: error, length
    character(MPI_MAX_ERROR_STRING) :: text
    logical :: found, due

    call MPI_Init()
    call MPIX_Checkpoint_get_count(MPI_COMM_WORLD, "cells", MPI_DOUBLE_PRECISION, count)
    if (count == MPI_UNDEFINED) count = 6
    allocate(cells(2, count / 2))

    call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN)
    call MPIX_Checkpoint_protect("row", cells(1, :), 3, MPI_DOUBLE_PRECISION, error)
    call MPI_Error_string(error, text, length)
    if (index(text, "not contiguous") == 0) error stop "a scattered section was protected"

    call MPIX_Checkpoint_protect("step   ", step, 1, MPI_INTEGER)
    call MPIX_Checkpoint_protect("cells", cells, count, MPI_DOUBLE_PRECISION)
    step = 0
    cells = 1
    call MPIX_Checkpoint_restore(MPI_COMM_WORLD, found)
    print "(l1, 1x, i0)", found, step + 0
    do while (step < 5)
        call MPIX_Checkpoint_due(MPI_COMM_WORLD, due)
        if (due) call MPIX_Checkpoint_save(MPI_COMM_WORLD)
        cells = 2 * cells
        step = step + 1
    end do
    print "(i0)", nint(sum(cells))
    call MPI_Finalize()
end subroutine

subroutine with_mpi()
    use mpi
    implicit none
    integer, target :: step
    real(8), target :: cells(6)
    integer :: error
    logical :: found, due

    call MPI_Init(error)
    call MPIX_Checkpoint_protect("step", step, 1, MPI_INTEGER, error)
    call MPIX_Checkpoint_protect("cells", cells, 6, MPI_DOUBLE_PRECISION, error)
    step = 0
    cells = 1
    call MPIX_Checkpoint_restore(MPI_COMM_WORLD, found, error)
    print "(l1, 1x, i0)", found, step + 0
    do while (step < 5)
        call MPIX_Checkpoint_due(MPI_COMM_WORLD, due, error)
        if (due) call MPIX_Checkpoint_save(MPI_COMM_WORLD, error)
        cells = 2 * cells
        step = step + 1
    end do
    print "(i0)", nint(sum(cells))
    call MPI_Finalize(error)
end subroutine
