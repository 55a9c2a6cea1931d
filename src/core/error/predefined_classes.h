/* The names and texts of the predefined error classes. Any thread may call. */
#pragma once

struct predefined_error {
    int code;
    const char *name, *text;
};

/* NULL if the code is not predefined. */
const struct predefined_error *error_find_predefined(int code);
