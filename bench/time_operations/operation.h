/* What the families of operations share. main.c sets the variables before it opens a case. */
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

enum { WINDOW = 64, MOST_RANKS = 256 };

struct operation {
    const char *name; /* NULL ends a family */
    void (*run)(void);
    int count; /* of operations in one run; 0 for `bytes` of them */
    void (*open)(void), (*close)(void);
};

extern const struct operation point_to_point_operations[], datatype_operations[], collective_operations[],
    window_operations[], file_operations[], object_operations[];

extern MPI_Comm comm;
extern int rank, size, bytes;
/* Each has room for `bytes` times the greater of `size` and the operation's count, and twice that. */
extern char *sent, *received;

/* Whether the case's name has +OPTION. */
bool has_option(const char *option);
/* Of two ranks: rank 0 sends and then receives, and rank 1 answers. */
void ping_pong(int count, MPI_Datatype type);
