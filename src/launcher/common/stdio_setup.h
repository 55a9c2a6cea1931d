/* What the front end tells an agent about the ranks' standard streams. */
#pragma once

#include <stdint.h>

#define INPUT_TO_ALL UINT32_MAX
#define INPUT_TO_NONE (UINT32_MAX - 1)

/* An agent keeps the start of a line until it has this much. The front end then holds others' output back. */
enum { LONG_LINE_BYTES = 4 << 20 };

struct window_size {
    uint16_t rows, columns;
};

struct stdio_setup {
    uint32_t input_rank; /* of the first world, or one of the two above */
    struct window_size window;
    uint8_t is_terminal[3]; /* by descriptor, for output and error */
    uint8_t inherits_input; /* that rank reads the agent's own standard input, and no AGENT_INPUT comes */
    uint8_t merges_error_into_output;
    uint8_t reports_closed_streams; /* with an empty AGENT_OUTPUT, so that a silent rank has its files too */
    uint8_t unused[2];
};
