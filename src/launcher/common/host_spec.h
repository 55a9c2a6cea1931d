/* One line of a host file, or one item of -host. Any thread may call this. */
#pragma once

struct host_spec {
    const char *names; /* as in host_range.h; NULL for a blank text */
    unsigned slots;
    unsigned max_slots;    /* 0 if it is not given */
    const char *interface; /* the value of ifhn=, or NULL */
};

/* Changes the text, into which the result points. Returns NULL, or a line that says what is wrong, which the
 * caller frees. */
char *host_spec_parse(char *text, struct host_spec *spec);
