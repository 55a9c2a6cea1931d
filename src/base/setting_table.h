/* The one table of the run-time options. A row gives each its mpiexec flag, its EXEUNT_ variable, its default
 * and its help; settings.h has the values. It is constant, so any thread may read it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum setting_type {
    SETTING_CHOICE,   /* int: an index into choices */
    SETTING_SWITCH,   /* int: 0 or 1; the flag takes no value */
    SETTING_DURATION, /* int64_t */
    SETTING_LIMIT,    /* int64_t: a positive duration, or off */
    SETTING_COUNT,    /* int: from 1 up */
    SETTING_TEXT,     /* const char * */
    SETTING_LIST,     /* the same; a repeated flag adds an item, after a semicolon */
    SETTING_SIGNALS,  /* sigset_t */
};

struct setting {
    const char *flag; /* without dashes */
    const char *variable;
    enum setting_type type;
    size_t offset; /* in struct settings */
    const char *default_text;
    const char *argument; /* how the help names the value; for a choice, the choices between bars */
    const char *help;
    bool is_tuning; /* a threshold of speed, which the help lists apart */
};

enum { MAX_SETTINGS = 128 };

extern const struct setting setting_table[];
extern const size_t setting_count;

/* NULL if no setting has this flag. */
const struct setting *setting_find(const char *flag);
