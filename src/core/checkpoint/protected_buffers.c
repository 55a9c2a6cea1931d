#include "core/checkpoint/protected_buffers.h"

#include "base/memory.h"
#include "core/runtime/error_detail.h"

#include <string.h>

/* Beyond any machine's memory, and so low that the sum of all buffers cannot overflow unnoticed. */
#define MAX_TOTAL_BYTES (UINT64_C(1) << 60)

static struct protected_buffer *buffers;
static uint64_t total_bytes;
static bool is_frozen;

static int explain_frozen(void)
{
    return error_detail(MPI_ERR_OTHER, "another thread is saving or restoring a checkpoint");
}

int protected_buffers_freeze(void)
{
    if (is_frozen)
        return explain_frozen();
    is_frozen = true;
    return MPI_SUCCESS;
}

void protected_buffers_thaw(void)
{
    is_frozen = false;
}

static struct protected_buffer *find(const char *name)
{
    struct protected_buffer *buffer;
    HASH_FIND_STR(buffers, name, buffer);
    return buffer;
}

int protected_buffers_set(const char *name, void *address, MPI_Count count, struct datatype *datatype)
{
    if (is_frozen)
        return explain_frozen();
    size_t length = strnlen(name, MPIX_MAX_CHECKPOINT_NAME);
    if (length == 0)
        return error_detail(MPI_ERR_ARG, "name is empty");
    if (length == MPIX_MAX_CHECKPOINT_NAME)
        return error_detail(MPI_ERR_ARG, "name is '%.20s...', which is longer than %d bytes", name,
                            MPIX_MAX_CHECKPOINT_NAME - 1);
    /* The Fortran binding passes this for a section, of which it could only give a temporary copy. */
    if (address == MPI_IN_PLACE)
        return error_detail(MPI_ERR_BUFFER,
                            "buf is MPI_IN_PLACE, or an array section that is not contiguous");
    if (!address && count > 0 && datatype->size > 0 && datatype->true_lower_bound == 0)
        return error_detail(MPI_ERR_BUFFER, "buf is NULL, but is to hold %lld elements", (long long)count);
    struct protected_buffer *buffer = find(name);
    uint64_t other_bytes = total_bytes - (buffer ? buffer->bytes : 0);
    uint64_t bytes;
    if (__builtin_mul_overflow(count, datatype->size, &bytes) || bytes > MAX_TOTAL_BYTES - other_bytes)
        return error_detail(MPI_ERR_COUNT, "count is %lld, which is more than any memory holds",
                            (long long)count);

    datatype_retain(datatype);
    if (buffer) {
        datatype_release(buffer->datatype);
    } else {
        buffer = memory_zeroed(1, sizeof *buffer);
        memcpy(buffer->name, name, length);
        HASH_ADD_STR(buffers, name, buffer);
    }
    buffer->address = address;
    buffer->datatype = datatype;
    buffer->bytes = bytes;
    total_bytes = other_bytes + bytes;
    return MPI_SUCCESS;
}

const struct protected_buffer *protected_buffers_first(void)
{
    return buffers;
}

const struct protected_buffer *protected_buffers_find(const char *name)
{
    return find(name);
}

uint32_t protected_buffers_count(void)
{
    return HASH_COUNT(buffers);
}
