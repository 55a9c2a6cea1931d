/* The datatype object: its size, its bounds and its lifetime. Datatypes
 * are counted by reference; predefined ones are static. Call with the global lock held. */
#pragma once

#include "core/attribute/attribute.h"
#include "core/datatype/dataloop.h"
#include "core/datatype/scalar_kinds.h"
#include "core/runtime/object.h"

#include <mpi.h>

/* The bounds that were set by resizing, or by MPI_LB and MPI_UB, and do not follow from the data. */
enum marked_bounds { MARKED_LOWER = 1, MARKED_UPPER = 2, MARKED_BOTH = MARKED_LOWER | MARKED_UPPER };

struct datatype {
    struct object object;
    bool committed;
    bool dense;     /* any number of elements are one run of bytes, which starts at true_lower_bound */
    bool permanent; /* predefined, with a name or without: never counted or freed */
    uint8_t marked; /* enum marked_bounds */
    MPI_Count size, extent, lower_bound, true_lower_bound, true_extent;
    /* The predefined datatype, perhaps a pair, of which all the data consist; NULL if mixed or empty. */
    struct datatype *basic;

    /* Of basic datatypes only. A pair has the scalar of its value. */
    enum type_group type_group;
    enum scalar scalar;
    struct datatype *pair_value, *pair_index;

    /* The rest is private to this folder. */
    int alignment;
    int handles; /* the references that the user holds */
    struct dataloop dataloop;
    const struct signature *signature;       /* NULL if empty */
    struct constructor_args *args;           /* NULL for a named datatype */
    struct datatype_allocation *allocations; /* memory that is freed with it */
    const char *name;
    char *given_name; /* what `name` points to, once the user has set one */
    struct attributes attributes;
    struct datatype *next; /* in datatype_destroy's list */
};

enum { DATATYPE_FIRST_HANDLE = 0x200, DATATYPE_HANDLES = 0x100 };
extern struct datatype datatype_named[DATATYPE_HANDLES];

/* The object behind a predefined handle, such as MPI_BYTE. */
static inline struct datatype *datatype_predefined(MPI_Datatype handle)
{
    return &datatype_named[(uintptr_t)handle - DATATYPE_FIRST_HANDLE];
}

void datatype_destroy(struct datatype *datatype);

static inline void datatype_retain(struct datatype *datatype)
{
    if (!datatype->permanent)
        datatype->object.references++;
}

/* Never runs a user's callback. */
static inline void datatype_release(struct datatype *datatype)
{
    if (!datatype->permanent && --datatype->object.references == 0)
        datatype_destroy(datatype);
}

/* A reference that is handed to the user, who must give it to MPI_Type_free unless it is predefined. */
static inline void datatype_retain_for_user(struct datatype *datatype)
{
    datatype_retain(datatype);
    if (!datatype->permanent)
        datatype->handles++;
}

/* For messages: its name, or "a derived datatype". */
const char *datatype_describe(const struct datatype *datatype);

int datatype_commit(struct datatype *datatype);
/* Runs the attributes' delete callbacks when the user gives up the last handle. */
int datatype_free(struct datatype *datatype);

/* Lets datatypes have attributes. */
void datatype_register_attributes(void);
