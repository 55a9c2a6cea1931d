/* Included by each file that has a planted bug. switches.py is the other side.
 *
 * The switches are in a shared file, not in the environment: some tests clear the environment, and a process
 * that is killed must leave a record of the bugs that it reached. */
#pragma once
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct mutant_switch {
    _Atomic unsigned char is_on, was_reached;
};

__attribute__((weak)) struct mutant_switch *mutant_switches;

/* Runs before the product's own constructors, and leaves no descriptor open. */
__attribute__((constructor(101))) static void mutant_map_switches(void)
{
    if (mutant_switches)
        return;
    int descriptor = open(MUTANT_SWITCHES, O_RDWR);
    mutant_switches =
        mmap(NULL, lseek(descriptor, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (mutant_switches == MAP_FAILED)
        abort();
    close(descriptor);
}

static inline int mutant_is_on(int number)
{
    if (!mutant_switches[number].was_reached)
        mutant_switches[number].was_reached = 1;
    return mutant_switches[number].is_on;
}
