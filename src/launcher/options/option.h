/* What the handler of an option is given, and what handlers share. Each function here exits with one line
 * for bad usage. */
#pragma once

#include "base/compiler.h"
#include "launcher/options/command_line.h"

/* One occurrence of an option. Its texts last until mpiexec exits. */
struct option_use {
    const char *name;   /* as it was typed, with its dashes */
    const char *value;  /* NULL if the option takes none */
    const char *detail; /* from the option's row */
    struct command_line *options;
    struct app_context *application; /* the program that the option stands before */
    char **rest;                     /* the words that follow, up to a NULL */
};

/* Stands among the words for the end of a line of a file, and is known by its address. */
extern const char option_line_end[];

/* For an option with a second value: takes the next word. */
const char *option_take_word(struct option_use *use);
/* The value as a number from 1 to `limit`. */
unsigned option_count(const struct option_use *use, unsigned limit);
_Noreturn void option_bad_value(const struct option_use *use, const char *expected);
/* Does nothing for NULL. */
void option_fail_if(const char *problem);
/* One line for something that is accepted and has no effect. It waits for option_print_warnings, since
 * --quiet may follow. */
PRINTF_LIKE(1) void option_warn(const char *format, ...);
void option_print_warnings(void);
/* Sets the setting with that flag, and its variable. `source` is how the user named it. */
void option_set_setting(const char *flag, const char *text, const char *source);

/* A handler for another name of a setting. The row's detail is its flag, or FLAG=VALUE. */
void option_alias_of_setting(struct option_use *use);
/* A handler for an option that asks for what mpiexec does anyway. */
void option_is_default(struct option_use *use);
/* The handler of --quiet. */
void option_quiet(struct option_use *use);
/* A handler for another launcher's option that mpiexec lacks. The row's detail says what to do instead. */
_Noreturn void option_refuse(struct option_use *use);
