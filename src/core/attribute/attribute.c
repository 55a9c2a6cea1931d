#include "core/attribute/attribute.h"

#include "base/memory.h"
#include "core/attribute/keyval.h"
#include "core/runtime/error_detail.h"
#include "core/runtime/global_lock.h"

#include <utlist.h>

enum { SCANNED_ATTRIBUTES = 4 };

/* What an attribute is looked up by. */
struct attribute_slot {
    struct attributes *list; /* NULL once the attribute is off the list */
    struct keyval *keyval;
};

struct attribute {
    struct attribute_slot slot;
    struct attribute_value value;
    /* Its delete callback is running. It can still be read, and belongs to the call that runs the callback.
     */
    bool deleting;
    struct attribute *prev, *next; /* in the order of setting */
    /* The next older one of the same object and key: a delete callback may set the key of the attribute that
     * it deletes. */
    struct attribute *shadowed;
    UT_hash_handle hh;
};

/* The newest attribute of each object and key. */
static struct attribute *by_slot;

static struct attribute_holder holders[OBJECT_FILE - OBJECT_COMM + 1];

void attribute_register_holder(enum object_kind kind, struct attribute_holder holder)
{
    holders[kind - OBJECT_COMM] = holder;
}

static enum object_kind kind_of(const void *object)
{
    return ((const struct object *)object)->kind;
}

static struct attributes *list_of(void *object)
{
    return (struct attributes *)((char *)object + holders[kind_of(object) - OBJECT_COMM].offset);
}

static struct attribute *find(struct attributes *list, struct keyval *keyval)
{
    struct attribute_slot slot = {.list = list, .keyval = keyval};
    struct attribute *attribute;
    // NOLINTNEXTLINE(*UndefinedBinaryOperatorResult): it loses the bytes of a structure that is hashed
    HASH_FIND(hh, by_slot, &slot, sizeof slot, attribute);
    return attribute;
}

static struct attribute *newest_deletable(const struct attributes *list)
{
    struct attribute *attribute = list->oldest ? list->oldest->prev : NULL;
    while (attribute && attribute->deleting)
        attribute = attribute == list->oldest ? NULL : attribute->prev;
    return attribute;
}

static void append(struct attributes *list, struct keyval *keyval, struct attribute_value value)
{
    struct attribute *attribute = memory_allocate(sizeof *attribute);
    *attribute = (struct attribute){.slot = {.list = list, .keyval = keyval_retain(keyval)}, .value = value};
    DL_APPEND(list->oldest, attribute);
    HASH_REPLACE(hh, by_slot, slot, sizeof attribute->slot, attribute, attribute->shadowed);
}

static void take_off_list(struct attribute *attribute)
{
    struct attribute *newer = find(attribute->slot.list, attribute->slot.keyval);
    if (newer == attribute) {
        HASH_DEL(by_slot, attribute);
        if (attribute->shadowed)
            HASH_ADD(hh, by_slot, slot, sizeof attribute->slot, attribute->shadowed);
    } else {
        while (newer->shadowed != attribute)
            newer = newer->shadowed;
        newer->shadowed = attribute->shadowed;
    }
    DL_DELETE(attribute->slot.list->oldest, attribute);
    attribute->slot.list = NULL;
}

static void destroy(struct attribute *attribute)
{
    if (attribute->slot.list)
        take_off_list(attribute);
    keyval_release(attribute->slot.keyval);
    free(attribute);
}

/* Runs the delete callback. If that fails, the attribute stays unless `regardless`. */
static int erase(void *object, struct attribute *attribute, bool regardless)
{
    const struct keyval_callbacks *callbacks = &attribute->slot.keyval->callbacks;
    int key = attribute->slot.keyval->key;
    int code = MPI_SUCCESS;
    if (callbacks->erase) {
        void *handle = object_handle(object);
        attribute->deleting = true;
        struct global_lock_saved_state pause = global_lock_suspend();
        code = callbacks->invoker->erase(callbacks, handle, key, &attribute->value);
        global_lock_resume(pause);
        attribute->deleting = false;
    }
    bool object_is_gone = !attribute->slot.list; /* the callback freed it */
    if (!code || regardless || object_is_gone)
        destroy(attribute);
    return code ? error_detail(code, "the delete callback of keyval %d returned %d", key, code) : MPI_SUCCESS;
}

static int erase_key(void *object, struct keyval *keyval)
{
    struct attribute *attribute = find(list_of(object), keyval);
    while (attribute && !attribute->deleting) {
        int error = erase(object, attribute, false);
        if (error)
            return error;
        attribute = find(list_of(object), keyval); /* the callback may have set it again */
    }
    return MPI_SUCCESS;
}

int attribute_store(void *object, int key, struct attribute_value value)
{
    struct keyval *keyval;
    int error = keyval_find(kind_of(object), key, &keyval);
    if (error)
        return error;
    keyval_retain(keyval);
    error = erase_key(object, keyval);
    if (!error)
        append(list_of(object), keyval, value);
    keyval_release(keyval);
    return error;
}

/* An object seldom has many attributes, and looking at a few is quicker than two searches of hash tables. */
static struct attribute *find_among_newest(const struct attributes *list, int key)
{
    struct attribute *attribute = list->oldest;
    for (int i = 0; attribute && i < SCANNED_ATTRIBUTES; i++) {
        attribute = attribute->prev; /* that of the oldest is the newest */
        if (attribute->slot.keyval->key == key)
            return attribute;
    }
    return NULL;
}

/* Not inlined, so that the quick ways need not save registers for it. */
static __attribute__((noinline)) int find_in_tables(void *object, int key, struct attribute_value **value)
{
    struct keyval *keyval;
    int error = keyval_find(kind_of(object), key, &keyval);
    if (error)
        return error;
    struct attribute *attribute = find(list_of(object), keyval);
    *value = attribute ? &attribute->value : NULL;
    return MPI_SUCCESS;
}

int attribute_find(void *object, int key, struct attribute_value **value)
{
    if (keyval_is_predefined(kind_of(object), key)) {
        const struct attribute_holder *holder = &holders[kind_of(object) - OBJECT_COMM];
        *value = holder->predefined ? holder->predefined(object, key) : NULL;
        return MPI_SUCCESS;
    }
    struct attribute *attribute = find_among_newest(list_of(object), key);
    if (!attribute)
        return find_in_tables(object, key, value);
    *value = &attribute->value;
    return MPI_SUCCESS;
}

int attribute_set(void *object, int key, void *value)
{
    return attribute_store(object, key,
                           (struct attribute_value){.form = ATTRIBUTE_POINTER, .pointer = value});
}

int attribute_get(void *object, int key, void *value, int *found)
{
    struct attribute_value *stored;
    int error = attribute_find(object, key, &stored);
    if (error)
        return error;
    if (stored && !value)
        return error_detail(MPI_ERR_ARG, "attribute_val is NULL");
    *found = stored != NULL;
    if (stored)
        *(void **)value = attribute_value_for_c(stored);
    return MPI_SUCCESS;
}

int attribute_delete(void *object, int key)
{
    struct keyval *keyval;
    int error = keyval_find(kind_of(object), key, &keyval);
    if (error)
        return error;
    struct attribute *attribute = find(list_of(object), keyval);
    return attribute && !attribute->deleting ? erase(object, attribute, false) : MPI_SUCCESS;
}

static int copy_key(void *object, void *duplicate, struct keyval *keyval)
{
    const struct keyval_callbacks *callbacks = &keyval->callbacks;
    struct attribute *attribute = find(list_of(object), keyval);
    if (!attribute || attribute->deleting || !callbacks->copy)
        return MPI_SUCCESS;
    struct attribute_value copy = attribute->value;
    int keep = callbacks->copy == (keyval_function *)MPI_COMM_DUP_FN;
    if (!keep) {
        void *handle = object_handle(object);
        struct global_lock_saved_state pause = global_lock_suspend();
        int code = callbacks->invoker->copy(callbacks, handle, keyval->key, &attribute->value, &copy, &keep);
        global_lock_resume(pause);
        if (code)
            return code;
    }
    if (keep)
        append(list_of(duplicate), keyval, copy);
    return MPI_SUCCESS;
}

int attributes_copy(void *object, void *duplicate)
{
    /* The callbacks may change the list, so go by a snapshot of its keys. */
    struct attributes keys = {0};
    struct attribute *attribute;
    DL_FOREACH (list_of(object)->oldest, attribute)
        append(&keys, attribute->slot.keyval, attribute->value);
    int code = MPI_SUCCESS;
    DL_FOREACH (keys.oldest, attribute) {
        code = copy_key(object, duplicate, attribute->slot.keyval);
        if (code) {
            attributes_delete_regardless(duplicate);
            error_detail_set(code, "the copy callback of keyval %d returned %d", attribute->slot.keyval->key,
                             code);
            break;
        }
    }
    attributes_discard(&keys);
    return code;
}

int attributes_delete_all(void *object)
{
    for (;;) {
        struct attribute *attribute = newest_deletable(list_of(object));
        if (!attribute)
            return MPI_SUCCESS;
        int error = erase(object, attribute, false);
        if (error)
            return error;
    }
}

int attributes_delete_regardless(void *object)
{
    int first_error = MPI_SUCCESS;
    int first_key = MPI_KEYVAL_INVALID;
    for (;;) {
        struct attribute *attribute = newest_deletable(list_of(object));
        if (!attribute)
            break;
        int key = attribute->slot.keyval->key;
        int error = erase(object, attribute, true);
        if (error && !first_error) {
            first_error = error;
            first_key = key;
        }
    }
    if (first_error)
        error_detail_set(first_error, "the delete callback of keyval %d returned %d", first_key, first_error);
    return first_error;
}

void attributes_discard(struct attributes *attributes)
{
    struct attribute *attribute, *next;
    DL_FOREACH_SAFE (attributes->oldest, attribute, next) {
        take_off_list(attribute);
        if (!attribute->deleting)
            destroy(attribute);
    }
}
