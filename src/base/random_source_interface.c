#include "base/random_source_interface.h"

#include "base/compiler.h"

#include <sodium.h>

static uint64_t draw_from_libsodium(UNUSED struct random_source *source)
{
    uint64_t number;
    randombytes_buf(&number, sizeof number);
    return number;
}

struct random_source system_random_source = {.next = draw_from_libsodium};
