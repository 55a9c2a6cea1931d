/* Attributes of communicators, datatypes and windows. An object embeds a list,
 * which starts zeroed, and calls attributes_delete_all when the user frees it. Callbacks run without the
 * global lock and may call MPI, on the same object too. Call with the global lock held. */
#pragma once

#include "core/attribute/value.h"
#include "core/runtime/object.h"

#include <mpi.h>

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
