#include "launcher/common/output_pattern.h"

#include "base/clock.h"
#include "launcher/common/byte_buffer.h"
#include "launcher/common/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static char *local_time_text(void)
{
    struct timespec now;
    struct tm parts;
    char text[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(text, sizeof text, "%F %T", localtime_r(&now.tv_sec, &parts));
    return text_format("%s.%03d", text, (int)(now.tv_nsec / MILLISECOND));
}

/* NULL if there is no such field. */
static char *field_text(char letter, const struct output_source *source)
{
    switch (letter) {
    case 'r':
        return text_format("%u", source->rank);
    case 'R':
        return text_format("%0*u", snprintf(NULL, 0, "%u", source->world_size), source->rank);
    case 'g':
        return text_format("%u", source->world_number);
    case 'j':
        return text_format("%u", source->world_number + 1);
    case 'p':
        return text_format("%u", source->host_index);
    case 'h':
        return text_format("%s", source->host_name);
    case 't':
        return text_format("%lld", (long long)(source->job_age / SECOND));
    case 'T':
        return local_time_text();
    case '%':
        return text_format("%%");
    default:
        return NULL;
    }
}

bool output_pattern_is_valid(const char *pattern)
{
    for (const char *at = strchr(pattern, '%'); at; at = strchr(at + 2, '%')) {
        char *field = field_text(at[1], &(struct output_source){.host_name = ""});
        if (!field)
            return false;
        free(field);
    }
    return true;
}

char *output_pattern_expand(const char *pattern, const struct output_source *source)
{
    struct byte_buffer text = {0};
    for (const char *at; (at = strchr(pattern, '%')); pattern = at + 2) {
        char *field = field_text(at[1], source);
        byte_buffer_append(&text, pattern, (size_t)(at - pattern));
        byte_buffer_append(&text, field, strlen(field));
        free(field);
    }
    byte_buffer_append(&text, pattern, strlen(pattern) + 1);
    return text.memory;
}

char *output_pattern_quote(const char *text)
{
    struct byte_buffer pattern = {0};
    for (; *text; text++) {
        if (*text == '%')
            byte_buffer_append(&pattern, text, 1);
        byte_buffer_append(&pattern, text, 1);
    }
    byte_buffer_append(&pattern, "", 1);
    return pattern.memory;
}
