#include "launcher/common/host_spec.h"

#include "base/agent_link.h"
#include "base/socket_address.h"
#include "launcher/common/launch_plan.h"
#include "launcher/common/text.h"
#include "launcher/common/text_file.h"

#include <stdio.h>
#include <string.h>

enum key_kind { KEY_SLOTS, KEY_MAX_SLOTS, KEY_INTERFACE, KEY_REFUSED };

static const struct key {
    const char *name;
    enum key_kind kind;
    const char *advice; /* for one that is refused */
} keys[] = {
    {"slots", KEY_SLOTS, NULL},
    {"cpu", KEY_SLOTS, NULL},
    {"count", KEY_SLOTS, NULL},
    {"max_slots", KEY_MAX_SLOTS, NULL},
    {"max-slots", KEY_MAX_SLOTS, NULL},
    {"ifhn", KEY_INTERFACE, NULL},
    {"user", KEY_REFUSED, "write USER@HOST"},
    {"username", KEY_REFUSED, "write USER@HOST"},
    {"port", KEY_REFUSED, "set Port in ~/.ssh/config, or use --launcher 'ssh -p PORT'"},
    {"binding", KEY_REFUSED, "use --bind-to or a rank file"},
};

static char *read_count(const char *text, unsigned *count)
{
    return text && text_to_count(text, WORLD_SIZE_LIMIT, count)
               ? NULL
               : text_format("'%.40s' is not a number of slots", text ? text : "");
}

static char *read_key(const char *name, const char *value, struct host_spec *spec)
{
    const struct key *key = keys;
    while (key < keys + array_length(keys) && strcasecmp(key->name, name) != 0)
        key++;
    if (key == keys + array_length(keys))
        return text_format("'%.40s' is not understood; write HOST, HOST:N or HOST slots=N", name);
    if (key->kind == KEY_REFUSED)
        return text_format("%s= is not supported; %s", key->name, key->advice);
    if (key->kind != KEY_INTERFACE)
        return read_count(value, key->kind == KEY_SLOTS ? &spec->slots : &spec->max_slots);
    spec->interface = value;
    return value && strlen(value) < LINK_HOST_BYTES ? NULL
                                                    : text_format("ifhn= needs a host name or an address");
}

static bool is_ipv6_address(const char *text, size_t length)
{
    char copy[ADDRESS_TEXT_BYTES];
    union socket_address address;
    snprintf(copy, sizeof copy, "%.*s", (int)length, text);
    return length < sizeof copy && strchr(copy, ':') && socket_address_parse(copy, 0, &address);
}

/* The length of the first word if that is an IPv6 address, perhaps after USER@; else 0. One that :N follows
 * stands in brackets, which this takes away. */
static size_t measure_ipv6_host(char *text)
{
    char *host = text + strcspn(text, TEXT_FILE_BLANKS "@");
    host = *host == '@' ? host + 1 : text;
    size_t length = strcspn(host, TEXT_FILE_BLANKS "]");
    if (host[0] == '[' && host[length] == ']' && is_ipv6_address(host + 1, length - 1)) {
        length--;
        memmove(host, host + 1, length);
        memset(host + length, ' ', strlen("[]"));
    }
    return is_ipv6_address(host, length) ? (size_t)(host - text) + length : 0;
}

char *host_spec_parse(char *text, struct host_spec *spec)
{
    char *rest = NULL, *problem = NULL;
    text += strspn(text, TEXT_FILE_BLANKS);
    size_t ipv6_length = measure_ipv6_host(text);
    char *separator = text + ipv6_length + strcspn(text + ipv6_length, ":=");
    bool has_colon = *separator == ':';
    if (has_colon)
        *separator = ' ';
    *spec = (struct host_spec){.names = strtok_r(text, TEXT_FILE_BLANKS, &rest)};
    if (!spec->names)
        return NULL;
    if (has_colon)
        problem = read_count(strtok_r(NULL, TEXT_FILE_BLANKS, &rest), &spec->slots);
    for (const char *key; !problem && (key = strtok_r(NULL, TEXT_FILE_BLANKS "=", &rest));)
        problem = read_key(key, strtok_r(NULL, TEXT_FILE_BLANKS "=", &rest), spec);
    if (!spec->slots)
        spec->slots = spec->max_slots ? spec->max_slots : 1;
    return problem;
}
