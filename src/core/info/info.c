#include "core/info/info.h"

#include "base/memory.h"
#include "core/runtime/problem.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct info *info_new(void)
{
    struct info *info = memory_zeroed(1, sizeof *info);
    object_create(&info->object, OBJECT_INFO);
    return info;
}

static char *copy_value(const char *value)
{
    size_t length = strnlen(value, MPI_MAX_INFO_VAL);
    return memcpy(memory_zeroed(length + 1, 1), value, length);
}

static void append(struct info *info, const char *key, const char *value)
{
    if (info->count == info->capacity) {
        info->capacity = 2 * info->capacity + 4;
        info->pairs = memory_resize(info->pairs, info->capacity, sizeof *info->pairs);
    }
    info->pairs[info->count++] = (struct info_pair){memory_copy_string(key), copy_value(value)};
}

struct info *info_copy(const struct info *info)
{
    struct info *copy = info_new();
    for (int i = 0; info && i < info->count; i++)
        append(copy, info->pairs[i].key, info->pairs[i].value);
    return copy;
}

void info_destroy(struct info *info)
{
    if (!info)
        return;
    for (int i = 0; i < info->count; i++) {
        free(info->pairs[i].key);
        free(info->pairs[i].value);
    }
    free(info->pairs);
    object_destroy(&info->object);
    free(info);
}

static struct info_pair *find_pair(const struct info *info, const char *key)
{
    for (int i = 0; info && i < info->count; i++)
        if (strcmp(info->pairs[i].key, key) == 0)
            return &info->pairs[i];
    return NULL;
}

void info_put(struct info *info, const char *key, const char *value)
{
    struct info_pair *pair = find_pair(info, key);
    if (!pair) {
        append(info, key, value);
        return;
    }
    char *former = pair->value;
    pair->value = copy_value(value);
    free(former);
}

void info_put_integer(struct info *info, const char *key, long long value)
{
    char text[24];
    snprintf(text, sizeof text, "%lld", value);
    info_put(info, key, text);
}

void info_update(struct info *info, const struct info *changes)
{
    for (int i = 0; i < info->count; i++) {
        const char *value = info_find(changes, info->pairs[i].key);
        if (value)
            info_put(info, info->pairs[i].key, value);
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
    if (value && is_word(value, otherwise ? "false" : "true"))
        return !otherwise;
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
    return errno || end == value || *skip_blanks(end) ? otherwise : number;
}

int info_create(struct info **info)
{
    *info = info_new();
    return MPI_SUCCESS;
}

static int check_exists(const struct info *info)
{
    return info ? MPI_SUCCESS : problem(MPI_ERR_INFO, "info is MPI_INFO_NULL");
}

static int check_key(const struct info *info, const char *key)
{
    if (!key || !key[0])
        return problem(MPI_ERR_INFO_KEY, "key is %s", key ? "empty" : "NULL");
    if (strlen(key) >= MPI_MAX_INFO_KEY)
        return problem(MPI_ERR_INFO_KEY, "key has %zu characters, but at most %d are allowed", strlen(key),
                       MPI_MAX_INFO_KEY - 1);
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
    if (info == &info_environment)
        return problem(MPI_ERR_INFO, "info is MPI_INFO_ENV, which cannot be freed");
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
        return problem(MPI_ERR_INFO_VALUE, "value is NULL");
    if (strlen(value) > MPI_MAX_INFO_VAL)
        return problem(MPI_ERR_INFO_VALUE, "value has %zu characters, but at most %d are allowed",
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
        return problem(MPI_ERR_INFO_NOKEY, "key is \"%s\", which is not set", key);
    free(pair->key);
    free(pair->value);
    info->count--;
    memmove(pair, pair + 1, (info->pairs + info->count - pair) * sizeof *pair);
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
        return problem(MPI_ERR_ARG, "value is NULL");
    const char *text = info_find(info, key);
    *found = text != NULL;
    if (text)
        *length = snprintf(value, bytes, "%s", text);
    return MPI_SUCCESS;
}

int info_get(struct info *info, const char *key, int capacity, char *value, int *found)
{
    if (capacity < 0)
        return problem(MPI_ERR_ARG, "valuelen is %d", capacity);
    int length;
    return read_value(info, key, (size_t)capacity + 1, value, &length, found);
}

int info_get_string(struct info *info, const char *key, int *capacity, char *value, int *found)
{
    if (*capacity < 0)
        return problem(MPI_ERR_ARG, "buflen is %d", *capacity);
    int length = 0, error = read_value(info, key, *capacity, value, &length, found);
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

int info_get_nthkey(struct info *info, int index, char *key)
{
    int error = check_exists(info);
    if (error)
        return error;
    if (index < 0 || index >= info->count)
        return problem(MPI_ERR_ARG, "n is %d, but the info has %d keys", index, info->count);
    snprintf(key, MPI_MAX_INFO_KEY, "%s", info->pairs[index].key);
    return MPI_SUCCESS;
}
