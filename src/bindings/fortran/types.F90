! The handle and status types, and the procedures that are not in the API table. Both MPI modules use this one.
module exeunt_mpi_types
    implicit none

    type, bind(C) :: MPI_Status
        integer :: MPI_SOURCE, MPI_TAG, MPI_ERROR
        integer :: MPI_internal(5)
    end type

#include "handle_types.f90"

    interface MPI_Sizeof
        subroutine exeunt_sizeof(x, size, ierror)
            type(*), dimension(..), intent(in) :: x
            integer, intent(out) :: size
            integer, optional, intent(out) :: ierror
        end subroutine
    end interface

    interface
        subroutine MPI_F_sync_reg(buf)
            !GCC$ ATTRIBUTES NO_ARG_CHECK :: buf
            type(*), dimension(*) :: buf
        end subroutine

        subroutine MPI_Status_f2f08(f_status, f08_status, ierror)
            import :: MPI_Status
            integer, intent(in) :: f_status(8)
            type(MPI_Status), intent(out) :: f08_status
            integer, optional, intent(out) :: ierror
        end subroutine

        subroutine MPI_Status_f082f(f08_status, f_status, ierror)
            import :: MPI_Status
            type(MPI_Status), intent(in) :: f08_status
            integer, intent(out) :: f_status(8)
            integer, optional, intent(out) :: ierror
        end subroutine
    end interface

contains

#include "handle_comparisons.f90"

end module
