#include "launcher/options/config_file.h"

#include "base/memory.h"
#include "launcher/common/text.h"
#include "launcher/common/text_file.h"

#include <string.h>

struct config_words {
    struct byte_buffer pointers; /* each a char * */
    bool continues_line;
    bool has_word;
};

static void add_word(struct config_words *words, const char *word)
{
    byte_buffer_append(&words->pointers, &word, sizeof word);
}

/* As under Hydra and Open MPI, a quotation mark is a character like any other. */
static char *read_line(char *line, void *context)
{
    struct config_words *words = context;
    char *rest = NULL, *word = strtok_r(line, TEXT_FILE_BLANKS, &rest);
    while (word && word[0] != '#') {
        char *next = strtok_r(NULL, TEXT_FILE_BLANKS, &rest);
        bool is_last = !next || next[0] == '#';
        size_t length = strlen(word);
        if (!words->continues_line)
            add_word(words, option_line_end);
        bool is_continued = is_last && word[length - 1] == '\\';
        if (is_continued)
            word[length - 1] = '\0';
        /* A colon at the end of a line says what the line's end says anyway. */
        if (word[0] && !(is_last && !is_continued && strcmp(word, ":") == 0))
            add_word(words, memory_copy_string(word));
        words->continues_line = !is_last || is_continued;
        words->has_word = true;
        word = next;
    }
    return NULL;
}

void config_file_option(struct option_use *use)
{
    static struct config_words words;
    if (words.has_word)
        option_fail_if(text_format("%s %s: a job has only one such file", use->name, use->value));
    for (; *use->rest; use->rest++)
        add_word(&words, *use->rest);
    option_fail_if(text_file_read(use->value, "file of programs", read_line, &words));
    if (!words.has_word)
        option_fail_if(text_format("%s names no program", use->value));
    add_word(&words, NULL);
    use->rest = (char **)words.pointers.data;
}
