#include "base/duration.h"

#include "base/clock.h"
#include "base/compiler.h"

#include <ctype.h>
#include <string.h>

/* Not strtod, whose decimal point follows the application's locale. */
static const char *read_decimal(const char *text, double *number)
{
    bool has_digit = false;
    *number = 0;
    for (; isdigit((unsigned char)*text); text++) {
        *number = *number * 10 + (*text - '0');
        has_digit = true;
    }
    if (*text == '.') {
        double place = 1;
        for (text++; isdigit((unsigned char)*text); text++) {
            place /= 10;
            *number += place * (*text - '0');
            has_digit = true;
        }
    }
    return has_digit ? text : NULL;
}

bool duration_parse(const char *text, int64_t *nanoseconds)
{
    static const struct {
        const char *name;
        int64_t length;
    } units[] = {{"", SECOND},       {"us", MICROSECOND},  {"ms", MILLISECOND},  {"s", SECOND},
                 {"m", 60 * SECOND}, {"min", 60 * SECOND}, {"h", 3600 * SECOND}, {"d", 86400 * SECOND}};
    /* Over three years, and far enough below NEVER for sums and small multiples. */
    const double longest = 1e17;
    double number = 0;
    const char *unit = read_decimal(text, &number);
    for (size_t i = 0; unit && i < array_length(units); i++) {
        double length = number * (double)units[i].length + 0.5;
        if (strcasecmp(unit + strspn(unit, " "), units[i].name) == 0 && length <= longest) {
            *nanoseconds = (int64_t)length;
            return true;
        }
    }
    return false;
}
