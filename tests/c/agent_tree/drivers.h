/* What the real nodes, root and policy call, carried out on the model. */
#pragma once

#include "simulation.h"

extern const struct tree_node_driver node_driver;
extern const struct tree_root_driver root_driver;
extern const struct job_driver job_driver;
