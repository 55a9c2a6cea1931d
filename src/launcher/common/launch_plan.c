#include "launcher/common/launch_plan.h"

#include "base/memory.h"
#include "launcher/common/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct app_context *launch_plan_add(struct launch_plan *plan)
{
    plan->applications = memory_resize(plan->applications, plan->count + 1, sizeof *plan->applications);
    plan->applications[plan->count] = (struct app_context){0};
    return &plan->applications[plan->count++];
}

/* By way of the encoding, which has every field. */
struct app_context *launch_plan_add_copy(struct launch_plan *plan, const struct app_context *application)
{
    struct app_context original = *application;
    struct byte_buffer words = {0};
    launch_plan_encode(&(struct launch_plan){.applications = &original, .count = 1}, &words);
    launch_plan_decode(plan, words.data, words.length);
    byte_buffer_clear(&words);
    return &plan->applications[plan->count - 1];
}

size_t launch_plan_find_application(const struct launch_plan *plan, uint32_t rank)
{
    size_t index = 0;
    while (rank >= plan->applications[index].count)
        rank -= plan->applications[index++].count;
    return index;
}

uint64_t launch_plan_size(const struct launch_plan *plan)
{
    uint64_t size = 0;
    for (size_t i = 0; i < plan->count; i++)
        size += plan->applications[i].count;
    return size;
}

bool launch_plan_has_folders(const struct launch_plan *plan)
{
    for (size_t i = 0; i < plan->count; i++)
        if (!plan->applications[i].folder)
            return false;
    return true;
}

void launch_plan_clear(struct launch_plan *plan)
{
    for (size_t i = 0; i < plan->count; i++) {
        struct app_context *application = &plan->applications[i];
        string_list_clear(&application->command);
        string_list_clear(&application->environment);
        free(application->folder);
        free(application->search_path);
        free(application->hosts);
    }
    free(plan->applications);
    *plan = (struct launch_plan){0};
}

static void put_word(struct byte_buffer *words, const char *key, const char *value)
{
    if (!value)
        return;
    byte_buffer_append(words, key, strlen(key));
    byte_buffer_append(words, value, strlen(value) + 1);
}

void launch_plan_encode(const struct launch_plan *plan, struct byte_buffer *words)
{
    for (size_t i = 0; i < plan->count; i++) {
        const struct app_context *application = &plan->applications[i];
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

static bool take_word(struct launch_plan *plan, const char *word)
{
    const char *value = text_after(word, "program=");
    if (value) {
        string_list_add(&launch_plan_add(plan)->command, value);
        return true;
    }
    if (plan->count == 0)
        return false;
    struct app_context *application = &plan->applications[plan->count - 1];
    value = text_after(word, "argument=");
    if (value) {
        string_list_add(&application->command, value);
        return true;
    }
    value = text_after(word, "env=");
    if (value && strchr(value, '=')) {
        string_list_assign(&application->environment, value);
        return true;
    }
    value = text_after(word, "count=");
    if (value)
        return text_to_count(value, WORLD_SIZE_LIMIT, &application->count);
    return take_text(&application->folder, text_after(word, "wdir=")) ||
           take_text(&application->search_path, text_after(word, "path=")) ||
           take_text(&application->hosts, text_after(word, "host="));
}

bool launch_plan_decode(struct launch_plan *plan, const char *words, size_t bytes)
{
    if (bytes == 0 || words[bytes - 1] != '\0')
        return false;
    for (const char *word = words; word < words + bytes; word += strlen(word) + 1)
        if (!take_word(plan, word))
            return false;
    for (size_t i = 0; i < plan->count; i++)
        if (plan->applications[i].count == 0)
            return false;
    return launch_plan_size(plan) <= WORLD_SIZE_LIMIT;
}
