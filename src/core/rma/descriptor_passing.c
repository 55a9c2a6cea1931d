/* The descriptor goes in a datagram between abstract sockets, which vanish with their processes. Opening
 * /proc/PID/fd instead would need ptrace rights, which ranks in rootless containers do not have. No call here
 * blocks: a collective step lies between each send and its receive. */
#include "core/rma/descriptor_passing.h"

#include "base/resource_limit.h"
#include "core/coll/coll.h"
#include "core/rma/collective_error.h"
#include "core/runtime/error_detail.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* Descriptors in flight count against the sender's limit on descriptors, and their datagrams against its
 * socket's buffer. So at most two batches are in flight. */
enum { BATCH = 32 };

struct socket_secret {
    unsigned char bytes[crypto_generichash_KEYBYTES];
};

struct socket_address {
    struct sockaddr_un name;
    socklen_t length;
};

/* A datagram of one byte, with room for one descriptor. */
struct descriptor_datagram {
    char byte;
    struct iovec part;
    struct msghdr message;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static int explain(const char *action)
{
    return error_detail(errno == ENOMEM || errno == ENOBUFS ? MPI_ERR_NO_MEM : MPI_ERR_OTHER,
                        "cannot %s for shared memory: %s", action,
                        limit_explain(errno, LIMIT_DESCRIPTOR, 0).text);
}

/* Nobody without the secret can guess a name, and so take it first. */
static struct socket_address address_of(const struct socket_secret *secret, int rank)
{
    static const char prefix[] = "\0exeunt-window-";
    unsigned char digest[crypto_generichash_BYTES_MIN];
    struct socket_address address = {.name.sun_family = AF_UNIX};
    crypto_generichash(digest, sizeof digest, (const unsigned char *)&rank, sizeof rank, secret->bytes,
                       sizeof secret->bytes);
    memcpy(address.name.sun_path, prefix, sizeof prefix - 1);
    sodium_bin2hex(address.name.sun_path + sizeof prefix - 1, 2 * sizeof digest + 1, digest, sizeof digest);
    address.length = offsetof(struct sockaddr_un, sun_path) + sizeof prefix - 1 + 2 * sizeof digest;
    return address;
}

/* A receiver connects to rank 0 before it takes its name, so that nobody else can ever send to it. */
static int open_socket(const struct socket_secret *secret, int rank, int *result)
{
    struct socket_address root = address_of(secret, 0);
    struct socket_address own = address_of(secret, rank);
    *result = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (*result < 0)
        return explain("open a socket");
    /* A refusal means that rank 0 has terminated or given up. The next collective step reports that. */
    if (rank != 0 && connect(*result, (struct sockaddr *)&root.name, root.length) != 0)
        return errno == ECONNREFUSED ? MPI_SUCCESS : explain("connect to rank 0");
    if (bind(*result, (struct sockaddr *)&own.name, own.length) != 0)
        return explain("bind a socket");
    return MPI_SUCCESS;
}

static void prepare(struct descriptor_datagram *datagram)
{
    memset(datagram, 0, sizeof *datagram);
    datagram->part = (struct iovec){.iov_base = &datagram->byte, .iov_len = 1};
    datagram->message.msg_iov = &datagram->part;
    datagram->message.msg_iovlen = 1;
    datagram->message.msg_control = datagram->control;
    datagram->message.msg_controllen = sizeof datagram->control;
}

static int send_descriptor(int socket, struct socket_address address, int descriptor)
{
    struct descriptor_datagram datagram;
    prepare(&datagram);
    datagram.message.msg_name = &address.name;
    datagram.message.msg_namelen = address.length;
    struct cmsghdr *control = CMSG_FIRSTHDR(&datagram.message);
    *control = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(control), &descriptor, sizeof descriptor);
    /* A refusal means that the receiver has terminated or given up. The next collective step reports that. */
    if (sendmsg(socket, &datagram.message, MSG_NOSIGNAL) < 0 && errno != ECONNREFUSED)
        return explain("send the descriptor");
    return MPI_SUCCESS;
}

static int receive_descriptor(int socket, int *descriptor)
{
    struct descriptor_datagram datagram;
    prepare(&datagram);
    if (recvmsg(socket, &datagram.message, MSG_CMSG_CLOEXEC) < 0)
        return explain("receive the descriptor");
    const struct cmsghdr *control = CMSG_FIRSTHDR(&datagram.message);
    if (control && control->cmsg_level == SOL_SOCKET && control->cmsg_type == SCM_RIGHTS) {
        memcpy(descriptor, CMSG_DATA(control), sizeof *descriptor);
        return MPI_SUCCESS;
    }
    /* The kernel does not say why it dropped the descriptor, so see whether there is room for one. */
    int spare = fcntl(socket, F_DUPFD_CLOEXEC, 0);
    if (spare < 0)
        return explain("receive the descriptor");
    close(spare);
    return error_detail(MPI_ERR_OTHER, "the kernel has withheld the descriptor for shared memory");
}

static int pass_in_batches(struct comm *comm, const struct socket_secret *secret, int socket, int *descriptor,
                           bool *all_have_error)
{
    int error = MPI_SUCCESS;
    for (int first = 1; first < comm->size; first += BATCH) {
        int end = comm->size - first < BATCH ? comm->size : first + BATCH;
        for (int rank = first; comm->rank == 0 && rank < end && !error; rank++)
            error = send_descriptor(socket, address_of(secret, rank), *descriptor);
        error = collective_error_share(comm, error, all_have_error);
        if (error)
            return error;
        if (first <= comm->rank && comm->rank < end)
            error = receive_descriptor(socket, descriptor);
    }
    return collective_error_share(comm, error, all_have_error);
}

int descriptor_broadcast(struct comm *comm, int error, int *descriptor, bool *all_have_error)
{
    struct socket_secret secret = {0};
    int socket = -1;
    if (comm->size == 1)
        return collective_error_share(comm, error, all_have_error);
    if (comm->rank == 0 && !error) {
        randombytes_buf(secret.bytes, sizeof secret.bytes);
        error = open_socket(&secret, 0, &socket);
    }
    error = collective_error_share(comm, error, all_have_error);
    if (!error)
        error = coll_scope_bcast(&secret, sizeof secret, 0, comm, COLL_LOCAL_GROUP, &coll_blocking);
    if (!error)
        error = collective_error_share(
            comm, comm->rank ? open_socket(&secret, comm->rank, &socket) : MPI_SUCCESS, all_have_error);
    if (!error)
        error = pass_in_batches(comm, &secret, socket, descriptor, all_have_error);
    if (socket >= 0)
        close(socket);
    return error;
}
