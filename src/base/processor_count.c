#include "base/processor_count.h"

#include <sched.h>

/* Linux refuses a mask that is smaller than its own. It can be built for 8,192 processors, and one cpu_set_t
 * holds 1,024. */
enum { SETS = 16 };

unsigned processor_count_allowed(void)
{
    cpu_set_t allowed[SETS];
    if (sched_getaffinity(0, sizeof allowed, allowed) != 0)
        return 0;
    return (unsigned)CPU_COUNT_S(sizeof allowed, allowed);
}
