/* Tells a build of mpi4py that the MPIX_ names of fault tolerance exist. mpi.h includes this file in
 * extensions of Python.
 *
 * mpi4py does not probe for them. It sets these macros for the libraries that it knows by name, and for any
 * other it compiles substitutes that never see a failure. */
#ifndef EXEUNT_MPI4PY_FEATURES_H
#define EXEUNT_MPI4PY_FEATURES_H

#define PyMPI_HAVE_MPIX_ERR_PROC_FAILED 1
#define PyMPI_HAVE_MPIX_ERR_PROC_FAILED_PENDING 1
#define PyMPI_HAVE_MPIX_ERR_REVOKED 1
#define PyMPI_HAVE_MPIX_Comm_ack_failed 1
#define PyMPI_HAVE_MPIX_Comm_agree 1
#define PyMPI_HAVE_MPIX_Comm_get_failed 1
#define PyMPI_HAVE_MPIX_Comm_iagree 1
#define PyMPI_HAVE_MPIX_Comm_is_revoked 1
#define PyMPI_HAVE_MPIX_Comm_ishrink 1
#define PyMPI_HAVE_MPIX_Comm_revoke 1
#define PyMPI_HAVE_MPIX_Comm_shrink 1

#endif
