#include "launcher/agent/agent_state.h"

struct agent agent;
