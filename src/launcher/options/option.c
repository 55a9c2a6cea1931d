#include "launcher/options/option.h"

#include "base/memory.h"
#include "base/settings.h"
#include "base/termination.h"
#include "launcher/common/fatal_error.h"
#include "launcher/common/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char option_line_end[] = ":";

static struct string_list warnings;
static bool is_quiet;

const char *option_take_word(struct option_use *use)
{
    if (!*use->rest || *use->rest == option_line_end)
        startup_error(STATUS_USAGE, "%s %s needs a value", use->name, use->value);
    return *use->rest++;
}

unsigned option_count(const struct option_use *use, unsigned limit)
{
    unsigned count = 0;
    if (!text_to_count(use->value, limit, &count))
        option_bad_value(use, text_format("a number from 1 to %u", limit));
    return count;
}

void option_bad_value(const struct option_use *use, const char *expected)
{
    startup_error(STATUS_USAGE, "bad value '%s' for %s: expected %s", use->value, use->name, expected);
}

void option_fail_if(const char *problem)
{
    if (problem)
        startup_error(STATUS_USAGE, "%s", problem);
}

void option_warn(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *line = text_format_list(format, arguments);
    va_end(arguments);
    string_list_add(&warnings, line);
    free(line);
}

void option_print_warnings(void)
{
    for (size_t i = 0; i < warnings.count && !is_quiet; i++)
        startup_print("%s", warnings.items[i]);
    string_list_clear(&warnings);
}

void option_quiet(UNUSED struct option_use *use)
{
    is_quiet = true;
}

void option_set_setting(const char *flag, const char *text, const char *source)
{
    char problem[SETTINGS_PROBLEM_BYTES];
    const struct setting *setting = setting_find(flag);
    const char *earlier = setting_text(setting);
    char *value = setting->type == SETTING_LIST && earlier[0] ? text_format("%s;%s", earlier, text)
                                                              : text_format("%s", text);
    if (!setting_set(setting, value, source, problem))
        option_fail_if(problem);
    setenv(setting->variable, setting_text(setting), true);
    free(value);
}

void option_alias_of_setting(struct option_use *use)
{
    char *flag = memory_copy_string(use->detail), *fixed_value = flag;
    strsep(&fixed_value, "=");
    const char *given_value = use->value ? use->value : "yes";
    option_set_setting(flag, fixed_value ? fixed_value : given_value, use->name);
    free(flag);
}

void option_is_default(UNUSED struct option_use *use)
{
}

void option_refuse(struct option_use *use)
{
    startup_error(STATUS_USAGE, "%s is not supported; %s", use->name, use->detail);
}
