#include "launcher/front/launch_command.h"

#include "base/memory.h"
#include "base/settings.h"
#include "launcher/common/process_setup.h"
#include "launcher/scheduler/allocation.h"

#include <stdlib.h>
#include <string.h>

static const char *choose_launcher(void)
{
    return settings.launcher[0] ? settings.launcher : allocation_launcher();
}

bool launch_command_is(const char *word)
{
    return strcmp(choose_launcher(), word) == 0;
}

static struct string_list split_launcher(void)
{
    struct string_list words = {0};
    char *copy =
        memory_copy_string(launch_command_is("ssh") ? "ssh -x -T -o BatchMode=yes --" : choose_launcher());
    char *rest = NULL;
    for (const char *word = strtok_r(copy, " \t", &rest); word; word = strtok_r(NULL, " \t", &rest))
        string_list_add(&words, word);
    free(copy);
    return words;
}

bool launch_command_runs_ssh(void)
{
    struct string_list words = split_launcher();
    bool runs_ssh = words.count && strcmp(basename(words.items[0]), "ssh") == 0;
    string_list_clear(&words);
    return runs_ssh;
}

/* ssh hands its words to a shell. Only this program's path is among them, and it is quoted if it needs that.
 */
static void add_quoted(struct string_list *words, const char *text)
{
    struct byte_buffer quoted = {0};
    for (; *text; text++) {
        if (!strchr("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-+", *text))
            byte_buffer_append(&quoted, "\\", 1);
        byte_buffer_append(&quoted, text, 1);
    }
    byte_buffer_append(&quoted, "", 1);
    string_list_add(words, quoted.data);
    byte_buffer_clear(&quoted);
}

struct string_list launch_command_words(const struct host_entry *host)
{
    struct string_list words = {0};
    if (host->is_remote) {
        words = split_launcher();
        string_list_add(&words, host->name);
        add_quoted(&words, process_own_path());
    } else {
        /* A fork is no agent once this process has its loop and its threads. */
        string_list_add(&words, process_own_path());
    }
    string_list_add(&words, "--agent");
    return words;
}
