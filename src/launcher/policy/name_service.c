#include "launcher/policy/name_service.h"

struct published_name {
    char *service;
    char *port;
    const struct rank *publisher;
    UT_hash_handle hh;
};

static struct published_name *publish(struct job *job, const struct rank *publisher, const char *service,
                                      const char *port)
{
    struct published_name *name = memory_allocate(sizeof *name);
    *name = (struct published_name){
        .service = memory_copy_string(service), .port = memory_copy_string(port), .publisher = publisher};
    HASH_ADD_STR(job->names, service, name);
    return name;
}

static void unpublish(struct job *job, struct published_name *name)
{
    HASH_DEL(job->names, name); // NOLINT(*Malloc): the table is freed with its last name only
    free(name->service);
    free(name->port);
    free(name);
}

void name_service_on_request(struct job *job, const struct rank *rank, const struct link_message *request,
                             const char *payload, size_t bytes)
{
    /* Every request has two strings, each with its NUL: the name, and a port that only LINK_PUBLISH fills. */
    bool has_two_strings = bytes > 0 && payload[bytes - 1] == '\0' && strlen(payload) + 1 < bytes;
    if (!has_two_strings)
        return;
    const char *service = payload;
    struct published_name *name;
    HASH_FIND_STR(job->names, service, name);
    /* From here on NULL is a refusal. A name that is taken cannot be published. */
    if (request->type == LINK_PUBLISH)
        name = name ? NULL : publish(job, rank, service, service + strlen(service) + 1);
    const char *port = name ? name->port : "";
    job_send_to_rank(job, rank, (struct link_message){.type = LINK_NAMED, .value = request->value}, port,
                     strlen(port));
    if (name && request->type == LINK_UNPUBLISH)
        unpublish(job, name);
}

void name_service_remove_rank(struct job *job, const struct rank *rank)
{
    struct published_name *name, *next;
    HASH_ITER (hh, job->names, name, next)
        if (name->publisher == rank)
            unpublish(job, name);
}

void name_service_clear(struct job *job)
{
    struct published_name *name, *next;
    HASH_ITER (hh, job->names, name, next)
        unpublish(job, name);
}
