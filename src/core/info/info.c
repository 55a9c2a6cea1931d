#include "core/info/info.h"

#include "base/memory.h"
#include "core/runtime/error_detail.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <uthash.h>
#include <utlist.h>

/* Up to this many keys a scan is faster than a hash table, which takes two allocations. */
enum { SCAN_LIMIT = 8 };

struct info_pair {
    char *value; /* the first one follows the key, and any later one has its own memory */
    bool is_value_replaced;
    uint64_t serial; /* grows along the list */
    struct info_pair *prev, *next;
    UT_hash_handle hh;
    char key[];
};

struct info *info_new(void)
{
    struct info *info = memory_zeroed(1, sizeof *info);
    object_create(&info->object, OBJECT_INFO);
    return info;
}

static size_t value_length(const char *value)
{
    size_t length = strlen(value);
    return length < MPI_MAX_INFO_VAL ? length : MPI_MAX_INFO_VAL;
}

static char *store_value(char *room, const char *value, size_t length)
{
    room[length] = '\0';
    return memcpy(room, value, length);
}

static void add_to_table(struct info *info, struct info_pair *pair)
{
    HASH_ADD_KEYPTR(hh, info->table, pair->key, strlen(pair->key), pair);
}

static void append(struct info *info, const char *key, const char *value)
{
    size_t key_bytes = strlen(key) + 1, length = value_length(value);
    struct info_pair *pair = memory_allocate(sizeof *pair + key_bytes + length + 1);
    pair->value = store_value(pair->key + key_bytes, value, length);
    pair->is_value_replaced = false;
    pair->serial = info->appended++;
    memcpy(pair->key, key, key_bytes);
    DL_APPEND(info->oldest, pair);
    info->count++;
    if (info->table)
        add_to_table(info, pair);
    else if (info->count > SCAN_LIMIT)
        DL_FOREACH (info->oldest, pair)
            add_to_table(info, pair);
}

static void free_pair(struct info_pair *pair)
{
    if (pair->is_value_replaced)
        free(pair->value);
    free(pair);
}

struct info *info_copy(const struct info *info)
{
    struct info *copy = info_new();
    for (const struct info_pair *pair = info ? info->oldest : NULL; pair; pair = pair->next)
        append(copy, pair->key, pair->value);
    return copy;
}

void info_destroy(struct info *info)
{
    if (!info)
        return;
    HASH_CLEAR(hh, info->table);
    struct info_pair *pair, *next;
    DL_FOREACH_SAFE (info->oldest, pair, next)
        free_pair(pair);
    object_destroy(&info->object);
    free(info);
}

static struct info_pair *find_pair(const struct info *info, const char *key)
{
    struct info_pair *pair = NULL;
    if (info && info->table) {
        HASH_FIND_STR(info->table, key, pair);
        return pair;
    }
    pair = info ? info->oldest : NULL;
    while (pair && strcmp(pair->key, key) != 0)
        pair = pair->next;
    return pair;
}

void info_put(struct info *info, const char *key, const char *value)
{
    struct info_pair *pair = find_pair(info, key);
    if (!pair) {
        append(info, key, value);
        return;
    }
    size_t length = value_length(value);
    char *former = pair->is_value_replaced ? pair->value : NULL;
    pair->value = store_value(memory_allocate(length + 1), value, length);
    pair->is_value_replaced = true;
    free(former);
}

void info_put_integer(struct info *info, const char *key, long long value)
{
    char text[sizeof "-9223372036854775808"];
    snprintf(text, sizeof text, "%lld", value);
    info_put(info, key, text);
}

void info_update(struct info *info, const struct info *changes)
{
    for (const struct info_pair *pair = info->oldest; pair; pair = pair->next) {
        const char *value = info_find(changes, pair->key);
        if (value)
            info_put(info, pair->key, value);
    }
}

const char *info_find(const struct info *info, const char *key)
{
    const struct info_pair *pair = find_pair(info, key);
    return pair ? pair->value : NULL;
}

static const char *skip_blanks(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

static bool is_word(const char *text, const char *word)
{
    text = skip_blanks(text);
    return strncasecmp(text, word, strlen(word)) == 0 && !*skip_blanks(text + strlen(word));
}

bool info_find_boolean(const struct info *info, const char *key, bool otherwise)
{
    const char *value = info_find(info, key);
    if (value && is_word(value, "true"))
        return true;
    if (value && is_word(value, "false"))
        return false;
    return otherwise;
}

long long info_find_integer(const struct info *info, const char *key, long long otherwise)
{
    const char *value = info_find(info, key);
    if (!value)
        return otherwise;
    char *end;
    errno = 0;
    long long number = strtoll(value, &end, 10);
    bool is_number = !errno && end != value && !*skip_blanks(end);
    return is_number ? number : otherwise;
}

int info_create(struct info **info)
{
    *info = info_new();
    return MPI_SUCCESS;
}

static int check_exists(const struct info *info)
{
    return info ? MPI_SUCCESS : error_detail(MPI_ERR_INFO, "info is MPI_INFO_NULL");
}

static int check_key(const struct info *info, const char *key)
{
    if (!key || !key[0])
        return error_detail(MPI_ERR_INFO_KEY, "key is %s", key ? "empty" : "NULL");
    if (strlen(key) >= MPI_MAX_INFO_KEY)
        return error_detail(MPI_ERR_INFO_KEY, "key has %zu characters, but at most %d are allowed",
                            strlen(key), MPI_MAX_INFO_KEY - 1);
    return check_exists(info);
}

int info_dup(struct info *info, struct info **duplicate)
{
    int error = check_exists(info);
    if (!error)
        *duplicate = info_copy(info);
    return error;
}

int info_free(struct info *info)
{
    if (info && object_is_predefined(&info->object))
        return error_detail(MPI_ERR_INFO, "info is MPI_INFO_ENV, which cannot be freed");
    int error = check_exists(info);
    info_destroy(info);
    return error;
}

int info_set(struct info *info, const char *key, const char *value)
{
    int error = check_key(info, key);
    if (error)
        return error;
    if (!value)
        return error_detail(MPI_ERR_INFO_VALUE, "value is NULL");
    if (strlen(value) > MPI_MAX_INFO_VAL)
        return error_detail(MPI_ERR_INFO_VALUE, "value has %zu characters, but at most %d are allowed",
                            strlen(value), MPI_MAX_INFO_VAL);
    info_put(info, key, value);
    return MPI_SUCCESS;
}

int info_delete(struct info *info, const char *key)
{
    int error = check_key(info, key);
    if (error)
        return error;
    struct info_pair *pair = find_pair(info, key);
    if (!pair)
        return error_detail(MPI_ERR_INFO_NOKEY, "key is \"%s\", which is not set", key);
    if (pair == info->cursor)
        info->cursor = pair->next;
    else if (info->cursor && pair->serial < info->cursor->serial)
        info->cursor_index--;
    if (info->table)
        HASH_DEL(info->table, pair);
    info->count--;
    DL_DELETE(info->oldest, pair);
    free_pair(pair);
    return MPI_SUCCESS;
}

/* Copies at most `bytes`, the terminator included, and gives the full length if the key is set. */
static int read_value(const struct info *info, const char *key, size_t bytes, char *value, int *length,
                      int *found)
{
    int error = check_key(info, key);
    if (error)
        return error;
    if (bytes && !value)
        return error_detail(MPI_ERR_ARG, "value is NULL");
    const char *text = info_find(info, key);
    *found = text != NULL;
    if (text)
        *length = snprintf(value, bytes, "%s", text);
    return MPI_SUCCESS;
}

int info_get(struct info *info, const char *key, int capacity, char *value, int *found)
{
    if (capacity < 0)
        return error_detail(MPI_ERR_ARG, "valuelen is %d", capacity);
    int length;
    return read_value(info, key, (size_t)capacity + 1, value, &length, found);
}

int info_get_string(struct info *info, const char *key, int *capacity, char *value, int *found)
{
    if (*capacity < 0)
        return error_detail(MPI_ERR_ARG, "buflen is %d", *capacity);
    int length = 0;
    int error = read_value(info, key, *capacity, value, &length, found);
    if (!error && *found)
        *capacity = length + 1;
    return error;
}

int info_get_valuelen(struct info *info, const char *key, int *length, int *found)
{
    return read_value(info, key, 0, NULL, length, found);
}

int info_get_nkeys(struct info *info, int *count)
{
    int error = check_exists(info);
    if (!error)
        *count = info->count;
    return error;
}

/* Walks from the nearest of the two ends and the cursor, so that going through all keys takes linear time. */
static const struct info_pair *move_cursor(struct info *info, int index, int count)
{
    int nearer_end = index < count / 2 ? 0 : count - 1;
    if (!info->cursor || abs(index - nearer_end) < abs(index - info->cursor_index)) {
        info->cursor = nearer_end == 0 ? info->oldest : info->oldest->prev;
        info->cursor_index = nearer_end;
    }
    for (; info->cursor_index < index; info->cursor_index++)
        info->cursor = info->cursor->next;
    for (; info->cursor_index > index; info->cursor_index--)
        info->cursor = info->cursor->prev;
    return info->cursor;
}

int info_get_nthkey(struct info *info, int index, char *key)
{
    int count = 0;
    int error = info_get_nkeys(info, &count);
    if (error)
        return error;
    if (index < 0 || index >= count)
        return error_detail(MPI_ERR_ARG, "n is %d, but the info has %d keys", index, count);
    snprintf(key, MPI_MAX_INFO_KEY, "%s", move_cursor(info, index, count)->key);
    return MPI_SUCCESS;
}
