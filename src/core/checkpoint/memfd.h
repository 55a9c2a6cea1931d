/* Sizes and maps the memfds of a store. Where the kernel allows it they consist of huge pages. With small
 * ones, a restart spends a quarter of its time on unmapping them in the old ranks and on mapping them in the
 * new.
 *
 * The caller owns descriptors and mappings. Errors are explained. Any thread may call. */
#pragma once

#include <stdint.h>

uint64_t memfd_size(int descriptor);
/* Makes the range exist, and never shrinks the memfd. So a lack of memory is an error here, and no SIGBUS
 * later.
 */
int memfd_allocate(int descriptor, uint64_t offset, uint64_t bytes);
/* The same for all of it, and it may shrink. After an error it is empty. */
int memfd_resize(int descriptor, uint64_t bytes);

/* It starts zeroed. */
struct memfd_mapping {
    void *address;
    uint64_t bytes; /* may reach past the end of the memfd */
};

/* Has the mapping cover the first `bytes`, for which it may move. A new one takes no page faults. */
int memfd_map(int descriptor, uint64_t bytes, struct memfd_mapping *mapping);
