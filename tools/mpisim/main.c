/* mpisim: runs the control plane under seeded faults. docs/simulator.md describes it. */
#include "world.h"

#include <getopt.h>
#include <stdlib.h>

static _Noreturn void usage(void)
{
    fputs("usage: mpisim [--seed FIRST] [--schedules COUNT] [--events FILE]\n       mpisim --study RANKS\n",
          stderr);
    exit(2);
}

static uint64_t number(uint64_t least, uint64_t most)
{
    char *end = NULL;
    uint64_t value = strtoull(optarg, &end, 10);
    if (end == optarg || *end || value < least || value > most) {
        fprintf(stderr, "mpisim: '%s' is not a number from %llu to %llu\n", optarg, (unsigned long long)least,
                (unsigned long long)most);
        usage();
    }
    return value;
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{"seed", 1, NULL, 's'},
                                            {"schedules", 1, NULL, 'n'},
                                            {"events", 1, NULL, 'e'},
                                            {"study", 1, NULL, 'r'},
                                            {0}};
    uint64_t first = 1, count = 1, ranks = 0;
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == 's')
            first = number(0, INT64_MAX);
        else if (option == 'n')
            count = number(1, INT64_MAX);
        else if (option == 'r')
            ranks = number(4, 1 << 20);
        else if (option != 'e')
            usage();
        else if (!(world.log = fopen(optarg, "w")))
            return perror(optarg), 2;
    }
    if (optind < argc)
        usage();
    if (world.log)
        fputs("{\"time\":0,\"event\":\"log\",\"format\":\"exeunt-events\",\"version\":1}\n", world.log);
    if (ranks) {
        study_run((uint32_t)ranks);
        return 0;
    }
    unsigned long long split = 0;
    for (uint64_t seed = first; seed < first + count; seed++) {
        schedule_run(seed);
        split += world.scope_is_split;
    }
    printf("%llu schedules passed (%llu had a scope across a cut, and were only checked to end)\n",
           (unsigned long long)count, split);
    return 0;
}
