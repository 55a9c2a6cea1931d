/* Reads a file that a user has typed, line by line. Any thread may call these. */
#pragma once

#include <stdio.h>

#define TEXT_FILE_BLANKS " \t\r\n\v\f"

/* Gets a line, which it may change, without its end or a byte order mark, and with plain spaces for no-break
 * ones. Returns NULL, or what is wrong with the line, allocated. */
typedef char *text_line_reader(char *line, void *context);

/* Each returns NULL, or a line that says what is wrong and where, which the caller frees. */
char *text_file_read_stream(FILE *stream, const char *name, text_line_reader *read_line, void *context);
/* `kind` is such as "host file". */
char *text_file_read(const char *path, const char *kind, text_line_reader *read_line, void *context);
