#include "core/pmi/launch_info.h"

struct home home = {.link = -1};
