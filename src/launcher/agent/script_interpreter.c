#include "launcher/agent/script_interpreter.h"

#include "base/memory.h"
#include "launcher/common/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Linux reads no more of the line. */
enum { FIRST_LINE_BYTES = 256 };

static char *find_in_path(const char *name, const struct string_list *environment)
{
    const char *value = string_list_value(environment, "PATH");
    char *folders = memory_copy_string(value ? value : "");
    char *found = NULL;
    for (char *rest = folders; rest && !found;) {
        char *candidate = text_format("%s/%s", strsep(&rest, ":"), name);
        if (candidate[0] == '/' && access(candidate, X_OK) == 0)
            found = candidate;
        else
            free(candidate);
    }
    free(folders);
    return found;
}

char *script_interpreter_find(const char *script, const struct string_list *environment)
{
    char line[FIRST_LINE_BYTES + 1] = "";
    int descriptor = open(script, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return NULL;
    bool is_script = read(descriptor, line, FIRST_LINE_BYTES) > 0 && text_after(line, "#!");
    close(descriptor);
    if (!is_script)
        return NULL;
    line[strcspn(line, "\n")] = '\0';
    char *rest = NULL;
    const char *word = strtok_r(line + 2, " \t", &rest);
    if (word && strcmp(basename(word), "env") == 0) {
        /* Options such as -S come before the name. */
        do
            word = strtok_r(NULL, " \t", &rest);
        while (word && word[0] == '-');
        if (word && !strchr(word, '/'))
            return find_in_path(word, environment);
    }
    return word && word[0] == '/' ? memory_copy_string(word) : NULL;
}
