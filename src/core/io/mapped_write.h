/* Writes many small pieces of a local file by storing them in a mapping of it. That takes a few system calls
 * in place of one for each piece. It touches no byte between the pieces and holds no lock, so a writer that
 * is killed or frozen can neither spoil nor delay its neighbours' writes. Any thread may call these. */
#pragma once

#include "core/io/file_view.h"

/* What one write keeps from one run of pieces to the next. Start it zeroed but for `file`. */
struct mapped_write {
    const struct file *file;
    bool is_refused;
    char *mapping; /* NULL if there is none */
    MPI_Offset mapping_offset;
};

/* The widest gap and the greatest span of a run. A page that lies wholly in a gap is to stay a hole. */
enum { MAPPED_WRITE_GAP = 4095, MAPPED_WRITE_SPAN = 1 << 20 };

/* Whether the file system keeps one cache for all who use the file, and has allotted a page's blocks for good
 * once the page is writable. */
bool mapped_write_suits(int descriptor);

/* Whether a run of this many pieces, which spans `whole`, is quicker to store than to write. */
bool mapped_write_pays(const struct mapped_write *write, size_t count, struct file_extent whole);
/* The file must reach to the end of `whole` already. False if nothing was stored, for whatever reason; plain
 * writes then meet the error, if there is one. */
bool mapped_write_store(struct mapped_write *write, const struct file_extent *extents, size_t count,
                        struct file_extent whole, const char *bytes);
void mapped_write_end(struct mapped_write *write);
