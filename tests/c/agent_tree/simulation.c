#include "simulation.h"

#include <stdio.h>
#include <stdlib.h>

struct simulation sim;
unsigned move_count, loss_count;

void require(bool holds, const char *failure, uint32_t host)
{
    if (holds)
        return;
    printf("seed %u, host %u, at %.3f s: %s\n", sim.seed, host, (double)sim.now / SECOND, failure);
    exit(EXIT_FAILURE);
}

uint32_t draw(uint32_t limit)
{
    return (uint32_t)nrand48(sim.random) % limit;
}

int64_t draw_time(int64_t limit)
{
    return draw((uint32_t)(limit / MILLISECOND)) * MILLISECOND;
}
