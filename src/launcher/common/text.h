/* Small operations on strings. Any thread may call these. */
#pragma once

#include "base/compiler.h"

#include <stdarg.h>
#include <stdbool.h>

/* A line for the user is cut to this. */
enum { MAX_PRINTED_LINE_BYTES = 2048 };

/* Like sprintf, into memory that the caller frees. */
PRINTF_LIKE(1) __attribute__((returns_nonnull)) char *text_format(const char *format, ...);
__attribute__((returns_nonnull)) char *text_format_list(const char *format, va_list arguments);
/* Reads a whole decimal number from 1 to `limit`. */
bool text_to_count(const char *text, unsigned limit, unsigned *count);
/* What follows the prefix, or NULL if the text does not start with it. */
const char *text_after(const char *text, const char *prefix);
/* Replaces control characters, so that a user's text cannot add lines to a message or drive a terminal. */
void text_make_printable(char *text);
/* For text that was copied from a web page: each becomes two plain spaces. */
void text_replace_no_break_spaces(char *text);
