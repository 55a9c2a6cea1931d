/* The arguments that made a datatype, kept for MPI_Type_get_contents. A recipe belongs to its datatype, and
 * holds a reference to each ingredient. Call with the global lock held. */
#pragma once

#include "base/compiler.h"
#include "core/datatype/builder.h"
#include "core/runtime/count_array.h"

/* The arrays of MPI_Type_get_contents_c. */
enum recipe_array { RECIPE_INTEGERS, RECIPE_ADDRESSES, RECIPE_LARGE_COUNTS, RECIPE_ARRAYS };

struct recipe {
    int combiner;
    MPI_Count lengths[RECIPE_ARRAYS];
    MPI_Count *numbers[RECIPE_ARRAYS];
    MPI_Count datatype_count;
    struct datatype *datatypes[];
};

/* One argument of a constructor, and the array in which it is reported. */
struct recipe_argument {
    enum recipe_array array;
    MPI_Count length;
    struct counts values;
};

#define RECIPE_NUMBER(array, number)   \
    {                                  \
        array, 1,                      \
        {                              \
            &(MPI_Count){number}, true \
        }                              \
    }

/* The large-count constructors report their counts and displacements in an array of their own. */
static inline enum recipe_array recipe_array_for(bool large, enum recipe_array otherwise)
{
    return large ? RECIPE_LARGE_COUNTS : otherwise;
}

/* Records the numbers, and makes room for the ingredients. */
void recipe_record(struct builder *builder, int combiner, const struct recipe_argument *arguments,
                   size_t count, MPI_Count ingredients);
void recipe_add_ingredient(struct builder *builder, struct datatype *ingredient);

/* Starts a datatype whose only ingredient is `oldtype`. */
struct builder recipe_derive(int combiner, const struct recipe_argument *arguments, size_t count,
                             struct datatype *oldtype);
