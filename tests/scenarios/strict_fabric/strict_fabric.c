/* A libfabric.so.1 that offers efa, cxi and opx, whose adapters no test has. It makes their demands, ends a
 * process that does not meet one, and passes the traffic to the real library's FI_EP_RDM over TCP on
 * loopback.
 *
 * With STRICT_FABRIC_LOSS=N it also loses one message in N, and reports it as sent. */
#include <dlfcn.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_tagged.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#define EXPORTED __attribute__((visibility("default")))
#define REAL(function) ((__typeof__(function) *)dlsym(real_library(), #function))
#define require(condition) ((condition) ? (void)0 : violate(#condition))

enum { DELAY_ONE_IN = 3, LONGEST_DELAY_IN_POLLS = 20 };

/* FI_MR_LOCAL is efa-direct's. cxi gets it too, or nothing would be registered to bind. */
static const struct demands {
    const char *name;
    uint64_t mode;
    int mr_mode;
    bool reorders;
} all_demands[] =
    {
        {"efa", FI_CONTEXT2, FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY,
         .reorders = true},
        {"cxi", 0, FI_MR_LOCAL | FI_MR_ENDPOINT | FI_MR_ALLOCATED, .reorders = false},
        {"opx", FI_CONTEXT2, 0, .reorders = false},
},
  *demands;

struct region {
    struct fid_mr mr;
    const char *start;
    size_t bytes;
    struct fid *endpoint;
    bool is_enabled;
    struct region *next;
};

/* A message that is kept back, so that later ones overtake it; or is lost. */
struct message {
    struct fid_ep *endpoint;
    struct fid_cq *queue;
    const void *buffer;
    size_t bytes;
    fi_addr_t destination;
    bool is_tagged, is_lost;
    uint64_t tag;
    void *context;
    unsigned polls_left;
    struct message *next;
};

static struct region *regions;
static struct message *messages;
static unsigned seed = 1;

/* The real provider's tables, and copies of them with some entries replaced. */
static struct tables {
    struct fi_ops_fabric fabric;
    struct fi_ops_domain domain;
    struct fi_ops_mr mr;
    struct fi_ops_cq queue;
    struct fi_ops endpoint;
    struct fi_ops_msg msg;
    struct fi_ops_tagged tagged;
} real, strict;

static void violate(const char *condition)
{
    fprintf(stderr, "strict_fabric: check failed: %s demands %s\n", demands->name, condition);
    abort();
}

static void *real_library(void)
{
    static void *library;
    if (!library)
        library = dlopen(REAL_LIBFABRIC, RTLD_NOW | RTLD_LOCAL);
    return library;
}

static char *real_provider(void)
{
    return REAL(fi_version)() < FI_VERSION(1, 18) ? "net" : "tcp";
}

/* Regions */

static int close_region(struct fid *fid)
{
    struct region *region = (struct region *)fid;
    LL_DELETE(regions, region);
    free(region);
    return 0;
}

static int bind_region(struct fid *fid, struct fid *endpoint, uint64_t flags)
{
    require(demands->mr_mode & FI_MR_ENDPOINT && endpoint->fclass == FI_CLASS_EP && flags == 0);
    ((struct region *)fid)->endpoint = endpoint;
    return 0;
}

static int control_region(struct fid *fid, int command, void *argument)
{
    struct region *region = (struct region *)fid;
    require(command == FI_ENABLE && !argument && region->endpoint);
    region->is_enabled = true;
    return 0;
}

static int register_region(struct fid *domain, const void *start, size_t bytes, uint64_t access,
                           uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **made, void *context)
{
    static struct fi_ops operations = {
        .size = sizeof operations, .close = close_region, .bind = bind_region, .control = control_region};
    require(domain && access && offset == 0 && flags == 0);
    struct region *region = malloc(sizeof *region);
    *region = (struct region){
        .mr = {.fid = {FI_CLASS_MR, context, &operations}, .mem_desc = region, .key = key}, start, bytes};
    LL_PREPEND(regions, region);
    *made = &region->mr;
    return 0;
}

/* Operations */

static void check_operation(struct fid_ep *endpoint, const void *buffer, size_t bytes, void *descriptor,
                            void *context)
{
    if (demands->mode & FI_CONTEXT2)
        memset(context, 0xc2, sizeof(struct fi_context2));
    if (!(demands->mr_mode & FI_MR_LOCAL))
        return;
    const struct region *region = regions;
    while (region && region != descriptor)
        region = region->next;
    require(region && region->start <= (char *)buffer &&
            (char *)buffer + bytes <= region->start + region->bytes);
    require(!(demands->mr_mode & FI_MR_ENDPOINT) ||
            (region->is_enabled && region->endpoint == &endpoint->fid));
}

static ssize_t pass_on(const struct message *message)
{
    if (message->is_tagged)
        return real.tagged.send(message->endpoint, message->buffer, message->bytes, NULL,
                                message->destination, message->tag, message->context);
    return real.msg.send(message->endpoint, message->buffer, message->bytes, NULL, message->destination,
                         message->context);
}

static ssize_t send_or_keep(struct message message, void *descriptor)
{
    const char *loss = getenv("STRICT_FABRIC_LOSS");
    check_operation(message.endpoint, message.buffer, message.bytes, descriptor, message.context);
    message.is_lost = loss && rand_r(&seed) % strtol(loss, NULL, 10) == 0;
    if (!message.is_lost && !(demands->reorders && rand_r(&seed) % DELAY_ONE_IN == 0))
        return pass_on(&message);
    message.queue = message.endpoint->fid.context;
    message.polls_left = (unsigned)rand_r(&seed) % LONGEST_DELAY_IN_POLLS;
    struct message *kept = malloc(sizeof *kept);
    *kept = message;
    LL_PREPEND(messages, kept);
    return 0;
}

static ssize_t send_plain(struct fid_ep *endpoint, const void *buffer, size_t bytes, void *descriptor,
                          fi_addr_t destination, void *context)
{
    return send_or_keep((struct message){endpoint, NULL, buffer, bytes, destination, .context = context},
                        descriptor);
}

static ssize_t send_tagged(struct fid_ep *endpoint, const void *buffer, size_t bytes, void *descriptor,
                           fi_addr_t destination, uint64_t tag, void *context)
{
    return send_or_keep((struct message){endpoint, NULL, buffer, bytes, destination, .is_tagged = true,
                                         .tag = tag, .context = context},
                        descriptor);
}

static ssize_t receive_plain(struct fid_ep *endpoint, void *buffer, size_t bytes, void *descriptor,
                             fi_addr_t source, void *context)
{
    check_operation(endpoint, buffer, bytes, descriptor, context);
    return real.msg.recv(endpoint, buffer, bytes, NULL, source, context);
}

static ssize_t receive_tagged(struct fid_ep *endpoint, void *buffer, size_t bytes, void *descriptor,
                              fi_addr_t source, uint64_t tag, uint64_t ignore, void *context)
{
    check_operation(endpoint, buffer, bytes, descriptor, context);
    return real.tagged.recv(endpoint, buffer, bytes, NULL, source, tag, ignore, context);
}

static void forget(struct message *message)
{
    // NOLINTNEXTLINE(*Malloc): the list never holds a message that was freed
    LL_DELETE(messages, message);
    free(message);
}

static ssize_t read_queue(struct fid_cq *queue, void *entries, size_t count)
{
    struct message *message, *next;
    LL_FOREACH_SAFE (messages, message, next) {
        if (message->queue != queue)
            continue;
        if (message->is_lost) {
            *(struct fi_cq_msg_entry *)entries = (struct fi_cq_msg_entry){.op_context = message->context};
            forget(message);
            return 1;
        }
        if (message->polls_left > 0)
            message->polls_left--;
        else if (pass_on(message) == 0)
            forget(message);
    }
    return real.queue.read(queue, entries, count);
}

/* Objects */

/* The endpoint's context is its queue. */
static int bind_endpoint(struct fid *endpoint, struct fid *other, uint64_t flags)
{
    if (other->fclass == FI_CLASS_CQ)
        endpoint->context = other;
    return real.endpoint.bind(endpoint, other, flags);
}

static int close_endpoint(struct fid *endpoint)
{
    for (const struct region *region = regions; region; region = region->next)
        require(region->endpoint != endpoint);
    struct message *message, *next;
    LL_FOREACH_SAFE (messages, message, next)
        if (&message->endpoint->fid == endpoint)
            forget(message);
    return real.endpoint.close(endpoint);
}

static struct fi_info *for_real_provider(const struct fi_info *info)
{
    struct fi_info *copy = REAL(fi_dupinfo)(info);
    free(copy->fabric_attr->prov_name);
    copy->fabric_attr->prov_name = strdup(real_provider());
    copy->domain_attr->mr_mode = 0;
    copy->mode = 0;
    return copy;
}

/* Makes the object use the copy of its table. */
#define REPLACE_TABLE(pointer, table) (real.table = strict.table = *(pointer), (pointer) = &strict.table)

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **made, void *context)
{
    /* The provider opens endpoints of its own through this table too. */
    if (info->ep_attr->type != FI_EP_RDM)
        return real.domain.endpoint(domain, info, made, context);
    struct fi_info *real_info = for_real_provider(info);
    int error = real.domain.endpoint(domain, real_info, made, context);
    REAL(fi_freeinfo)(real_info);
    if (error)
        return error;
    REPLACE_TABLE((*made)->fid.ops, endpoint);
    REPLACE_TABLE((*made)->msg, msg);
    REPLACE_TABLE((*made)->tagged, tagged);
    (*made)->rma = NULL; /* no order between a write and a send can be counted on */
    strict.endpoint.bind = bind_endpoint;
    strict.endpoint.close = close_endpoint;
    strict.msg = (struct fi_ops_msg){.send = send_plain, .recv = receive_plain};
    strict.tagged = (struct fi_ops_tagged){.send = send_tagged, .recv = receive_tagged};
    return 0;
}

static int open_queue(struct fid_domain *domain, struct fi_cq_attr *attributes, struct fid_cq **made,
                      void *context)
{
    int error = attributes->wait_obj == FI_WAIT_NONE ? real.domain.cq_open(domain, attributes, made, context)
                                                     : -FI_ENOSYS;
    if (!error) {
        REPLACE_TABLE((*made)->ops, queue);
        strict.queue.read = read_queue;
    }
    return error;
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **made,
                       void *context)
{
    struct fi_info *real_info = for_real_provider(info);
    int error = real.fabric.domain(fabric, real_info, made, context);
    REAL(fi_freeinfo)(real_info);
    if (error)
        return error;
    REPLACE_TABLE((*made)->ops, domain);
    REPLACE_TABLE((*made)->mr, mr);
    strict.domain.endpoint = open_endpoint;
    strict.domain.cq_open = open_queue;
    strict.mr.reg = register_region;
    return 0;
}

/* What libfabric exports */

EXPORTED int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
    if (!demands || strcmp(attr->prov_name, demands->name) != 0)
        return REAL(fi_fabric)(attr, fabric, context);
    struct fi_fabric_attr real_attributes = *attr;
    real_attributes.prov_name = real_provider();
    int error = REAL(fi_fabric)(&real_attributes, fabric, context);
    if (!error) {
        REPLACE_TABLE((*fabric)->ops, fabric);
        strict.fabric.domain = open_domain;
    }
    return error;
}

EXPORTED int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
                        const struct fi_info *hints, struct fi_info **info)
{
    const struct demands *asked = NULL;
    for (size_t i = 0; i < sizeof all_demands / sizeof *all_demands; i++)
        if (strcmp(all_demands[i].name, hints->fabric_attr->prov_name) == 0)
            asked = &all_demands[i];
    if (!asked)
        return REAL(fi_getinfo)(version, node, service, flags, hints, info);
    if (node || service || flags || hints->ep_attr->type != FI_EP_RDM || asked->mode & ~hints->mode ||
        asked->mr_mode & ~hints->domain_attr->mr_mode || (asked->reorders && hints->tx_attr->msg_order))
        return -FI_ENODATA;
    demands = asked;
    struct fi_info *real_hints = for_real_provider(hints);
    int error = REAL(fi_getinfo)(version, "127.0.0.1", "0", FI_SOURCE, real_hints, info);
    REAL(fi_freeinfo)(real_hints);
    if (error)
        return error;
    free((*info)->fabric_attr->prov_name);
    (*info)->fabric_attr->prov_name = strdup(demands->name);
    (*info)->mode = demands->mode;
    (*info)->domain_attr->mr_mode = demands->mr_mode;
    return 0;
}

EXPORTED struct fi_info *fi_dupinfo(const struct fi_info *info)
{
    return REAL(fi_dupinfo)(info);
}

EXPORTED void fi_freeinfo(struct fi_info *info)
{
    REAL(fi_freeinfo)(info);
}

EXPORTED const char *fi_strerror(int errnum)
{
    return REAL(fi_strerror)(errnum);
}

EXPORTED uint32_t fi_version(void)
{
    return REAL(fi_version)();
}
