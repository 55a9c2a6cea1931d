/* The code that another process has mapped, and the stacks of its threads, through elfutils' libdw. For the
 * inspector, which has one thread. */
#pragma once

#include "launcher/agent/source_location.h"
#include "launcher/agent/thread_pause.h"

#include <stddef.h>

enum { CALL_STACK_MAX_FRAMES = 128 };

struct call_stack {
    uint64_t addresses[CALL_STACK_MAX_FRAMES]; /* each inside its frame's instruction; innermost first */
    size_t count;
    bool is_complete;
};

struct process_image;

/* Those that return an int give 0 or an errno value. */
int process_image_open(pid_t pid, struct process_image **image);
void process_image_close(struct process_image *image);
/* NULL if the address is in no file. The offset counts from the file's first mapping. */
const struct object_file *process_image_find_file(struct process_image *image, uint64_t address,
                                                  uint64_t *offset);
int process_image_unwind(struct process_image *image, pid_t thread, const struct thread_registers *registers,
                         struct call_stack *stack);
