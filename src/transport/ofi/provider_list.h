/* The providers that Exeunt knows, and which of them this host has. The table is constant. Calls come from
 * one thread at a time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct fi_info;

enum provider_support {
    PROVIDER_AUTOMATIC,  /* tested, and used without being asked for */
    PROVIDER_ON_REQUEST, /* tested, but another does the same job better */
    PROVIDER_NEVER_RUN,  /* used only when it is asked for */
};

struct provider_kind {
    const char *name;           /* as --provider takes it */
    const char *libfabric_name; /* as FI_PROVIDER does */
    bool is_connected;          /* its endpoints are FI_EP_MSG, and not FI_EP_RDM */
    bool uses_tcp;              /* a send is complete when this host's kernel has it */
    bool uses_adapter;          /* it bypasses the kernel */
    bool has_own_addresses;     /* it does not listen on an IP address */
    bool must_be_polled;        /* it has no descriptor that a thread can safely sleep on */
    bool crashes_on_close;      /* of an endpoint that has a long message under way, so it gets none */
    enum provider_support support;
};

/* Best first. */
extern const struct provider_kind provider_kinds[];
extern const size_t provider_kind_count;

/* NULL if there is none of that name. */
const struct provider_kind *provider_kind_named(const char *name);
/* Whether the user has asked for it: by `requested`, the value of --provider, or else by FI_PROVIDER. */
bool provider_is_asked_for(const struct provider_kind *kind, const char *requested);
/* Whether it may be used: it is asked for, or it is automatic and no other is asked for. */
bool provider_is_eligible(const struct provider_kind *kind, const char *requested);

struct provider_offer {
    const struct provider_kind *kind;
    const char *listen_address; /* one of those given; the first if the provider has addresses of its own */
    char device[32];            /* libfabric's domain, such as eth0 or mlx5_0 */
};

/* Finds the eligible providers that can listen on any of these numeric IP addresses: the best provider first,
 * and for each the addresses in their order. Returns how many offers it wrote. If none, the reason is in
 * `problem` (TRANSPORT_PROBLEM_BYTES). It loads libfabric, and opens nothing. */
size_t provider_list(const char *requested, const char *const *listen_addresses, size_t address_count,
                     struct provider_offer *offers, size_t room, char *problem);

/* For provider.c, while libfabric_loader_run runs. Returns 0 or libfabric's negative error. */
int provider_find(const struct provider_kind *kind, const char *listen_address, struct fi_info **found);
void provider_explain_absence(const char *requested, const char *listen_address, char *problem);
