/* Datatypes, as the rest of the library sees them: their measures, and the packed form of a buffer. Datatypes
 * are counted by reference; predefined ones are static. Call with the global lock held. */
#pragma once

#include "core/attribute/attribute.h"
#include "core/datatype/layout.h"
#include "core/datatype/scalar.h"
#include "core/runtime/object.h"

#include <mpi.h>

struct datatype {
    struct object object;
    bool committed;
    bool dense;     /* any number of elements are one run of bytes, which starts at true_lower_bound */
    bool permanent; /* predefined, with a name or without: never counted or freed */
    bool marked;    /* its bounds were set by resizing, and do not follow from its data */
    MPI_Count size, extent, lower_bound, true_lower_bound, true_extent;
    /* The predefined datatype, perhaps a pair, of which all the data consist; NULL if mixed or empty. */
    struct datatype *basic;

    /* Of basic datatypes only. A pair has the scalar of its value. */
    enum family family;
    enum scalar scalar;
    struct datatype *pair_value, *pair_index;

    /* The rest is private to this folder. */
    int alignment;
    int handles; /* the references that the user holds */
    struct loop layout;
    const struct signature *signature; /* NULL if empty */
    struct recipe *recipe;             /* NULL for a named datatype */
    struct piece *pieces;              /* memory that is freed with it */
    const char *name;
    char *given_name; /* what `name` points to, once the user has set one */
    struct attributes attributes;
    struct datatype *next;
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

/* Each moves the bytes [offset, offset + length) of the packed form of the elements at `buffer`. The range
 * may begin and end anywhere, and finding its start takes at most logarithmic time. */
void datatype_pack(const struct datatype *datatype, const void *buffer, MPI_Count offset, void *packed,
                   size_t length);
void datatype_unpack(const struct datatype *datatype, void *buffer, MPI_Count offset, const void *packed,
                     size_t length);
/* Copies the first `bytes` of one buffer's packed form to another's. */
void datatype_copy(const struct datatype *from_type, const void *from, const struct datatype *to_type,
                   void *to, MPI_Count bytes);

/* Calls `visit` for each run of adjacent bytes in the same kind of range, in the order of the packed form,
 * until it returns false. Displacements count from the buffer. Returns whether every call returned true. */
typedef bool datatype_visitor(void *context, MPI_Count displacement, MPI_Count length);
bool datatype_visit_runs(const struct datatype *datatype, MPI_Count offset, MPI_Count length,
                         datatype_visitor *visit, void *context);

/* The size in external32 of the values that lie wholly within the first `bytes` of the packed form. */
MPI_Count datatype_external_bytes(const struct datatype *datatype, MPI_Count bytes);
/* The reverse. Going there and back rounds an offset down to the start of a value. */
MPI_Count datatype_native_bytes(const struct datatype *datatype, MPI_Count external_bytes);
/* Like datatype_pack and datatype_unpack, with `external` in external32. The range is still one of the native
 * packed form, and must not split a value. */
void datatype_pack_external32(const struct datatype *datatype, const void *buffer, MPI_Count offset,
                              void *external, MPI_Count length);
void datatype_unpack_external32(const struct datatype *datatype, void *buffer, MPI_Count offset,
                                const void *external, MPI_Count length);

/* Describes a datatype to another process in `*length` bytes, which the caller frees. What comes back has one
 * reference, is committed, and has the same measures, layout and basic type; mixed data come back as bytes.
 * Neither needs aligned memory. Errors are explained. */
int datatype_serialize(const struct datatype *datatype, void **bytes, size_t *length);
int datatype_deserialize(const void *bytes, size_t length, struct datatype **datatype);
