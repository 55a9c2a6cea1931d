/* The keys of attributes, with their copy and delete callbacks. A key lives while the user or an attribute
 * refers to it. Call with the global lock held. */
#pragma once

#include "core/attribute/value.h"
#include "core/runtime/object.h"

#include <uthash.h>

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

struct keyval {
    int key;
    enum object_kind kind;
    int references;
    bool freed; /* the user has given up the key */
    struct keyval_callbacks callbacks;
    UT_hash_handle hh;
};

/* Whether the standard defines this key for objects of this kind. */
bool keyval_is_predefined(enum object_kind kind, int key);
/* Borrows a key that the user made. Returns an explained error. */
int keyval_find(enum object_kind kind, int key, struct keyval **keyval);
struct keyval *keyval_retain(struct keyval *keyval);
void keyval_release(struct keyval *keyval);
