/* A TCP listener for connections that begin with a token. Those that have yet to show one cannot keep others
 * out. The caller owns the structure. Only the thread of the default libev loop may call this. */
#pragma once

#include <ev.h>
#include <stdbool.h>
#include <stdint.h>

enum { TOKEN_LISTENER_TOKEN_BYTES = 32 };

struct token_listener {
    /* Returns whether it has taken the descriptor. It may close the listener. */
    bool (*on_token)(int descriptor, const uint8_t token[TOKEN_LISTENER_TOKEN_BYTES]);
    /* The system denies a descriptor or memory for a connection. The listener is closed by now. May be NULL.
     */
    void (*on_denied)(int error);
    unsigned expected_count; /* connections that may come at once */
    bool is_open;
    uint16_t port;
    ev_io watcher;
    struct pending_connection *pending;
    unsigned pending_count;
};

/* On this numeric address. It needs no loop. False, with errno set, if it cannot. */
bool token_listener_open(struct token_listener *listener, const char *address);
/* These two do nothing unless it is open. */
void token_listener_watch(struct token_listener *listener);
void token_listener_close(struct token_listener *listener);
