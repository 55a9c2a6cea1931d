#include "launcher/agent/state.h"

struct agent agent;
