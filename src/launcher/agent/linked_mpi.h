/* Finds which MPI library a program will load, without running it. Only the main thread may call. */
#pragma once

#include "launcher/common/string_list.h"

enum linked_mpi {
    LINKED_TO_UNKNOWN, /* a shell script, a wrapper, or a program that uses no MPI or another */
    LINKED_TO_EXEUNT,
    LINKED_TO_OPEN_MPI, /* only if the program itself names the library */
    LINKED_TO_MPICH,    /* or to another library of its ABI */
};

/* The names by which programs load the libraries of MPICH's ABI. The list ends with NULL. */
extern const char *const mpich_library_names[];

/* `program` is an absolute path. For Python, or a script that names it after "#!", the answer is that for the
 * mpi4py in its prefix. */
enum linked_mpi linked_mpi_find(const char *program, const struct string_list *environment);
