/* Carries out a fault that has fired in this process. The faults must outlast the process. Any thread may
 * call. */
#pragma once

#include "base/fault.h"

struct fault_firing {
    const struct fault *fault;
    int index;      /* in the list */
    uint64_t count; /* of its earlier firings here */
    uint64_t world; /* whose ranks its ranges name */
    bool is_on_service_thread;
};

void fault_actions_carry_out(struct fault_firing firing);
/* Waits as long as the `slow` faults say. It takes no lock, so a signal handler may call. */
void fault_actions_slow_down(const struct fault_list *list);
/* The errno value with which an access to a file is to fail now, or 0. */
int fault_actions_take_file_error(const struct fault_list *list);
