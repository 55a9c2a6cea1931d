/* A program's own places for fault injection, and its phases. See MPIX_Fault_point(3). */
#ifndef MPIX_FAULT_H
#define MPIX_FAULT_H

#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The room for the name of a point, with its terminator. */
#define MPIX_MAX_FAULT_POINT_NAME 64

/* Local. The faults with point=NAME fire here, and the event log notes that the phase of this name begins. */
int MPIX_Fault_point(const char *name);

int PMPIX_Fault_point(const char *name);

#ifdef __cplusplus
}
#endif

#endif
