#include "core/termination/role.h"

#include <stdatomic.h>
#include <unistd.h>

static _Atomic enum role role;
static _Atomic pid_t enabled_pid;

void role_enable(void)
{
    enabled_pid = getpid();
}

bool role_is_enabled(void)
{
    return enabled_pid == getpid();
}

bool role_take(enum role wanted)
{
    enum role none = ROLE_NONE;
    return atomic_compare_exchange_strong(&role, &none, wanted);
}

bool role_take_despite_claim(enum role wanted)
{
    enum role winner = ROLE_WINNER;
    return role_take(wanted) || atomic_compare_exchange_strong(&role, &winner, wanted);
}

bool role_is_winner(void)
{
    return role == ROLE_WINNER;
}

bool role_is_quitter(void)
{
    return role == ROLE_QUITTER;
}

bool role_is_not_terminating(void)
{
    enum role now = role;
    return now == ROLE_NONE || now == ROLE_WINNER;
}
