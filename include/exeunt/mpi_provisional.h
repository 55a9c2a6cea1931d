/* Functions that the MPI Forum has voted in for the next version of the standard. Each is the same as its
 * MPIX_ form. mpi.h includes this file.
 *
 * Programs that were written before them may define these names, also as static functions or macros. An
 * ordinary prototype would conflict with that, so each compiler gets a kind of declaration that gives way to
 * the program's own. A name that is a macro is left alone. */
#ifndef EXEUNT_MPI_PROVISIONAL_H
#define EXEUNT_MPI_PROVISIONAL_H

/* The first parameter is a communicator; `rest` declares the others, and `arguments` names all. */
#if defined(__cplusplus)
/* A function is preferred to a template. */
#define EXEUNT_PROVISIONAL(name, rest, arguments)               \
    int exeunt_##name(MPI_Comm comm rest) __asm__(#name);       \
    extern "C++" template <class Comm> int name(Comm comm rest) \
    {                                                           \
        return exeunt_##name arguments;                         \
    }
#elif defined(__clang__)
/* The overload that needs no conversion is preferred. */
#define EXEUNT_PROVISIONAL(name, rest, arguments) \
    __attribute__((__overloadable__)) int name(const struct MPI_ABI_Comm *comm rest) __asm__(#name);
#else
/* GCC lets any definition take the place of an extern inline function. */
#define EXEUNT_PROVISIONAL(name, rest, arguments) \
    extern __inline__ __attribute__((__gnu_inline__)) int name(MPI_Comm comm rest);
#endif

#define EXEUNT_REVOKE_PARAMETERS
#define EXEUNT_GET_FAILED_PARAMETERS , MPI_Group *failedgrp
#define EXEUNT_ACK_FAILED_PARAMETERS , int num_to_ack, int *num_acked

#ifndef MPI_Comm_revoke
EXEUNT_PROVISIONAL(MPI_Comm_revoke, EXEUNT_REVOKE_PARAMETERS, (comm))
#endif
#ifndef MPI_Comm_get_failed
EXEUNT_PROVISIONAL(MPI_Comm_get_failed, EXEUNT_GET_FAILED_PARAMETERS, (comm, failedgrp))
#endif
#ifndef MPI_Comm_ack_failed
EXEUNT_PROVISIONAL(MPI_Comm_ack_failed, EXEUNT_ACK_FAILED_PARAMETERS, (comm, num_to_ack, num_acked))
#endif

#undef EXEUNT_PROVISIONAL
#undef EXEUNT_REVOKE_PARAMETERS
#undef EXEUNT_GET_FAILED_PARAMETERS
#undef EXEUNT_ACK_FAILED_PARAMETERS

int PMPI_Comm_revoke(MPI_Comm comm);
int PMPI_Comm_get_failed(MPI_Comm comm, MPI_Group *failedgrp);
int PMPI_Comm_ack_failed(MPI_Comm comm, int num_to_ack, int *num_acked);

#endif
