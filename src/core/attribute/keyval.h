/* The keys of attributes, as attribute.c sees them. A key lives while the user or an attribute refers to it.
 * Call with the global lock held. */
#pragma once

#include "core/attribute/attribute.h"

#include <uthash.h>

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
