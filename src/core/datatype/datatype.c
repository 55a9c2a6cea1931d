#include "core/datatype/recipe.h"

#include <stdlib.h>
#include <utlist.h>

/* Works through a list rather than by recursion, because a chain of ingredients may be of any length. */
void datatype_destroy(struct datatype *datatype)
{
    datatype->next = NULL;
    for (struct datatype *doomed = datatype; doomed;) {
        datatype = doomed;
        doomed = doomed->next;
        for (MPI_Count i = 0; datatype->recipe && i < datatype->recipe->datatype_count; i++) {
            struct datatype *ingredient = datatype->recipe->datatypes[i];
            if (!ingredient->permanent && --ingredient->object.references == 0)
                LL_PREPEND(doomed, ingredient);
        }
        struct piece *piece = NULL, *next = NULL;
        LL_FOREACH_SAFE (datatype->pieces, piece, next)
            free(piece);
        free(datatype->given_name);
        attributes_discard(&datatype->attributes);
        object_destroy(&datatype->object);
        free(datatype);
    }
}

const char *datatype_describe(const struct datatype *datatype)
{
    if (*datatype->name)
        return datatype->name;
    return datatype->permanent ? "an unnamed predefined datatype" : "a derived datatype";
}
