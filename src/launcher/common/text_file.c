#include "launcher/common/text_file.h"

#include "base/memory.h"
#include "base/resource_limit.h"
#include "launcher/common/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
enum { FILE_BYTES_LIMIT = 8 << 20 };

/* A line ends with LF, CR, both, or the end of the text. */
static char *start_of_next_line(char *end)
{
    if (text_after(end, "\r\n"))
        return end + 2;
    return *end ? end + 1 : end;
}

static char *read_lines(char *text, const char *name, text_line_reader *read_line, void *context)
{
    text_replace_no_break_spaces(text);
    for (unsigned number = 1; *text; number++) {
        char *line = text_after(text, BYTE_ORDER_MARK) ? text + strlen(BYTE_ORDER_MARK) : text;
        char *end = text + strcspn(text, "\r\n");
        text = start_of_next_line(end);
        *end = '\0';
        char *problem = read_line(line, context);
        if (!problem)
            continue;
        char *located = text_format("%s, line %u: %s", name, number, problem);
        free(problem);
        return located;
    }
    return NULL;
}

char *text_file_read_stream(FILE *stream, const char *name, text_line_reader *read_line, void *context)
{
    char *text = memory_allocate(FILE_BYTES_LIMIT + 1), *problem = NULL;
    size_t length = fread(text, 1, FILE_BYTES_LIMIT + 1, stream);
    if (ferror(stream))
        problem = text_format("cannot read %s: %s", name, strerror(errno));
    else if (length > FILE_BYTES_LIMIT)
        problem = text_format("%s is larger than %d MiB, which is the limit", name, FILE_BYTES_LIMIT >> 20);
    else if (memchr(text, '\0', length))
        problem = text_format("%s is not plain text; save it as ASCII or UTF-8", name);
    if (!problem) {
        text[length] = '\0';
        problem = read_lines(text, name, read_line, context);
    }
    free(text);
    return problem;
}

char *text_file_read(const char *path, const char *kind, text_line_reader *read_line, void *context)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return text_format("cannot open the %s %s: %s", kind, path,
                           limit_explain(errno, LIMIT_DESCRIPTOR, 0).text);
    char *problem = text_file_read_stream(file, path, read_line, context);
    fclose(file);
    return problem;
}
