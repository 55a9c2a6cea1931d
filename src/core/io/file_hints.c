#include "core/io/file_hints.h"

enum {
    DEFAULT_AGGREGATORS = 32,
    DEFAULT_PART_BYTES = 1 << 20,
    MIN_PART_BYTES = 4096,
    MAX_PART_BYTES = 1 << 30,
};

static long long positive_or(long long value, long long otherwise)
{
    return value > 0 ? value : otherwise;
}

struct file_hints file_hints_at_open(const struct info *info)
{
    struct file_hints hints = {.collective_buffering = true,
                               .mapped_write = true,
                               .striping_factor =
                                   positive_or(info_find_integer(info, "striping_factor", 0), 0),
                               .striping_unit = positive_or(info_find_integer(info, "striping_unit", 0), 0)};
    file_hints_update(&hints, info);
    return hints;
}

void file_hints_update(struct file_hints *hints, const struct info *info)
{
    hints->collective_buffering =
        info_find_boolean(info, "collective_buffering", hints->collective_buffering);
    hints->mapped_write = info_find_boolean(info, "exeunt_mapped_write", hints->mapped_write);
    hints->nonblocking_aggregation =
        info_find_boolean(info, "exeunt_nonblocking_aggregation", hints->nonblocking_aggregation);
    hints->cb_nodes = positive_or(info_find_integer(info, "cb_nodes", 0), hints->cb_nodes);
    hints->cb_buffer_size = positive_or(info_find_integer(info, "cb_buffer_size", 0), hints->cb_buffer_size);
}

struct info *file_hints_describe(const struct file_hints *hints, int rank_count)
{
    struct info *info = info_new();
    info_put(info, "collective_buffering", hints->collective_buffering ? "true" : "false");
    info_put(info, "mpi_memory_alloc_kinds", "mpi,system");
    info_put_integer(info, "cb_nodes", file_hints_aggregator_count(hints, rank_count));
    info_put_integer(info, "cb_buffer_size", file_hints_part_bytes(hints));
    if (!hints->mapped_write)
        info_put(info, "exeunt_mapped_write", "false");
    if (hints->nonblocking_aggregation)
        info_put(info, "exeunt_nonblocking_aggregation", "true");
    if (hints->striping_factor)
        info_put_integer(info, "striping_factor", hints->striping_factor);
    if (hints->striping_unit)
        info_put_integer(info, "striping_unit", hints->striping_unit);
    return info;
}

/* With one aggregator for each stripe, and parts of one stripe, each storage target has a single writer. */
int file_hints_aggregator_count(const struct file_hints *hints, int rank_count)
{
    long long wanted = positive_or(hints->cb_nodes, positive_or(hints->striping_factor, DEFAULT_AGGREGATORS));
    return wanted < rank_count ? (int)wanted : rank_count;
}

int file_hints_part_bytes(const struct file_hints *hints)
{
    long long bytes =
        positive_or(hints->cb_buffer_size, positive_or(hints->striping_unit, DEFAULT_PART_BYTES));
    if (bytes > MAX_PART_BYTES)
        bytes = MAX_PART_BYTES;
    /* Two aggregators that shared a stripe would take its lock from each other. */
    if (hints->striping_unit && bytes > hints->striping_unit)
        bytes -= bytes % hints->striping_unit;
    return bytes < MIN_PART_BYTES ? MIN_PART_BYTES : (int)bytes;
}
