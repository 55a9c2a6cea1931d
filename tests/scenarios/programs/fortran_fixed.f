c     mpif.h in the fixed source form: callbacks, strings, special addresses.
      program fixed
      implicit none
      include 'mpif.h'
      integer e, rank, n, op, key, dup, info, i, found, x(2), q(2)
      integer types(1), one(1), whole, st(MPI_STATUS_SIZE)
      integer(MPI_ADDRESS_KIND) at(1), val
      character*20 text
      volatile val
      logical flag
      external append, count_call, describe
      call MPI_INIT(e)
      call MPI_COMM_RANK(MPI_COMM_WORLD, rank, e)
      n = rank + 1
      call MPI_OP_CREATE(append, .false., op, e)
      call MPI_ALLREDUCE(MPI_IN_PLACE, n, 1, MPI_INTEGER, op,
     &     MPI_COMM_WORLD, e)
      if (n .ne. 12) stop 1
      val = 2_MPI_ADDRESS_KIND**40
      call MPI_COMM_CREATE_KEYVAL(MPI_COMM_DUP_FN,
     &     MPI_COMM_NULL_DELETE_FN, key, val, e)
      call MPI_COMM_SET_ATTR(MPI_COMM_WORLD, key, val + 5, e)
      call MPI_COMM_DUP(MPI_COMM_WORLD, dup, e)
      call MPI_COMM_GET_ATTR(dup, key, val, flag, e)
      if (.not. flag .or. val - 5 .ne. 2_MPI_ADDRESS_KIND**40) stop 2
      call MPI_ATTR_GET(MPI_COMM_WORLD, MPI_TAG_UB, i, flag, e)
      if (i .lt. 32767) stop 3
      call MPI_INFO_CREATE(info, e)
      call MPI_INFO_SET(info, '  key ', ' two words  ', e)
      i = 20
      call MPI_INFO_GET_STRING(info, 'key', i, text, flag, e)
      if (i .ne. 9 .or. text .ne. 'two words') stop 4
      call MPI_GET_ADDRESS(x(2), at(1), e)
      one(1) = 1
      types(1) = MPI_INTEGER
      call MPI_TYPE_CREATE_STRUCT(1, one, at, types, whole, e)
      call MPI_TYPE_COMMIT(whole, e)
      q(1) = MPI_REQUEST_NULL
      call MPI_IRECV(MPI_BOTTOM, 1, whole, 1 - rank, 7, dup, q(2), e)
      call MPI_SEND(rank, 1, MPI_INTEGER, 1 - rank, 7, dup, e)
      call MPI_WAITANY(2, q, found, st, e)
      call MPI_F_SYNC_REG(x)
      if (found .ne. 2 .or. q(2) .ne. MPI_REQUEST_NULL) stop 5
      if (x(2) .ne. 1 - rank .or. st(MPI_TAG) .ne. 7) stop 6
      call MPI_COMM_FREE(dup, e)
      if (dup .ne. MPI_COMM_NULL .or. MPI_WTIME() .le. 0) stop 7
      val = 40
      call MPI_GREQUEST_START(describe, count_call, count_call, val,
     &     q(1), e)
      call MPI_GREQUEST_COMPLETE(q(1), e)
      call MPI_WAIT(q(1), st, e)
      if (val .ne. 41 .or. st(MPI_TAG) .ne. 40) stop 9
      call MPI_FINALIZE(e)
      end

      subroutine describe(state, st, e)
      include 'mpif.h'
      integer(MPI_ADDRESS_KIND) state
      integer st(MPI_STATUS_SIZE), e
      st(MPI_TAG) = int(state)
      e = MPI_SUCCESS
      end

      subroutine count_call(state, e)
      include 'mpif.h'
      integer(MPI_ADDRESS_KIND) state
      integer e
      state = state + 1
      e = MPI_SUCCESS
      end

      subroutine append(left, right, n, datatype)
      include 'mpif.h'
      integer left, right, n, datatype
      if (n .ne. 1 .or. datatype .ne. MPI_INTEGER) stop 8
      right = 10 * left + right
      end
