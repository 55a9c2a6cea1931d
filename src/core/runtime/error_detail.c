#include "core/runtime/error_detail.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Ordinary thread-local storage: too large for the static block, should the library be loaded with dlopen. */
static _Thread_local struct {
    int error_class;
    struct object *error_object;
    char text[400];
} latest;

void error_detail_set(int error_class, const char *format, ...)
{
    char text[sizeof latest.text]; /* an argument may be the previous explanation */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(latest.text, text, sizeof text);
    latest.error_class = error_class;
}

const char *error_detail_take(int error_class)
{
    int explained = latest.error_class;
    latest.error_class = 0;
    return explained && explained == error_class ? latest.text : "";
}

void error_detail_set_class(int error_class)
{
    latest.error_class = error_class;
}

void error_object_set(struct object *object)
{
    latest.error_object = object;
}

struct object *error_object_take(void)
{
    struct object *error_object = latest.error_object;
    latest.error_object = NULL;
    return error_object;
}
