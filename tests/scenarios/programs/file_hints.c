/* The hints that shape collective writes. This program stands in for pwrite, to see who writes what, and for
 * statfs and ioctl, to pass for Lustre. On 4 ranks. */
#include "check.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#define STANDS_IN __attribute__((visibility("default")))

enum { RANKS = 4, KIB = 1024, FILE_BYTES = 1024 * KIB, STRIPE_BYTES = 64 * KIB };
enum { COUNT = FILE_BYTES / sizeof(int) / RANKS };

static struct {
    int longest;
    int stripes; /* a bit for each that this rank has written to */
} writes;

static struct {
    bool is_simulated;
    int requests;
    uint32_t stripe_bytes;
    uint16_t stripe_count;
} lustre;

STANDS_IN ssize_t pwrite(int descriptor, const void *bytes, size_t length, off_t offset)
{
    if ((int)length > writes.longest)
        writes.longest = (int)length;
    for (off_t stripe = offset / STRIPE_BYTES; stripe * STRIPE_BYTES < offset + (off_t)length; stripe++)
        writes.stripes |= 1 << stripe;
    return syscall(SYS_pwrite64, descriptor, bytes, length, offset);
}

STANDS_IN int statfs(const char *path, struct statfs *file_system)
{
    int result = (int)syscall(SYS_statfs, path, file_system);
    if (lustre.is_simulated)
        file_system->f_type = 0x0BD00BD0;
    return result;
}

STANDS_IN int ioctl(int descriptor, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    char *argument = va_arg(arguments, char *);
    va_end(arguments);
    if (request != 0x4008669A) /* LL_IOC_LOV_SETSTRIPE */
        return (int)syscall(SYS_ioctl, descriptor, request, argument);
    /* Lustre gives a file its layout as soon as it is opened for writing without this flag. */
    CHECK(fcntl(descriptor, F_GETFL) & O_ASYNC);
    CHECK(memcmp(argument, &(uint32_t){0x0BD10BD0}, sizeof(uint32_t)) == 0);
    memcpy(&lustre.stripe_bytes, argument + 24, sizeof lustre.stripe_bytes);
    memcpy(&lustre.stripe_count, argument + 28, sizeof lustre.stripe_count);
    lustre.requests++;
    return 0;
}

/* Keys and values in turn, up to a NULL. */
static MPI_Info make_info(const char *const *words)
{
    MPI_Info info;
    MPI_Info_create(&info);
    for (; *words; words += 2)
        MPI_Info_set(info, words[0], words[1]);
    return info;
}

static MPI_File open_with(int mode, const char *const *hints)
{
    MPI_File file;
    MPI_Info info = make_info(hints);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_WORLD, "data", mode | MPI_MODE_CREATE | MPI_MODE_RDWR, info, &file);
    MPI_Info_free(&info);
    return file;
}

#define OPEN_WITH(...) open_with(MPI_MODE_DELETE_ON_CLOSE, (const char *[]){__VA_ARGS__, NULL})

static long reported(MPI_File file, const char *key)
{
    char value[32] = "";
    int length = sizeof value, found;
    MPI_Info info;
    MPI_File_get_info(file, &info);
    MPI_Info_get_string(info, key, &length, value, &found);
    MPI_Info_free(&info);
    return strtol(value, NULL, 10);
}

/* Fills the file, from this byte on, with the ranks' ints in turn. Returns how many ranks wrote. */
static int write_interleaved(MPI_File file, int start)
{
    static int values[COUNT], stored[COUNT];
    int count = COUNT - start / (int)sizeof(int) / RANKS;
    for (int i = 0; i < count; i++)
        values[i] = i * RANKS + world_rank + start;
    MPI_Datatype every_fourth;
    MPI_Type_create_resized(MPI_INT, 0, RANKS * sizeof(int), &every_fourth);
    MPI_Type_commit(&every_fourth);
    MPI_File_set_view(file, start + world_rank * (MPI_Offset)sizeof(int), MPI_INT, every_fourth, "native",
                      MPI_INFO_NULL);
    MPI_Type_free(&every_fourth);
    writes.longest = writes.stripes = 0;
    MPI_File_write_at_all(file, 0, values, count, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_read_at_all(file, 0, stored, count, MPI_INT, MPI_STATUS_IGNORE);
    CHECK(memcmp(stored, values, (size_t)count * sizeof(int)) == 0);
    int writers = writes.longest > 0;
    MPI_Allreduce(MPI_IN_PLACE, &writers, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &writes.longest, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    return writers;
}

static void aggregators_and_their_buffers_follow_the_hints(void)
{
    MPI_File file = OPEN_WITH("cb_nodes", "3", "cb_buffer_size", "10001");
    CHECK_EQUAL(write_interleaved(file, 0), 3);
    CHECK_EQUAL(writes.longest, 10001);
    MPI_Info info = make_info((const char *[]){"cb_nodes", "1", NULL});
    MPI_File_set_info(file, info);
    MPI_Info_free(&info);
    CHECK_EQUAL(write_interleaved(file, 160), 1);
    CHECK(reported(file, "cb_nodes") == 1 && reported(file, "cb_buffer_size") == 10001);
    MPI_File_close(&file);
}

static void each_stripe_has_one_writer(void)
{
    MPI_File file = OPEN_WITH("striping_factor", "2", "striping_unit", "65536");
    CHECK_EQUAL(write_interleaved(file, STRIPE_BYTES + 160), 2);
    const int expected[RANKS] = {0x5554, 0, 0xAAAA, 0};
    CHECK_EQUAL(writes.stripes, expected[world_rank]);
    CHECK(reported(file, "striping_factor") == 2 && reported(file, "striping_unit") == STRIPE_BYTES);
    MPI_File_close(&file);

    file = OPEN_WITH("cb_buffer_size", "150000", "striping_unit", "65536");
    CHECK_EQUAL(write_interleaved(file, 0), RANKS);
    CHECK_EQUAL(writes.stripes, 0x0303 << 2 * world_rank);
    MPI_File_close(&file);
    CHECK_EQUAL(lustre.requests, 0);
}

static void what_is_in_force_is_reported(void)
{
    MPI_File file = OPEN_WITH("cb_nodes", "many", "cb_buffer_size", "-1", "striping_unit", "0");
    CHECK(reported(file, "cb_nodes") == RANKS && reported(file, "cb_buffer_size") == 1024L * KIB);
    MPI_File_close(&file);
    file = OPEN_WITH("cb_nodes", "99999999999", "cb_buffer_size", "1");
    CHECK(reported(file, "cb_nodes") == RANKS && reported(file, "cb_buffer_size") == 4L * KIB);
    MPI_File_close(&file);
}

static void hints_that_differ_spoil_nothing(void)
{
    MPI_File file =
        OPEN_WITH("cb_nodes", world_rank ? "1" : "2", "cb_buffer_size", world_rank ? "8192" : "4096");
    CHECK_EQUAL(write_interleaved(file, 0), 2);
    CHECK_EQUAL(writes.longest, 8192);
    MPI_File_close(&file);
}

static void lustre_is_asked_to_stripe_a_new_file(void)
{
    const char *hints[] = {"striping_factor", "3", "striping_unit", "131072", NULL};
    lustre.is_simulated = true;
    MPI_File created = open_with(MPI_MODE_EXCL, hints);
    MPI_File_close(&created);
    MPI_File existing = open_with(MPI_MODE_DELETE_ON_CLOSE, hints);
    MPI_File_close(&existing);
    lustre.is_simulated = false;
    CHECK_EQUAL(lustre.requests, world_rank == 0);
    CHECK(world_rank || (lustre.stripe_count == 3 && lustre.stripe_bytes == 128 * KIB));
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(aggregators_and_their_buffers_follow_the_hints),
                                      CASE(each_stripe_has_one_writer), CASE(what_is_in_force_is_reported),
                                      CASE(hints_that_differ_spoil_nothing),
                                      CASE(lustre_is_asked_to_stripe_a_new_file)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
