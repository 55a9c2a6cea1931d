/* Whether a collective is called in its blocking, nonblocking or persistent form. Every collective takes this
 * as its last argument. */
#pragma once

struct request;

enum coll_mode { COLL_BLOCKING, COLL_NONBLOCKING, COLL_PERSISTENT };

/* The request is set on success only. A nonblocking one may be complete already; otherwise the caller may set
 * its on_complete. Free it with class->release once it is complete. */
struct coll_form {
    enum coll_mode mode;
    struct request **request;
};
extern const struct coll_form coll_blocking;
