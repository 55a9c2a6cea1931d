c     The names that MPI 3.0 removed, whose addresses are default integers.
      program removed
      implicit none
      include 'mpif.h'
      integer e, x(7), y(3), first, last, t, n(3), handler, seen
      integer lengths(2), at(2), types(2)
      common /errors/ seen
      external record
      data x /0, 1, 2, 3, 4, 5, 6/, lengths /1, 1/
      call MPI_INIT(e)
      n = -1
      call MPI_TYPE_EXTENT(MPI_INTEGER, n(1), e)
      if (n(1) .ne. 4 .or. n(2) .ne. -1) stop 1
      call MPI_ADDRESS(x(1), first, e)
      call MPI_ADDRESS(x(4), last, e)
      at = (/ 0, last - first /)
      types = (/ MPI_INTEGER, MPI_UB /)
      call MPI_TYPE_STRUCT(2, lengths, at, types, t, e)
      call MPI_TYPE_COMMIT(t, e)
      call MPI_SENDRECV(x, 3, t, 0, 0, y, 3, MPI_INTEGER, 0, 0,
     &     MPI_COMM_SELF, MPI_STATUS_IGNORE, e)
      if (any(y .ne. (/ 0, 3, 6 /))) stop 2
      at = (/ -8, 12 /)
      call MPI_TYPE_HINDEXED(2, lengths, at, MPI_INTEGER, t, e)
      call MPI_TYPE_LB(t, n(1), e)
      call MPI_TYPE_UB(t, n(2), e)
      call MPI_TYPE_HVECTOR(2, 1, -20, MPI_INTEGER, t, e)
      call MPI_TYPE_LB(t, n(3), e)
      if (any(n .ne. (/ -8, 16, -20 /))) stop 3
      call MPI_ERRHANDLER_CREATE(record, handler, e)
      call MPI_ERRHANDLER_SET(MPI_COMM_SELF, handler, e)
      call MPI_ERRHANDLER_GET(MPI_COMM_SELF, t, e)
      call MPI_BCAST(x, 1, MPI_INTEGER, 5, MPI_COMM_SELF, e)
      if (t .ne. handler .or. seen .ne. MPI_ERR_ROOT) stop 4
      call MPI_FINALIZE(e)
      end

      subroutine record(comm, code)
      include 'mpif.h'
      integer comm, code, seen
      common /errors/ seen
      if (comm .eq. MPI_COMM_SELF) seen = code
      end
