#include "launcher/front/stdio_control.h"

#include "base/settings.h"
#include "launcher/front/stdin_forward.h"
#include "launcher/options/stdio_options.h"

#include <sys/ioctl.h>

static bool goes_to_terminal(int stream)
{
    const struct output_redirection *redirection = &stdio_options.redirections[stream];
    /* What is written to a pseudo-terminal comes out of it at a time that the kernel chooses. */
    if (settings.deterministic)
        return false;
    return (!redirection->path_pattern || redirection->is_copy) && isatty(stream);
}

static struct window_size window_size(void)
{
    struct winsize size = {0};
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0)
        ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    return (struct window_size){size.ws_row, size.ws_col};
}

struct stdio_setup stdio_control_setup(const struct agent_handle *agent)
{
    return (struct stdio_setup){.input_rank = stdio_options.input_rank,
                                .window = window_size(),
                                .is_terminal = {[STDOUT_FILENO] = goes_to_terminal(STDOUT_FILENO),
                                                [STDERR_FILENO] = goes_to_terminal(STDERR_FILENO)},
                                .inherits_input = stdin_forward_is_inherited(agent),
                                .merges_error_into_output = stdio_options.merges_error_into_output,
                                .reports_closed_streams =
                                    stdio_options.redirections[STDOUT_FILENO].path_pattern ||
                                    stdio_options.redirections[STDERR_FILENO].path_pattern};
}

static void on_resize(UNUSED struct ev_loop *loop, UNUSED ev_signal *watcher, UNUSED int events)
{
    struct window_size size = window_size();
    front_broadcast((struct agent_message){.type = AGENT_RESIZE}, &size, sizeof size);
    front_send_to_all_agents(
        (struct agent_message){.type = AGENT_SIGNAL, .number = SIGWINCH, .rank = every_rank_of(EVERY_WORLD)});
}

void stdio_control_follow_window(void)
{
    static ev_signal watcher;
    ev_signal_init(&watcher, on_resize, SIGWINCH);
    if (goes_to_terminal(STDOUT_FILENO) || goes_to_terminal(STDERR_FILENO))
        ev_signal_start(EV_DEFAULT, &watcher);
}
