/* mpiexec is one program in two parts: the front end that the user runs, and its agent on each host. */
#include "launcher/agent/agent.h"
#include "launcher/common/system.h"
#include "launcher/front/front.h"

#include <string.h>

int main(int argc, char **argv)
{
    system_prepare();
    if (sodium_init() < 0)
        system_fail(1, "cannot initialize libsodium");
    if (argc == 2 && strcmp(argv[1], "--agent") == 0)
        agent_answer_summons();
    return front_run(argc, argv, agent_run);
}
