/* What every MPI object begins with, and the conversion between handles and objects.
 *
 * The handle of an object that a user made is its address. A predefined handle is a small integer of the ABI,
 * which the module that owns the object registers, from a constructor function where the object is static.
 * Each module counts references to its own objects and frees them. Call with the global lock held. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Unlikely values, so that a stale or wild handle is seldom taken for an object. */
enum object_kind {
    OBJECT_NONE = 0,
    OBJECT_COMM = 0x45584501,
    OBJECT_GROUP,
    OBJECT_DATATYPE,
    OBJECT_OP,
    OBJECT_INFO,
    OBJECT_ERRHANDLER,
    OBJECT_REQUEST,
    OBJECT_PROBED,
    OBJECT_SESSION,
    OBJECT_WINDOW,
    OBJECT_FILE,
};

struct object {
    enum object_kind kind;
    int references;
    int integer; /* the predefined handle; else the number given by object_to_integer, or 0 */
};

enum { OBJECT_PREDEFINED_LIMIT = 4096, OBJECT_PREDEFINED_SLOTS = 0x300 };
extern struct object *object_predefined[OBJECT_PREDEFINED_SLOTS];

/* Starts with one reference. */
static inline void object_create(struct object *object, enum object_kind kind)
{
    *object = (struct object){.kind = kind, .references = 1};
}

/* Like object_create, for the object behind a predefined handle. */
void object_predefine(struct object *object, enum object_kind kind, const void *handle);

static inline bool object_is_predefined(const struct object *object)
{
    return object->integer > 0 && object->integer < OBJECT_PREDEFINED_LIMIT;
}

void object_forget_integer(struct object *object);

/* Call before the memory is freed or reused. */
static inline void object_destroy(struct object *object)
{
    if (object->integer)
        object_forget_integer(object);
    *(volatile enum object_kind *)&object->kind = OBJECT_NONE;
}

/* NULL for a null handle, and for one that names no object of this kind. */
static inline void *object_from_handle(const void *handle, enum object_kind kind)
{
    uintptr_t value = (uintptr_t)handle;
    struct object *object = (struct object *)handle;
    if (value < OBJECT_PREDEFINED_LIMIT)
        object = value < OBJECT_PREDEFINED_SLOTS ? object_predefined[value] : NULL;
    return object && object->kind == kind ? object : NULL;
}

static inline void *object_handle(const struct object *object)
{
    return object_is_predefined(object) ? (void *)(uintptr_t)object->integer : (void *)object;
}

/* The integer form of a handle, as MPI_Comm_toint and Fortran use it. Predefined and null handles keep their
 * value. */
int object_to_integer(const void *handle);
/* NULL if the integer names no object. Any thread may call it, also from without the global lock. */
void *object_from_integer(int integer);
