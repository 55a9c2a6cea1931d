/* Makes and finds connections, and decides on the requests for them, for both kinds of endpoint. Calls come
 * from one thread at a time. */
#pragma once

#include "transport/ofi/state.h"

/* The transport's operation. */
struct channel *connection_connect(struct transport *transport, const struct contact *peer, void *owner);

/* NULL if there is none, or it is retired. */
struct ofi_connection *connection_with_token(struct ofi_transport *ofi, uint64_t token);

/* The answer to a request. */
struct ofi_admission {
    struct ofi_connection *connection; /* NULL if it is refused */
    struct ofi_acceptance acceptance;
    struct ofi_refusal refusal;
    uint64_t token; /* 0 unless the request has proved the key */
};

/* A new connection has been offered to the owner, and its link is down. */
struct ofi_admission connection_admit(struct ofi_transport *ofi, const void *request, size_t length);
