#include "core/dynamic/port.h"

#include "base/memory.h"
#include "base/settings.h"
#include "core/engine/library_engine.h"
#include "core/pmi/launch_info.h"
#include "core/progress/progress.h"
#include "core/runtime/error_detail.h"

#include <sodium.h>
#include <string.h>
#include <utlist.h>

/* A name is this prefix, and then a struct port_address in base 64. Each run of zero bytes is written as one
 * zero and its length, so that the name fits the 255 characters that MPICH's ABI has for it. */
#define NAME_PREFIX "exeunt2:"
enum {
    PREFIX_LENGTH = sizeof NAME_PREFIX - 1,
    NAME_ENCODING = sodium_base64_VARIANT_URLSAFE_NO_PADDING,
    REQUEST_KIND_BITS = 2,
    MAX_COMPRESSED_BYTES = 2 * sizeof(struct port_address),
};

struct open_port {
    uint64_t request_tag;
    struct open_port *next;
};

static struct open_port *open_ports;

static struct open_port *find_port(uint64_t request_tag)
{
    struct open_port *port;
    LL_SEARCH_SCALAR(open_ports, port, request_tag, request_tag);
    return port;
}

bool port_is_open(uint64_t request_tag)
{
    return find_port(request_tag) != NULL;
}

uint64_t port_request_tag(const struct port_address *address)
{
    return connect_tag(CONNECT_REQUEST, address->number >> REQUEST_KIND_BITS);
}

/* Returns the length of the result. */
static size_t compress_zeros(uint8_t *compressed, const uint8_t *bytes, size_t length)
{
    size_t used = 0;
    for (size_t i = 0; i < length; i++) {
        bool extends_run = i > 0 && !bytes[i] && !bytes[i - 1] && compressed[used - 1] < UINT8_MAX;
        if (extends_run) {
            compressed[used - 1]++;
            continue;
        }
        compressed[used++] = bytes[i];
        if (!bytes[i])
            compressed[used++] = 1;
    }
    return used;
}

/* False unless the result has exactly this length. */
static bool expand_zeros(uint8_t *bytes, size_t length, const uint8_t *compressed, size_t compressed_length)
{
    size_t used = 0;
    for (size_t i = 0; i < compressed_length; i++) {
        uint8_t value = compressed[i];
        if (!value && ++i == compressed_length)
            return false;
        size_t run = value ? 1 : compressed[i];
        if (run > length - used)
            return false;
        memset(bytes + used, value, run);
        used += run;
    }
    return used == length;
}

static bool decode_name(const char *name, struct port_address *address)
{
    if (strncmp(name, NAME_PREFIX, PREFIX_LENGTH) != 0)
        return false;
    const char *encoded = name + PREFIX_LENGTH;
    /* Names come from files and terminals, with their line ends. */
    const char *ignored = " \r\n";
    uint8_t compressed[MAX_COMPRESSED_BYTES];
    size_t length = 0;
    if (sodium_base642bin(compressed, sizeof compressed, encoded, strlen(encoded), ignored, &length, NULL,
                          NAME_ENCODING) != 0)
        return false;
    return expand_zeros((uint8_t *)address, sizeof *address, compressed, length) &&
           address->owner.contact.fabric.length <= FABRIC_ADDRESS_BYTES;
}

int port_parse_name(const char *name, struct port_address *address)
{
    if (!name)
        return error_detail(MPI_ERR_ARG, "port_name is NULL");
    if (!decode_name(name, address))
        return error_detail(MPI_ERR_PORT, "port_name is '%.20s...', which MPI_Open_port did not make", name);
    if (settings.deterministic && address->owner.job != launch_info->job)
        return error_detail(MPI_ERR_PORT, "port_name is of another job, which --deterministic cannot reach");
    return MPI_SUCCESS;
}

int port_parse_own_name(const char *name, struct port_address *address)
{
    int error = port_parse_name(name, address);
    if (!error && !port_is_open(port_request_tag(address)))
        error = error_detail(MPI_ERR_PORT, "port_name is not a port that is open in this process");
    return error;
}

int port_open(char *name)
{
    struct port_address address = {.owner = process_address_of(library_engine->self)};
    randombytes_buf(&address.number, sizeof address.number);
    address.number <<= REQUEST_KIND_BITS;
    struct open_port *port = memory_zeroed(1, sizeof *port);
    port->request_tag = port_request_tag(&address);
    LL_PREPEND(open_ports, port);
    memcpy(name, NAME_PREFIX, sizeof NAME_PREFIX);
    uint8_t compressed[MAX_COMPRESSED_BYTES];
    size_t length = compress_zeros(compressed, (const uint8_t *)&address, sizeof address);
    sodium_bin2base64(name + PREFIX_LENGTH, MPI_MAX_PORT_NAME - PREFIX_LENGTH, compressed, length,
                      NAME_ENCODING);
    return MPI_SUCCESS;
}

static void refuse_and_free(struct connect_message *request)
{
    connect_message_answer(request->sender, connect_tag(CONNECT_REPLY, request->header.nonce), MPI_ERR_PORT);
    connect_message_free(request);
}

int port_close(const char *name)
{
    struct port_address address = {0};
    int error = port_parse_own_name(name, &address);
    if (error)
        return error;
    struct open_port *port = find_port(port_request_tag(&address));
    LL_DELETE(open_ports, port);
    for (;;) {
        struct connect_message *request = connect_message_take(port->request_tag, NULL);
        if (!request)
            break;
        refuse_and_free(request);
    }
    free(port);
    progress_flush(library_progress);
    return MPI_SUCCESS;
}

void port_on_request(struct connect_message *request)
{
    if (port_is_open(request->header.tag))
        connect_message_enqueue(request);
    else
        refuse_and_free(request);
}
