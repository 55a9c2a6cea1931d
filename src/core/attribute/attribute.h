/* Attributes of communicators, datatypes and windows, and the keys that name them. An object embeds a list,
 * which starts zeroed, and calls attributes_delete_all when the user frees it. Callbacks run without the
 * global lock and may call MPI, on the same object too. Call with the global lock held. */
#pragma once

#include "core/runtime/object.h"

#include <mpi.h>

/* The standard converts a value that is set in one language and read in another according to this. */
enum attribute_form {
    ATTRIBUTE_POINTER, /* set from C */
    ATTRIBUTE_INTEGER, /* by Fortran's MPI_ATTR_PUT: C reads a pointer to an int */
    ATTRIBUTE_ADDRESS, /* by Fortran's MPI_xxx_SET_ATTR: C reads a pointer to an MPI_Aint */
};

struct attribute_value {
    enum attribute_form form;
    union {
        void *pointer;
        int integer;
        MPI_Aint address;
    };
};

/* What C reads. It may point into `value`. */
void *attribute_value_for_c(struct attribute_value *value);
/* What Fortran reads; MPI_ATTR_GET truncates it. */
MPI_Aint attribute_value_for_fortran(const struct attribute_value *value);

/* A copy or delete function, in any language. NULL does nothing; a copy function of 1 duplicates. */
typedef void keyval_function(void);

struct keyval_callbacks {
    keyval_function *copy, *erase;
    void *extra_state; /* Fortran keeps its integer here */
    const struct keyval_invoker *invoker;
};

/* Calls the user's functions by one language's convention, without the global lock. `handle` is the C handle.
 */
struct keyval_invoker {
    int (*copy)(const struct keyval_callbacks *callbacks, void *handle, int key,
                struct attribute_value *value, struct attribute_value *copy, int *keep);
    int (*erase)(const struct keyval_callbacks *callbacks, void *handle, int key,
                 struct attribute_value *value);
};

/* Keys serve one kind of object: OBJECT_COMM, OBJECT_DATATYPE or OBJECT_WINDOW. */
int keyval_create_with(enum object_kind kind, const struct keyval_callbacks *callbacks, int *key);
/* MPI_xxx_create_keyval and MPI_xxx_free_keyval from C. The functions are of the kind's own types. */
int keyval_create(enum object_kind kind, keyval_function *copy, keyval_function *erase, int *key,
                  void *extra_state);
#define KEYVAL_CREATE(kind, copy, erase, key, extra_state) \
    keyval_create(kind, (keyval_function *)(copy), (keyval_function *)(erase), key, extra_state)
int keyval_free(enum object_kind kind, int *key);

struct attributes {
    struct attribute *oldest;
};

/* How this module finds the list in an object. The owner of each kind registers one, before main. */
struct attribute_holder {
    size_t offset; /* of its struct attributes */
    /* Optional: the value of a predefined key, or NULL if it is not set. It must last as long as the object.
     */
    struct attribute_value *(*predefined)(struct object *object, int key);
};
void attribute_register_holder(enum object_kind kind, struct attribute_holder holder);

/* In all of these, `object` points to a struct comm, datatype or window. */

/* MPI_xxx_set_attr, MPI_xxx_get_attr (`value` is really a void **) and MPI_xxx_delete_attr from C. */
int attribute_set(void *object, int key, void *value);
int attribute_get(void *object, int key, void *value, int *found);
int attribute_delete(void *object, int key);

/* The same for any language. A value that is not set is found as NULL. */
int attribute_store(void *object, int key, struct attribute_value value);
int attribute_find(void *object, int key, struct attribute_value **value);

/* Runs the copy callbacks. After an error the duplicate has no attributes. */
int attributes_copy(void *object, void *duplicate);
/* Runs the delete callbacks, newest first, also of attributes that they set. Stops at the first that fails,
 * and keeps that attribute and the older ones. */
int attributes_delete_all(void *object);
/* The same, but goes on after a callback that fails, and returns the first such error. */
int attributes_delete_regardless(void *object);
/* Drops what is left without any callback. */
void attributes_discard(struct attributes *attributes);
