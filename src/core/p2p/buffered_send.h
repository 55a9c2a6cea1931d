/* Buffered sends, and the buffers that users attach for them to the process, a communicator or a session.
 *
 * An attached buffer is a budget: messages are copied to memory of the library's own, so none is refused
 * because the buffer is fragmented. Where a function takes an owner, NULL stands for the process. Errors are
 * explained. Call with the global lock held. */
#pragma once

#include "core/engine/transfer.h"

struct comm;

/* What a message costs beyond its data: MPI_BSEND_OVERHEAD, unless the program is of another ABI. */
extern int buffered_overhead;

/* Fails with MPI_ERR_BUFFER if there is no room. */
int buffered_send(const struct buffer *buffer, int destination, int tag, struct comm *comm);

int buffered_attach(void *owner, void *address, MPI_Count size);
int buffered_detach(void *owner, void *address_out, MPI_Count *size);
/* With a request it does not block. */
int buffered_flush(void *owner, struct request **request);
/* For a process or session that finalizes: drops the buffer without a flush. Its messages are still sent. */
void buffered_drop(void *owner);
