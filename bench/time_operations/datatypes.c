/* Derived datatypes, each with BYTES of data in up to twice that extent. */
#include "operation.h"

#include <stdlib.h>

enum { ROW_DOUBLES = 8 };

static MPI_Datatype type;

static void send_type(void)
{
    ping_pong(1, type);
}

static void pack_and_unpack(void)
{
    MPI_Pack(sent, 1, type, received, bytes, &(int){0}, comm);
    MPI_Unpack(received, bytes, &(int){0}, sent, 1, type, comm);
}

/* Every other double. */
static void open_vector(void)
{
    MPI_Type_vector(bytes / 8, 1, 2, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
}

/* Blocks of one and of three doubles in turn. */
static void open_indexed(void)
{
    int count = bytes / 16;
    int *lengths = calloc(2 * (size_t)count, sizeof *lengths), *places = lengths + count;
    for (int i = 0; i < count; i++) {
        lengths[i] = i % 2 ? 3 : 1;
        places[i] = 4 * i;
    }
    MPI_Type_indexed(count, lengths, places, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
    free(lengths);
}

/* An array of structures with holes: an int, three doubles and a float. */
static void open_struct(void)
{
    MPI_Datatype one;
    MPI_Type_create_struct(3, (int[]){1, 3, 1}, (MPI_Aint[]){0, 8, 32},
                           (MPI_Datatype[]){MPI_INT, MPI_DOUBLE, MPI_FLOAT}, &one);
    MPI_Type_contiguous(bytes / 32, one, &type);
    MPI_Type_commit(&type);
    MPI_Type_free(&one);
}

/* The left half of a matrix. */
static void open_subarray(void)
{
    int rows = bytes / 8 / ROW_DOUBLES;
    MPI_Type_create_subarray(2, (int[]){rows, 2 * ROW_DOUBLES}, (int[]){rows, ROW_DOUBLES}, (int[]){0, 0},
                             MPI_ORDER_C, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
}

static void free_type(void)
{
    MPI_Type_free(&type);
}

static void commit_and_free(void)
{
    open_indexed();
    free_type();
}

const struct operation datatype_operations[] = {
    {"strided", send_type, 2, open_vector, free_type},
    {"indexed", send_type, 2, open_indexed, free_type},
    {"struct", send_type, 2, open_struct, free_type},
    {"subarray", send_type, 2, open_subarray, free_type},
    {"pack", pack_and_unpack, 2, open_vector, free_type},
    {"type_commit", commit_and_free, 1, NULL, NULL},
    {0},
};
