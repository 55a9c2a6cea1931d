/* The commands of a spawn in the form in which mpiexec reads them, which agent_link.h gives at LINK_SPAWN. */
#pragma once

#include "core/pmi/pmi.h"

struct spawn_plan {
    char *words; /* the caller frees them */
    size_t bytes;
};

/* Returns an explained error, and then there is nothing to free. */
int spawn_plan_encode(const struct pmi_application *applications, int count, const char *parent_port,
                      struct spawn_plan *plan);
