#include "core/runtime/home.h"

struct home home = {.link = -1};
