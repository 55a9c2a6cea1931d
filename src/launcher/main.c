/* mpiexec is one program in two parts: the front end that the user runs, and its agent on each host. */
#include "launcher/agent/agent.h"
#include "launcher/agent/source_line_query.h"
#include "launcher/common/fatal_error.h"
#include "launcher/common/process_setup.h"
#include "launcher/common/signal_reporter.h"
#include "launcher/front/front_end.h"

#include <string.h>

int main(int argc, char **argv)
{
    process_setup_self();
    if (sodium_init() < 0)
        startup_error(1, "cannot initialize libsodium");
    if (argc == 2 && strcmp(argv[1], "--agent") == 0)
        agent_run_remote();
    if (argc == 2 && strcmp(argv[1], SIGNAL_REPORTER_OPTION) == 0)
        signal_reporter_run();
    if (argc == 4 && strcmp(argv[1], SOURCE_LINE_OPTION) == 0)
        return source_line_query_run(argv[2], argv[3]);
    return front_end_run(argc, argv, agent_run);
}
