#include "base/fault.h"

#include <sodium.h>
#include <stdio.h>
#include <string.h>

bool fault_target_matches(const struct fault_target *target, const struct fault_candidate *candidate)
{
    if (target->host_name[0])
        return strcasecmp(target->host_name, candidate->host_name) == 0;
    if (target->is_host)
        return fault_range_has(target->range, candidate->host_index);
    const struct lineage *lineage = &candidate->lineage;
    if (lineage->spawn != target->spawn || !fault_range_has(target->range, lineage->rank))
        return false;
    if (target->generation == GENERATION_EVERY_REPLACEMENT)
        return lineage->generation > 0;
    return target->generation == GENERATION_ANY || (uint32_t)target->generation == lineage->generation;
}

bool fault_needs_mpiexec(const struct fault *fault)
{
    /* A stopped process cannot continue itself. */
    bool is_timed_freeze = fault->action == FAULT_FREEZE && fault->duration != NEVER;
    /* The senders must be told. */
    bool holds_incoming = fault->action == FAULT_DROP && fault->messages & MESSAGES_APPLICATION;
    bool names_first_world = !fault->target.is_host && !fault->target.spawn && !fault->target.generation;
    return fault->action >= FAULT_CUT || fault->trigger >= TRIGGER_FAULT || is_timed_freeze ||
           holds_incoming || !names_first_world;
}

uint64_t fault_random(const char *seed, int index, const char *purpose, uint64_t count)
{
    char text[128];
    uint64_t digest[2];
    int length =
        snprintf(text, sizeof text, "%.60s/%d/%.16s%llu", seed, index, purpose, (unsigned long long)count);
    crypto_generichash((uint8_t *)digest, sizeof digest, (const uint8_t *)text, (size_t)length, NULL, 0);
    return digest[0];
}
