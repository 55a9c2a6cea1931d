! A library that passes every argument that MPI knows by its address. One of the macros INCLUDE_FILE, MODULE_MPI and
! MODULE_F08 picks the binding. On 2 ranks.
#ifdef MODULE_F08
#define HANDLE(kind) type(kind)
#else
#define HANDLE(kind) integer
#endif

subroutine pass_special_arguments() bind(C)
#if defined(MODULE_F08)
    use mpi_f08
#elif defined(MODULE_MPI)
    use mpi
#endif
    use, intrinsic :: iso_c_binding, only: c_ptr
    implicit none
#ifdef INCLUDE_FILE
    include 'mpif.h'
#endif
    integer :: rank, e

    call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
    call in_place()
    call bottom()
    call ignored_statuses()
    call automatic_buffer()
    call weights()
    call spawning()

contains

    subroutine in_place()
        integer :: total
        total = 5
        call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, e)
        if (total /= 10) error stop 'MPI_IN_PLACE'
    end subroutine

    subroutine bottom()
        HANDLE(MPI_Datatype) :: absolute
        integer(MPI_ADDRESS_KIND) :: address(1)
        integer, volatile :: number
        call MPI_Get_address(MPI_BOTTOM, address(1), e)
        if (address(1) /= 0) error stop 'the address of MPI_BOTTOM'
        number = 7 + rank
        call MPI_Get_address(number, address(1), e)
        call MPI_Type_create_hindexed_block(1, 1, address, MPI_INTEGER, absolute, e)
        call MPI_Type_commit(absolute, e)
        call MPI_Bcast(MPI_BOTTOM, 1, absolute, 1, MPI_COMM_WORLD, e)
        if (number /= 8) error stop 'MPI_BOTTOM'
        call MPI_Type_free(absolute, e)
    end subroutine

    subroutine ignored_statuses()
        HANDLE(MPI_Request) :: requests(2)
        integer :: number
        call MPI_Sendrecv(rank, 1, MPI_INTEGER, 0, 9, number, 1, MPI_INTEGER, 0, 9, MPI_COMM_SELF, MPI_STATUS_IGNORE, e)
        if (any(transfer(MPI_STATUS_IGNORE, [0]) /= 0)) error stop 'MPI_STATUS_IGNORE'
        call MPI_Irecv(number, 1, MPI_INTEGER, 0, 9, MPI_COMM_SELF, requests(1), e)
        call MPI_Isend(rank, 1, MPI_INTEGER, 0, 9, MPI_COMM_SELF, requests(2), e)
        call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, e)
        if (any(transfer(MPI_STATUSES_IGNORE, [0]) /= 0)) error stop 'MPI_STATUSES_IGNORE'
    end subroutine

    ! As an ordinary buffer of no bytes, it would have no room for the message.
    subroutine automatic_buffer()
        type(c_ptr) :: detached
        integer :: number, bytes
        call MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0, e)
        call MPI_Bsend(rank, 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF, e)
        call MPI_Recv(number, 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE, e)
        call MPI_Buffer_detach(detached, bytes, e)
        if (number /= rank) error stop 'MPI_BUFFER_AUTOMATIC'
    end subroutine

    subroutine weights()
        HANDLE(MPI_Comm) :: graph
        integer :: sources, destinations
        logical :: weighted
        call MPI_Dist_graph_create_adjacent(MPI_COMM_SELF, 1, [0], MPI_UNWEIGHTED, 1, [0], MPI_UNWEIGHTED, &
                                            MPI_INFO_NULL, .false., graph, e)
        call MPI_Dist_graph_neighbors_count(graph, sources, destinations, weighted, e)
        if (weighted) error stop 'MPI_UNWEIGHTED'
        call MPI_Comm_free(graph, e)
        call MPI_Dist_graph_create_adjacent(MPI_COMM_SELF, 0, [0], MPI_WEIGHTS_EMPTY, 0, [0], MPI_WEIGHTS_EMPTY, &
                                            MPI_INFO_NULL, .false., graph, e)
        call MPI_Dist_graph_neighbors_count(graph, sources, destinations, weighted, e)
        if (.not. weighted) error stop 'MPI_WEIGHTS_EMPTY'
        call MPI_Comm_free(graph, e)
    end subroutine

    ! The child fails if it gets an argument.
    subroutine spawning()
        HANDLE(MPI_Comm) :: child
        MPI_ERRCODES_IGNORE(1) = -1
        call MPI_Comm_spawn('./child', MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, child, &
                            MPI_ERRCODES_IGNORE, e)
        if (MPI_ERRCODES_IGNORE(1) /= -1) error stop 'MPI_ERRCODES_IGNORE'
        call MPI_Comm_disconnect(child, e)
        call MPI_Comm_spawn_multiple(1, ['./child'], MPI_ARGVS_NULL, [1], [MPI_INFO_NULL], 0, MPI_COMM_WORLD, child, &
                                     MPI_ERRCODES_IGNORE, e)
        call MPI_Comm_disconnect(child, e)
    end subroutine

end subroutine
