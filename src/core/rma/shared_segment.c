#include "core/rma/shared_segment.h"

#include "base/resource_limit.h"
#include "core/rma/collective_error.h"
#include "core/rma/descriptor_passing.h"
#include "core/rma/epoch_signal.h"
#include "core/rma/segment_lock.h"
#include "core/rma/window.h"
#include "core/runtime/error_detail.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { PAGE = 4096 };

static size_t round_up(size_t bytes, size_t unit)
{
    return (bytes + unit - 1) / unit * unit;
}

/* Sets the members' bases, if the segment is mapped. Returns its size, or 0 if that is more than an address
 * can count. */
static size_t lay_out(struct window *window, bool contiguous)
{
    size_t offset =
        round_up(segment_lock_bytes(window->comm->size) + signal_segment_bytes(window->comm->size), PAGE);
    for (int rank = 0; rank < window->comm->size; rank++) {
        struct window_part *part = &window->parts[rank];
        bool has_address = window->segment && (part->size || contiguous);
        part->base = has_address ? (char *)window->segment + offset : NULL;
        offset += round_up((size_t)part->size, contiguous ? 1 : PAGE);
        if (offset > PTRDIFF_MAX)
            return 0;
    }
    return offset;
}

static int explain(int number, const char *action, enum limit_request request, size_t bytes)
{
    return error_detail(number == ENOMEM ? MPI_ERR_NO_MEM : MPI_ERR_OTHER,
                        "cannot %s %zu bytes of shared memory: %s", action, bytes,
                        limit_explain(number, request, bytes).text);
}

static int create_memory(size_t bytes, int *descriptor)
{
    struct rlimit limit;
    if (!bytes)
        return error_detail(MPI_ERR_NO_MEM, "the members' sizes add up to more than MPI_Aint holds");
    /* Beyond this limit ftruncate would raise SIGXFSZ, which terminates the process. */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes > limit.rlim_cur)
        return explain(EFBIG, "create", LIMIT_FILE_SIZE, bytes);
    *descriptor = memfd_create("exeunt-window", MFD_CLOEXEC);
    if (*descriptor < 0)
        return explain(errno, "create", LIMIT_DESCRIPTOR, bytes);
    return ftruncate(*descriptor, (off_t)bytes) == 0 ? MPI_SUCCESS
                                                     : explain(errno, "create", LIMIT_FILE_SIZE, bytes);
}

static int map(struct window *window, int descriptor)
{
    void *memory = mmap(NULL, window->segment_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (memory == MAP_FAILED)
        return explain(errno, "map", LIMIT_MEMORY, window->segment_bytes);
    window->segment = memory;
    return MPI_SUCCESS;
}

int segment_create(struct window *window, bool contiguous, bool *all_have_error)
{
    struct comm *comm = window->comm;
    int descriptor = -1;
    window->segment_bytes = lay_out(window, contiguous);
    int error = comm->rank == 0 ? create_memory(window->segment_bytes, &descriptor) : MPI_SUCCESS;
    error = descriptor_broadcast(comm, error, &descriptor, all_have_error);
    if (!error)
        error = collective_error_share(comm, map(window, descriptor), all_have_error);
    if (descriptor >= 0)
        close(descriptor);
    lay_out(window, contiguous);
    window->own = window->parts[comm->rank];
    return error;
}

void segment_destroy(struct window *window)
{
    if (window->segment)
        munmap(window->segment, window->segment_bytes);
}
