#include "base/deterministic/steps.h"

#include "base/deterministic/notice.h"
#include "base/deterministic/turn.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>

/* Checks lie apart by this part of the steps so far, and so CHECK_LIMIT is never reached. */
enum { CHECK_SPACING_DIVISOR = 64 };

/* The digest is the key of the hash that gives the next. */
static void add_bytes(uint64_t *digest, const void *bytes, size_t count)
{
    uint64_t key[2] = {*digest, 0};
    crypto_shorthash((uint8_t *)digest, bytes, count, (const uint8_t *)key);
}

static void add_own_history_to_digest(void)
{
    uint64_t facts[] = {own_process->history, (uint64_t)turn_now()};
    add_bytes(&shared_state->digest, facts, sizeof facts);
}

void steps_report_divergence(const char *how)
{
    if (shared_state->has_diverged)
        return;
    shared_state->has_diverged = true;
    char hint[NOTICE_BYTES] = "";
    if (shared_state->clock_reader)
        snprintf(hint, sizeof hint, " (%s has read a real clock)",
                 notice_name_of(&shared_state->processes[shared_state->clock_reader]).text);
    notice_post("the replay diverges from the recorded run %s. Either the program, its input or an option "
                "differs, or it depends on its own clocks, random sources or threads%s",
                how, hint);
}

static void compare_with_given_check(uint64_t step, const char *name)
{
    uint32_t index = shared_state->passed_check_count;
    if (index == shared_state->given_check_count || shared_state->given_checks[index].step != step)
        return;
    shared_state->passed_check_count++;
    if (shared_state->given_checks[index].digest == shared_state->digest)
        return;
    char how[NOTICE_BYTES];
    snprintf(how, sizeof how, "after step %" PRIu64 " and by step %" PRIu64 ", where %s calls %s",
             index ? shared_state->given_checks[index - 1].step : 0, step, notice_name_of(own_process).text,
             name);
    steps_report_divergence(how);
}

uint64_t steps_note_call(const char *name)
{
    uint64_t step = ++shared_state->step_count;
    if (!own_process->history)
        own_process->history = rank_key_of(own_process) + 1;
    add_bytes(&own_process->history, name, strlen(name));
    add_own_history_to_digest();
    if (step >= shared_state->next_check_step && shared_state->check_count < CHECK_LIMIT) {
        shared_state->checks[shared_state->check_count++] = (struct digest_check){step, shared_state->digest};
        shared_state->next_check_step = step + 1 + step / CHECK_SPACING_DIVISOR;
    }
    compare_with_given_check(step, name);
    if (step == shared_state->step_limit)
        turn_wake_event_loop(&shared_state->processes[0]);
    return step;
}

void steps_note_frame(const struct scheduled_process *sender, size_t bytes)
{
    uint64_t facts[] = {rank_key_of(own_process), rank_key_of(sender), bytes};
    add_bytes(&own_process->history, facts, sizeof facts);
    add_own_history_to_digest();
}

void steps_note_output(const char *bytes, size_t count)
{
    add_bytes(&shared_state->digest, bytes, count);
}

uint64_t steps_history(void)
{
    uint64_t sum = 0;
    for (uint32_t i = 0; i < shared_state->process_count; i++)
        sum += shared_state->processes[i].history;
    return sum;
}
