/* The arguments that made a datatype, kept for MPI_Type_get_contents. They belong to that datatype, and hold
 * a reference to each old type among them. Call with the global lock held. */
#pragma once

#include "base/compiler.h"
#include "core/datatype/constructor_common.h"
#include "core/runtime/count_array.h"

/* The arrays of MPI_Type_get_contents_c. */
enum contents_array { CONTENTS_INTEGERS, CONTENTS_ADDRESSES, CONTENTS_LARGE_COUNTS, CONTENTS_ARRAYS };

struct constructor_args {
    int combiner;
    MPI_Count lengths[CONTENTS_ARRAYS];
    MPI_Count *numbers[CONTENTS_ARRAYS];
    MPI_Count datatype_count;
    struct datatype *datatypes[];
};

/* One argument of a constructor, and the array in which it is reported. */
struct constructor_arg {
    enum contents_array array;
    MPI_Count length;
    struct counts values;
};

static inline struct constructor_arg arg_values(enum contents_array array, MPI_Count length,
                                                struct counts values)
{
    return (struct constructor_arg){.array = array, .length = length, .values = values};
}

static inline struct constructor_arg arg_ints(MPI_Count length, const int values[])
{
    return arg_values(CONTENTS_INTEGERS, length, (struct counts){.values = values});
}

/* One number. It is a macro so that the copy of the number lasts as long as the caller's block. */
#define ARG_NUMBER(array, number) \
    arg_values(array, 1, (struct counts){.values = &(MPI_Count){number}, .wide = true})

/* The large-count constructors report their counts and displacements in an array of their own. */
static inline enum contents_array contents_array_for(bool large, enum contents_array otherwise)
{
    return large ? CONTENTS_LARGE_COUNTS : otherwise;
}

/* Records the numbers, and makes room for the old types. */
void args_record(struct builder *builder, int combiner, const struct constructor_arg *arguments, size_t count,
                 MPI_Count oldtype_count);
void args_add_oldtype(struct builder *builder, struct datatype *oldtype);

/* Starts a datatype that is made only from `oldtype`. */
struct builder builder_start_from(int combiner, const struct constructor_arg *arguments, size_t count,
                                  struct datatype *oldtype);
