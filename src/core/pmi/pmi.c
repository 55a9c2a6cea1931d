#include "core/pmi/pmi.h"

#include "base/compiler.h"
#include "base/resource_limit.h"
#include "core/pmi/pmi_ops.h"
#include "core/pmi/singleton_warning.h"
#include "core/runtime/error_detail.h"

#include <assert.h>
#include <errno.h>
#include <mpi.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_LINE_BYTES = 1280 };

/* A process that has not connected, or has failed to, behaves like one that has no launcher. */
static const struct pmi_ops *launcher = &pmi_singleton;

const struct pmi_features *pmi_features(void)
{
    return &launcher->features;
}

static const struct pmi_ops *find_launcher(void)
{
#define ADDRESS_OF(name) &(name),
    static const struct pmi_ops *const candidates[] = {PMI_LAUNCHERS(ADDRESS_OF)};
#undef ADDRESS_OF
    for (size_t i = 0; i < array_length(candidates); i++)
        if (candidates[i]->is_present())
            return candidates[i];
    return &pmi_singleton;
}

bool pmi_has_launcher(void)
{
    return find_launcher() != &pmi_singleton;
}

int pmi_connect(void)
{
    struct launch_info *info = launch_info_for_writing();
    const struct pmi_ops *found = find_launcher();
    int error = found->connect(info);
    bool is_run_by_a_rank = error == PMI_NOT_A_RANK;
    if (is_run_by_a_rank || error == PMI_CANNOT_JOIN) {
        /* The variables of any other launcher are inherited too, so none is tried. */
        found = &pmi_singleton;
        error = found->connect(info);
        info->is_run_by_a_rank = is_run_by_a_rank;
    }
    if (!error && found == &pmi_singleton && !is_run_by_a_rank)
        error = singleton_warning_check(info);
    if (!error)
        launcher = found;
    return error;
}

int pmi_vote(uint32_t numbers[PMI_VOTE_NUMBERS])
{
    assert(launch_info->may_span_hosts);
    return launcher->vote(numbers);
}

int pmi_exchange_addresses(const struct link_process_address *own, const struct address_table **table)
{
    return launcher->exchange_addresses(own, table);
}

int pmi_listen(const struct pmi_handlers *handlers)
{
    return launcher->listen ? launcher->listen(handlers) : MPI_SUCCESS;
}

void pmi_report_finalized(bool has_passed_barrier)
{
    if (launcher->report_finalized)
        launcher->report_finalized(has_passed_barrier);
}

void pmi_report_reinitialized(void)
{
    if (launcher->report_reinitialized)
        launcher->report_reinitialized();
}

void pmi_report_leaving(enum termination_cause cause, int status, const struct process_span *scope,
                        size_t count)
{
    if (launcher->report_leaving)
        launcher->report_leaving(cause, status, scope, count);
}

void pmi_report_terminated(const struct termination *termination, bool everyone)
{
    if (launcher->report_terminated)
        launcher->report_terminated(termination, everyone);
}

void pmi_report_spared(void)
{
    if (launcher->report_spared)
        launcher->report_spared();
}

void pmi_report_expelled(void)
{
    if (launcher->report_expelled)
        launcher->report_expelled();
}

void pmi_report_no_parent(void)
{
    if (launcher->report_no_parent)
        launcher->report_no_parent();
}

void pmi_report_call(const char *text)
{
    if (launcher->report_call)
        launcher->report_call(text);
}

bool pmi_report_blocked(const struct blocked_report *report)
{
    return launcher->report_blocked(report);
}

void pmi_report_unblocked(void)
{
    launcher->report_unblocked();
}

void pmi_report_still_blocked(int round)
{
    launcher->report_still_blocked(round);
}

void pmi_report_checkpoint(void)
{
    if (launcher->report_checkpoint)
        launcher->report_checkpoint();
}

void pmi_report_event(const struct event *event)
{
    pmi_report_named_event(event, "");
}

void pmi_report_named_event(const struct event *event, const char *name)
{
    if (launcher->report_event)
        launcher->report_event(event, name);
}

void pmi_report_fault(int index, const char *where)
{
    if (launcher->report_fault)
        launcher->report_fault(index, where);
}

void pmi_report_thaw(int index)
{
    pmi_report_fault(index, "");
}

void pmi_report_connection(uint64_t world, enum pmi_connection state)
{
    if (launcher->report_connection)
        launcher->report_connection(world, state);
}

void pmi_accuse(struct process_id process)
{
    if (launcher->accuse)
        launcher->accuse(process);
}

void pmi_report_resumed(void)
{
    if (launcher->report_resumed)
        launcher->report_resumed();
}

void pmi_forward_revocation(uint64_t context)
{
    launcher->forward_revocation(context);
}

void pmi_explain(const char *text)
{
    if (launcher->explain)
        launcher->explain(text);
    else
        pmi_print(text);
}

void pmi_print(const char *text)
{
    /* Not dprintf, which allocates: this may be the report that memory has run out. */
    char line[MAX_LINE_BYTES];
    int length;
    if (launch_info->prefixes_rank)
        length = snprintf(line, sizeof line, "exeunt: rank %d: %.1200s\n", (int)launch_info->self.rank, text);
    else
        length = snprintf(line, sizeof line, "exeunt: %.1200s\n", text);
    UNUSED ssize_t written = write(STDERR_FILENO, line, (size_t)length);
}

void pmi_abort_job(int status)
{
    if (launcher->abort_job)
        launcher->abort_job(status);
}

void pmi_flush_reports(void)
{
    if (launcher->flush_reports)
        launcher->flush_reports();
}

bool pmi_publish_name(const char *name, const char *port)
{
    assert(launcher->features.keeps_names);
    return launcher->publish_name(name, port);
}

bool pmi_unpublish_name(const char *name)
{
    assert(launcher->features.keeps_names);
    return launcher->unpublish_name(name);
}

bool pmi_lookup_name(const char *name, char *port)
{
    assert(launcher->features.keeps_names);
    return launcher->lookup_name(name, port);
}

int pmi_open_kept_memory(uint32_t key, int *descriptor)
{
    if (launcher->open_kept_memory)
        return launcher->open_kept_memory(key, descriptor);
    *descriptor = memfd_create("exeunt-checkpoint", MFD_CLOEXEC);
    if (*descriptor < 0)
        return error_detail(MPI_ERR_OTHER, "cannot create memory for a checkpoint: %s",
                            limit_explain(errno, LIMIT_DESCRIPTOR, 0).text);
    return MPI_SUCCESS;
}

int pmi_spawn(const struct pmi_application *applications, int count, const char *parent_port,
              struct pmi_spawned *spawned)
{
    *spawned = (struct pmi_spawned){0};
    return launcher->spawn(applications, count, parent_port, spawned);
}

int pmi_replace(const struct process_id *terminated, int count, const char *parent_port,
                struct pmi_spawned *spawned)
{
    assert(launcher->features.starts_replacements);
    *spawned = (struct pmi_spawned){0};
    return launcher->replace(terminated, count, parent_port, spawned);
}

void pmi_discard_replacements(uint64_t world)
{
    assert(launcher->features.starts_replacements);
    launcher->discard_replacements(world);
}
