/* The wire protocol of PMI-1: on a stream socket, one line of KEY=VALUE words answers each such line. Flux's
 * RFC 13 describes it. The caller owns the socket and every buffer, and makes one call at a time. Nothing
 * here allocates memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Slurm takes no longer line. */
enum { PMI1_LINE_BYTES = 1024 };

struct pmi1_line {
    char text[PMI1_LINE_BYTES]; /* without the newline */
};

/* Returns 0 or an errno value, which is EPIPE if the launcher has closed the connection. */
int pmi1_send(int socket, const char *request);

/* Sends the request, and waits for the answer until the deadline of clock_now. Returns as pmi1_send does, or
 * ETIMEDOUT, or EPROTO if the answer is not `cmd=COMMAND` or reports an error. */
int pmi1_call(int socket, const char *request, const char *command, int64_t deadline,
              struct pmi1_line *answer);

/* The value of the word with this key, which lasts to the next space; NULL if there is none. */
const char *pmi1_find(const struct pmi1_line *line, const char *key, size_t *length);
/* The same for a decimal number. */
long pmi1_number(const struct pmi1_line *line, const char *key, long otherwise);
