/* Programs written for other MPI libraries look here for the fault-tolerance extensions. Exeunt declares
 * them in mpi.h. */
#ifndef EXEUNT_MPI_EXT_H
#define EXEUNT_MPI_EXT_H

#include "mpi.h"

#endif
