/* Makes and maps segments (segment_layout.h). A failure terminates the process. Any thread may call these. */
#pragma once

#include "transport/shm/segment_layout.h"

/* Returns its memfd. No page takes memory before it is touched. */
int shm_segment_create(uint32_t capacity);
bool shm_segment_has_capacity(int memfd, uint32_t capacity);
struct segment *shm_segment_map(int memfd, uint32_t capacity);
void shm_segment_unmap(struct segment *segment, uint32_t capacity);
/* Maps the pages at the start of the bulk area now, where Linux can. */
void shm_segment_populate_bulk(struct segment *segment, size_t bytes);
