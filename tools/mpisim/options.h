/* mpisim's command line, which docs/man/mpisim.1 describes. Its memory lasts until the process exits. */
#pragma once

#include "launcher/common/string_list.h"
#include "world.h"

enum mode { MODE_SCHEDULES, MODE_STUDY, MODE_MEASUREMENT };

struct options {
    enum mode mode;
    uint64_t first_seed, seed_count;
    uint32_t study_ranks;
    const char *events_path;

    /* Of a measurement. It is made for each combination of the lists' items. */
    struct string_list ranks, hosts, launchers, timeouts, losses, delays;
    struct string_list faults;
    int64_t duration; /* NEVER if it is not given */
    const char *runs_path, *failures_path;
};

/* Both exit for bad usage. */
void options_parse(int argc, char **argv, struct options *options);
/* The combination with this number, from 0. False if there are not so many. */
bool options_conditions(const struct options *options, uint64_t number, struct conditions *conditions);
