#include "launcher/common/host_range.h"

#include "base/agent_link.h"
#include "launcher/common/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DIGITS = 9 };

struct expansion {
    const char *pattern;
    host_name_visitor *visit;
    void *context;
    char name[LINK_HOST_BYTES];
};

/* Returns how many digits it has passed, or 0 if there is no number. */
static int read_number(const char **text, unsigned long *number)
{
    size_t digits = strspn(*text, "0123456789");
    if (digits > MAX_DIGITS)
        return 0;
    *number = strtoul(*text, NULL, 10);
    *text += digits;
    return (int)digits;
}

static char *bad_range(const struct expansion *expansion)
{
    return text_format("'%.80s' has a bad range; write such as n[01-16] or n[1-4,7]", expansion->pattern);
}

/* The name has `length` bytes so far, and `rest` of the pattern follows. */
static char *expand_from(struct expansion *expansion, size_t length, const char *rest)
{
    size_t plain = strcspn(rest, "[");
    if (length + plain + (rest[plain] ? MAX_DIGITS : 0) >= sizeof expansion->name)
        return text_format("'%.80s' is not a host name", expansion->pattern);
    length += (size_t)sprintf(expansion->name + length, "%.*s", (int)plain, rest);
    if (!rest[plain])
        return expansion->visit(expansion->name, expansion->context);
    const char *end = strchr(rest + plain, ']');
    if (!end)
        return bad_range(expansion);
    char *problem = NULL;
    for (const char *at = rest + plain; at != end && !problem;) {
        unsigned long first = 0;
        at++;
        int width = read_number(&at, &first);
        unsigned long last = first;
        bool is_valid = width > 0;
        if (*at == '-') {
            at++;
            is_valid &= read_number(&at, &last) > 0;
        }
        if (!is_valid || last < first || (*at != ',' && at != end))
            return bad_range(expansion);
        for (unsigned long number = first; number <= last && !problem; number++) {
            int digits = sprintf(expansion->name + length, "%0*lu", width, number);
            problem = expand_from(expansion, length + (size_t)digits, end + 1);
        }
    }
    return problem;
}

char *host_range_expand(const char *pattern, host_name_visitor *visit, void *context)
{
    return expand_from(&(struct expansion){.pattern = pattern, .visit = visit, .context = context}, 0,
                       pattern);
}

char *host_range_next_item(char **rest)
{
    char *item = *rest, *at = item;
    for (bool is_in_brackets = false; *at && (*at != ',' || is_in_brackets); at++)
        if (*at == '[' || *at == ']')
            is_in_brackets = *at == '[';
    *rest = *at ? at + 1 : NULL;
    *at = '\0';
    return item;
}
