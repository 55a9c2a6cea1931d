#include "core/attribute/keyval.h"

#include "base/memory.h"
#include "core/runtime/error_detail.h"

#include <limits.h>

/* Clear of the ABI's keys and of MPIX_FT. Numbers are not reused early, so a stale key is noticed. */
enum { FIRST_KEY = 20000 };
static struct keyval *keyvals;
static int last_key = FIRST_KEY - 1;

/* The functions of the three kinds differ only in the type of the handle, and every handle is a pointer. */
static int copy_from_c(const struct keyval_callbacks *callbacks, void *handle, int key,
                       struct attribute_value *value, struct attribute_value *copy, int *keep)
{
    *copy = (struct attribute_value){.form = ATTRIBUTE_POINTER};
    return ((MPI_Comm_copy_attr_function *)callbacks->copy)(
        handle, key, callbacks->extra_state, attribute_value_for_c(value), &copy->pointer, keep);
}

static int erase_from_c(const struct keyval_callbacks *callbacks, void *handle, int key,
                        struct attribute_value *value)
{
    return ((MPI_Comm_delete_attr_function *)callbacks->erase)(handle, key, attribute_value_for_c(value),
                                                               callbacks->extra_state);
}

static struct keyval *look_up(int key)
{
    struct keyval *keyval;
    HASH_FIND_INT(keyvals, &key, keyval);
    return keyval;
}

int keyval_create_with(enum object_kind kind, const struct keyval_callbacks *callbacks, int *key)
{
    do
        last_key = last_key == INT_MAX ? FIRST_KEY : last_key + 1;
    while (look_up(last_key));
    struct keyval *keyval = memory_allocate(sizeof *keyval);
    *keyval = (struct keyval){.key = last_key, .kind = kind, .references = 1, .callbacks = *callbacks};
    HASH_ADD_INT(keyvals, key, keyval);
    *key = keyval->key;
    return MPI_SUCCESS;
}

int keyval_create(enum object_kind kind, keyval_function *copy, keyval_function *erase, int *key,
                  void *extra_state)
{
    static const struct keyval_invoker from_c = {.copy = copy_from_c, .erase = erase_from_c};
    struct keyval_callbacks callbacks = {
        .copy = copy, .erase = erase, .extra_state = extra_state, .invoker = &from_c};
    return keyval_create_with(kind, &callbacks, key);
}

bool keyval_is_predefined(enum object_kind kind, int key)
{
    if (kind == OBJECT_COMM)
        return (key >= MPI_TAG_UB && key <= MPI_UNIVERSE_SIZE) || key == MPIX_FT;
    return kind == OBJECT_WINDOW && key >= MPI_WIN_BASE && key <= MPI_WIN_MODEL;
}

static const char *kind_name(enum object_kind kind)
{
    if (kind == OBJECT_COMM)
        return "communicators";
    return kind == OBJECT_WINDOW ? "windows" : "datatypes";
}

int keyval_find(enum object_kind kind, int key, struct keyval **keyval)
{
    struct keyval *found = look_up(key);
    if (keyval_is_predefined(kind, key))
        return error_detail(MPI_ERR_KEYVAL, "keyval is %d, which is predefined and cannot be changed", key);
    if (!found)
        return error_detail(MPI_ERR_KEYVAL, "keyval is %d, which is no key for %s", key, kind_name(kind));
    if (found->kind != kind)
        return error_detail(MPI_ERR_KEYVAL, "keyval is %d, which is a key for %s, not for %s", key,
                            kind_name(found->kind), kind_name(kind));
    *keyval = found;
    return MPI_SUCCESS;
}

struct keyval *keyval_retain(struct keyval *keyval)
{
    keyval->references++;
    return keyval;
}

void keyval_release(struct keyval *keyval)
{
    if (--keyval->references)
        return;
    HASH_DEL(keyvals, keyval);
    free(keyval);
}

int keyval_free(enum object_kind kind, int *key)
{
    struct keyval *keyval;
    int error = keyval_find(kind, *key, &keyval);
    if (error)
        return error;
    /* Libraries free a key from its delete callback, which runs once for each object. */
    if (!keyval->freed) {
        keyval->freed = true;
        keyval_release(keyval);
    }
    *key = MPI_KEYVAL_INVALID;
    return MPI_SUCCESS;
}
