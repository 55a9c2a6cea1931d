/* What an implementation of pmi.h provides. To add a launcher, write a file that defines a `struct pmi_ops`,
 * and add its name to PMI_LAUNCHERS below. */
#pragma once

#include "core/pmi/pmi.h"

/* In the order in which they are tried. A process that has the descriptor of PMI-1 was started by that
 * launcher, since every other closes it. mpiexec comes before PMIx because its agents serve that as well. */
#define PMI_LAUNCHERS(X) X(pmi_pmi1) X(pmi_mpiexec) X(pmi_pmix) X(pmi_singleton)

/* From `connect`. The process is then a job of one rank. */
enum {
    PMI_NOT_A_RANK = -1,  /* the environment names this launcher, but was inherited from one of its ranks */
    PMI_CANNOT_JOIN = -2, /* the launcher no longer serves this rank, and the user has yet to be told */
};

/* The first four are required. The others are the functions of pmi.h, and NULL where the launcher has no use
 * for them. */
struct pmi_ops {
    /* Whether the environment says that this launcher has started the process. */
    bool (*is_present)(void);
    /* Fills in the record, which is zeroed. Returns an explained error, or one of the two above. */
    int (*connect)(struct launch_info *info);
    int (*vote)(uint32_t numbers[PMI_VOTE_NUMBERS]); /* NULL if its worlds never span hosts */
    int (*exchange_addresses)(const struct link_process_address *own, const struct address_table **table);
    int (*spawn)(const struct pmi_application *applications, int count, const char *parent_port,
                 struct pmi_spawned *spawned);

    struct pmi_features features;
    int (*listen)(const struct pmi_handlers *handlers);
    void (*report_finalized)(bool has_passed_barrier);
    void (*report_reinitialized)(void);
    void (*report_leaving)(enum termination_cause cause, int status, const struct process_span *scope,
                           size_t count);
    void (*report_terminated)(const struct termination *termination, bool everyone);
    void (*report_spared)(void);
    void (*report_expelled)(void);
    void (*report_no_parent)(void);
    void (*report_call)(const char *text);
    bool (*report_blocked)(const struct blocked_report *report);
    void (*report_unblocked)(void);
    void (*report_still_blocked)(int round);
    void (*report_checkpoint)(void);
    void (*report_event)(const struct event *event, const char *name);
    void (*report_fault)(int index, const char *where);
    void (*report_connection)(uint64_t world, enum pmi_connection state);
    void (*accuse)(struct process_id process);
    void (*report_resumed)(void);
    void (*forward_revocation)(uint64_t context);
    void (*explain)(const char *text);
    void (*abort_job)(int status);
    void (*flush_reports)(void);
    int (*open_kept_memory)(uint32_t key, int *descriptor);
    bool (*publish_name)(const char *name, const char *port);
    bool (*unpublish_name)(const char *name);
    bool (*lookup_name)(const char *name, char *port);
    int (*replace)(const struct process_id *terminated, int count, const char *parent_port,
                   struct pmi_spawned *spawned);
    void (*discard_replacements)(uint64_t world);
};

#define PMI_DECLARE(name) extern const struct pmi_ops name;
PMI_LAUNCHERS(PMI_DECLARE)
#undef PMI_DECLARE
