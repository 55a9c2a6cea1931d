/* A session, as the chapters that keep state in one see it. init/sessions.c makes and frees it. */
#pragma once

#include "core/error/errhandler.h"

struct session {
    union {
        struct object object;
        struct error_owner errors;
    };
    struct attached_buffer *buffer; /* for buffered sends, or NULL */
};
