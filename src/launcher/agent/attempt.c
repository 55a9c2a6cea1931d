#include "launcher/agent/attempt.h"

#include "base/cleanup_journal.h"
#include "base/settings.h"
#include "launcher/agent/inspection.h"
#include "launcher/agent/rank_input.h"
#include "launcher/agent/rank_stdio.h"
#include "launcher/agent/rlimit_diagnosis.h"
#include "launcher/common/descendants.h"
#include "launcher/common/text.h"

#include <stdlib.h>
#include <string.h>

void attempt_begin(unsigned restart_count)
{
    agent.restart_count = restart_count;
    agent.attempt_id = agent.setup.job + restart_count;
    journal_join(settings.journal_dir, agent.attempt_id);
}

void attempt_clear(void)
{
    inspection_cancel();
    pid_t stuck = descendants_kill(KILL_TIMEOUT);
    /* Or their time would count for the first rank of the next attempt that exits. */
    rlimit_diagnosis_take_cpu_time();
    if (stuck) {
        char *line = text_format("process %d on %s cannot be killed", stuck, agent.setup.name);
        agent_send((struct agent_message){.type = AGENT_PRINT}, line, strlen(line));
        free(line);
    }
    rank_input_close_all();
    rank_stdio_close_all();
    journal_leave();
}
