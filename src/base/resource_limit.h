/* The text for a system call that failed, with the resource limit that was reached, if one was. Any thread
 * may call this. It keeps errno, and it works when memory or descriptors have run out. */
#pragma once

#include <stdint.h>

/* What the call asked for. The same errno value means different limits for different requests. */
enum limit_request {
    LIMIT_DESCRIPTOR,    /* open, socket, accept, pipe, eventfd, ..., and any call not listed below */
    LIMIT_TASK,          /* pthread_create, fork, posix_spawn; bytes: the size of the new stack */
    LIMIT_MEMORY,        /* malloc, mmap; bytes: how many were asked for */
    LIMIT_LOCKED_MEMORY, /* mlock, registration with a network card; bytes: how many were asked for */
    LIMIT_FILE_SIZE,     /* write, ftruncate, fallocate; bytes: the size that the file was to have */
};

struct limit_text {
    char text[256];
};

/* Returns the system's text for the errno value, such as "Too many open files (the limit on descriptors,
 * ulimit -n, is 36)". A limit is named only if its value and the process's use of it account for the error.
 * Pass 0 for bytes that are not known. The result lasts to the end of the statement, so it can be used in
 * place: printf("cannot open %s: %s", path, limit_explain(errno, LIMIT_DESCRIPTOR, 0).text); */
struct limit_text limit_explain(int error, enum limit_request request, uint64_t bytes);
