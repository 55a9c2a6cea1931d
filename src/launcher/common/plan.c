#include "launcher/common/plan.h"

#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct application *plan_add(struct plan *plan)
{
    plan->applications = memory_resize(plan->applications, plan->count + 1, sizeof *plan->applications);
    plan->applications[plan->count] = (struct application){0};
    return &plan->applications[plan->count++];
}

uint64_t plan_size(const struct plan *plan)
{
    uint64_t size = 0;
    for (size_t i = 0; i < plan->count; i++)
        size += plan->applications[i].count;
    return size;
}

bool plan_has_folders(const struct plan *plan)
{
    for (size_t i = 0; i < plan->count; i++)
        if (!plan->applications[i].folder)
            return false;
    return true;
}

void plan_clear(struct plan *plan)
{
    for (size_t i = 0; i < plan->count; i++) {
        struct application *application = &plan->applications[i];
        strings_clear(&application->command);
        strings_clear(&application->environment);
        free(application->folder);
        free(application->search_path);
        free(application->hosts);
    }
    free(plan->applications);
    *plan = (struct plan){0};
}

static void put_word(struct bytes *words, const char *key, const char *value)
{
    if (!value)
        return;
    bytes_append(words, key, strlen(key));
    bytes_append(words, value, strlen(value) + 1);
}

void plan_encode(const struct plan *plan, struct bytes *words)
{
    for (size_t i = 0; i < plan->count; i++) {
        const struct application *application = &plan->applications[i];
        for (size_t j = 0; j < application->command.count; j++)
            put_word(words, j ? "argument=" : "program=", application->command.items[j]);
        for (size_t j = 0; j < application->environment.count; j++)
            put_word(words, "env=", application->environment.items[j]);
        char count[16];
        snprintf(count, sizeof count, "%u", application->count);
        put_word(words, "count=", count);
        put_word(words, "wdir=", application->folder);
        put_word(words, "path=", application->search_path);
        put_word(words, "host=", application->hosts);
    }
}

static bool take_text(char **field, const char *value)
{
    if (!value || *field)
        return false;
    *field = memory_copy_string(value);
    return true;
}

static bool take_word(struct plan *plan, const char *word)
{
    const char *value = text_after(word, "program=");
    if (value) {
        strings_add(&plan_add(plan)->command, value);
        return true;
    }
    if (plan->count == 0)
        return false;
    struct application *application = &plan->applications[plan->count - 1];
    value = text_after(word, "argument=");
    if (value) {
        strings_add(&application->command, value);
        return true;
    }
    value = text_after(word, "env=");
    if (value && strchr(value, '=')) {
        strings_assign(&application->environment, value);
        return true;
    }
    value = text_after(word, "count=");
    if (value)
        return text_to_count(value, WORLD_SIZE_LIMIT, &application->count);
    return take_text(&application->folder, text_after(word, "wdir=")) ||
           take_text(&application->search_path, text_after(word, "path=")) ||
           take_text(&application->hosts, text_after(word, "host="));
}

bool plan_decode(struct plan *plan, const char *words, size_t bytes)
{
    if (bytes == 0 || words[bytes - 1] != '\0')
        return false;
    for (const char *word = words; word < words + bytes; word += strlen(word) + 1)
        if (!take_word(plan, word))
            return false;
    for (size_t i = 0; i < plan->count; i++)
        if (plan->applications[i].count == 0)
            return false;
    return plan_size(plan) <= WORLD_SIZE_LIMIT;
}
