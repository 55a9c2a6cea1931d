! What special_arguments.F90 spawns.
program child
    use mpi
    implicit none
    integer :: parent, e
    if (command_argument_count() /= 0) error stop 'MPI_ARGV_NULL'
    call MPI_Init(e)
    call MPI_Comm_get_parent(parent, e)
    call MPI_Comm_disconnect(parent, e)
    call MPI_Finalize(e)
end program
