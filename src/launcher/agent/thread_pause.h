/* Gets the registers of another process's thread and keeps its stack still, in a way that the thread does
 * not notice. No signal is sent, and the other threads run on. For the inspector, which has one thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* DWARF's numbers for x86-64. */
enum { DWARF_STACK_POINTER = 7, DWARF_REGISTER_COUNT = 16 };

struct thread_registers {
    uint64_t program_counter;
    uint64_t general[DWARF_REGISTER_COUNT];
    bool has_only_stack_pointer; /* of the general ones */
};

struct thread_pause {
    struct thread_registers registers;
    pid_t stopped_thread; /* 0 if it was left asleep */
    int intercepted_signal;
};

/* Returns 0 or an errno value, which is ESRCH if the thread has exited. */
int thread_pause_begin(struct thread_pause *pause, pid_t pid, pid_t thread);
void thread_pause_end(const struct thread_pause *pause);
