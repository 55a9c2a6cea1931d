#include "base/address_table.h"
#include "base/compiler.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cmocka.h>

enum { RANKS = 200, MAX_HOSTS = 9, HOST_OFFSET = 40, TRIALS = 100 };

static struct link_process_address addresses[RANKS];
static char blocks[2 * sizeof addresses];
static size_t block_bytes;

static int below(int bound)
{
    return (int)(random() % bound);
}

/* The ranks of hosts in runs of any length. Those of one host more have died, and give no address. */
static void draw_world(void)
{
    int host_count = 1 + below(MAX_HOSTS), longest_run = 1 + below(50), hosts[RANKS];
    for (int rank = 0, host = 0; rank < RANKS; rank++) {
        if (below(longest_run) == 0)
            host = below(host_count + 1);
        hosts[rank] = host;
    }
    memset(addresses, 0, sizeof addresses);
    block_bytes = 0;
    for (int host = host_count - 1; host >= 0; host--) {
        uint32_t ranks[RANKS], count = 0;
        struct link_process_address of_host[RANKS];
        for (uint32_t rank = 0; rank < RANKS; rank++) {
            if (hosts[rank] != host)
                continue;
            memset(&addresses[rank], 1 + host, sizeof addresses[rank]);
            addresses[rank].bytes[below(2) ? below(HOST_OFFSET) : LINK_PROCESS_ADDRESS_BYTES - 1] =
                below(256);
            of_host[count] = addresses[rank];
            ranks[count++] = rank;
        }
        size_t bytes = 0;
        void *block = count ? address_block_pack(ranks, of_host, count, &bytes) : NULL;
        if (block)
            memcpy(blocks + block_bytes, block, bytes);
        block_bytes += bytes;
        free(block);
    }
}

static void assert_has_every_address(const struct address_table *table)
{
    for (uint32_t rank = 0; rank < RANKS; rank++) {
        struct link_process_address address;
        address_table_read(table, rank, &address);
        assert_memory_equal(&address, &addresses[rank], sizeof address);
        uint64_t field;
        size_t offset = below(2) ? HOST_OFFSET : (size_t)below(HOST_OFFSET);
        struct rank_span same = address_table_read_field(table, rank, offset, sizeof field, &field);
        assert_true(same.first <= rank && rank < same.end);
        for (uint32_t other = same.first; other < same.end; other++)
            assert_memory_equal(&field, addresses[other].bytes + offset, sizeof field);
        /* The host is passed in one step. */
        if (offset == HOST_OFFSET && field && same.end < RANKS)
            assert_memory_not_equal(&field, addresses[same.end].bytes + offset, sizeof field);
    }
}

static void a_table_and_its_mapping_give_back_every_address(UNUSED void **state)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        draw_world();
        struct address_table *table = address_table_build(RANKS, blocks, block_bytes);
        assert_has_every_address(table);
        int descriptor = address_table_export(table);
        free(table);
        assert_int_equal(write(descriptor, "", 1), -1);
        assert_has_every_address(address_table_map(descriptor));
        close(descriptor);
    }
}

static void damaged_blocks_are_refused_or_stay_within_bounds(UNUSED void **state)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        draw_world();
        if (!block_bytes)
            continue;
        assert_null(address_table_build(RANKS, blocks, block_bytes - 1));
        memcpy(blocks + block_bytes, blocks, block_bytes);
        assert_null(address_table_build(RANKS, blocks, 2 * block_bytes));
        assert_null(address_table_build(0, blocks, block_bytes));
        blocks[LINK_PROCESS_ADDRESS_BYTES + below(60)] = (char)below(256);
        struct address_table *table = address_table_build(RANKS, blocks, block_bytes);
        struct link_process_address address;
        for (uint32_t rank = 0; table && rank < RANKS; rank++)
            address_table_read(table, rank, &address);
        free(table);
    }
}

static void the_limit_on_files_is_an_error_and_no_signal(UNUSED void **state)
{
    struct address_table *table = address_table_build(RANKS, NULL, 0);
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){.rlim_cur = 0, .rlim_max = before.rlim_max});
    int result = address_table_export(table);
    setrlimit(RLIMIT_FSIZE, &before);
    assert_int_equal(result, -EFBIG);
    free(table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_table_and_its_mapping_give_back_every_address),
                                       cmocka_unit_test(damaged_blocks_are_refused_or_stay_within_bounds),
                                       cmocka_unit_test(the_limit_on_files_is_an_error_and_no_signal)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
