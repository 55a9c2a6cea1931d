#include "launcher/common/agent_command.h"

#include "base/socket_address.h"
#include "launcher/common/fatal_error.h"
#include "launcher/common/process_setup.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CONNECT_RETRIES = 3 };

int agent_command_make_input(const struct agent_bootstrap *bootstrap)
{
    char line[2 * sizeof *bootstrap + 1];
    sodium_bin2hex(line, sizeof line, (const uint8_t *)bootstrap, sizeof *bootstrap);
    line[sizeof line - 1] = '\n';
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    /* An empty pipe takes this much at once. */
    bool is_written = write(ends[1], line, sizeof line) == sizeof line;
    close(ends[1]);
    return is_written ? ends[0] : -1;
}

pid_t agent_command_start(const struct string_list *words, const struct agent_bootstrap *bootstrap,
                          int output)
{
    int input = agent_command_make_input(bootstrap);
    if (input < 0)
        return -1;
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid == 0) {
        process_setup_child(parent);
        setsid();
        dup2(input, STDIN_FILENO);
        dup2(output, STDOUT_FILENO);
        dup2(output, STDERR_FILENO);
        execvp(words->items[0], words->items);
        startup_print("cannot run %s: %m", words->items[0]);
        _exit(STATUS_NOT_FOUND);
    }
    int error = errno;
    close(input);
    errno = error;
    return pid;
}

static _Noreturn void refuse_bootstrap(void)
{
    startup_error(STATUS_USAGE, "--agent is for mpiexec " EXEUNT_VERSION " to use");
}

void agent_command_read_bootstrap(struct agent_bootstrap *bootstrap)
{
    char line[2 * sizeof *bootstrap + 2] = "";
    size_t length = 0;
    if (!fgets(line, sizeof line, stdin) ||
        sodium_hex2bin((uint8_t *)bootstrap, sizeof *bootstrap, line, 2 * sizeof *bootstrap, NULL, &length,
                       NULL) != 0 ||
        strncmp(bootstrap->version, EXEUNT_VERSION, sizeof bootstrap->version) != 0)
        refuse_bootstrap();
    bootstrap->address[sizeof bootstrap->address - 1] = '\0';
    const char *node = getenv("SLURMD_NODENAME");
    if (bootstrap->is_shared)
        agent_bootstrap_derive(bootstrap, node ? node : "");
}

/* The host that runs the command may die, and ssh ends when nothing holds its streams. */
static void leave_command(void)
{
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    pid_t pid = nothing < 0 ? -1 : fork();
    if (pid < 0)
        startup_error_errno(LIMIT_TASK, "cannot start the agent");
    if (pid > 0)
        _exit(EXIT_SUCCESS);
    setsid();
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        dup2(nothing, descriptor);
    close(nothing);
}

int agent_command_connect(const struct agent_bootstrap *bootstrap)
{
    union socket_address front;
    if (!socket_address_parse(bootstrap->address, (uint16_t)bootstrap->port, &front))
        refuse_bootstrap();
    int descriptor = socket(front.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        startup_error_errno(LIMIT_DESCRIPTOR, "cannot open a socket");
    setsockopt(descriptor, IPPROTO_TCP, TCP_SYNCNT, &(int){CONNECT_RETRIES}, sizeof(int));
    if (connect(descriptor, &front.any, socket_address_length(&front)) != 0)
        startup_error(EXIT_FAILURE, "cannot connect back to %s (see --interface): %m", bootstrap->address);
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (bootstrap->leaves_command)
        leave_command();
    return descriptor;
}
