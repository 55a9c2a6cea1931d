/* The constructors of communicators whose members know each other already. Each gives a reference, or NULL
 * for MPI_COMM_NULL, and an explained error.
 *
 * Context ids are derived, so a constructor communicates only to learn what the others passed. As under any
 * ULFM, a failure during the call may give some members the communicator and others an error. Call with the
 * global lock held. */
#pragma once

#include "core/constructor/create.h"
#include "core/constructor/dup.h"
#include "core/constructor/intercomm_merge.h"
#include "core/constructor/split.h"
