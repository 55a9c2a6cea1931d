! Passes a point through each module, the second time with a name that Fortran has padded.
subroutine pass_with_mpi()
    use mpi
    implicit none
    character(len=20) :: name = "step"
    integer :: error
    call MPIX_Fault_point(name, error)
    print "(i0)", error
end subroutine

program fortran_fault_point
    use mpi_f08
    implicit none
    call MPI_Init()
    call MPIX_Fault_point("step")
    call pass_with_mpi()
    call MPI_Finalize()
end program
