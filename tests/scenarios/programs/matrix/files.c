/* Files. The victim, as rank 0, keeps the shared file pointer. */
#include "matrix.h"

#include <fcntl.h>

#define INTO_DATA c->data, 1, MPI_INT
#define FROM_SOURCE source_data, 1, MPI_INT
#define IGNORE MPI_STATUS_IGNORE

enum { MODE = MPI_MODE_CREATE | MPI_MODE_RDWR };

static void open_file(struct cell *c)
{
    MUST(MPI_File_open(c->comm, "file", MODE, MPI_INFO_NULL, &c->file));
}
static const struct setup file = {.prepare = open_file, .is_collective = true};
static const struct setup own_file = {.prepare = open_file};

ROW(together, waits_and_fails, MPI_File_open(c->comm, "file", MODE, MPI_INFO_NULL, &c->file));
ROW(file, waits_and_succeeds, MPI_File_close(&c->file));
ROW(file, waits_and_fails, MPI_File_set_size(c->file, 8));
ROW(file, waits_and_fails, MPI_File_preallocate(c->file, 8));
ROW(file, waits_and_fails, MPI_File_set_view(c->file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
ROW(file, succeeds_or_fails, MPI_File_set_info(c->file, MPI_INFO_NULL));
ROW(file, waits_and_fails, MPI_File_set_atomicity(c->file, true));
ROW(file, waits_and_fails, MPI_File_sync(c->file));
ROW(file, waits_and_fails, MPI_File_seek_shared(c->file, 0, MPI_SEEK_SET));
ROW(own_file, fails_if_it_is_late, MPI_File_get_position_shared(c->file, &(MPI_Offset){0}));

/* A collective read, and any nonblocking access that does not use the shared pointer, needs no other rank. */

ROW(own_file, succeeds_or_fails, MPI_File_read(c->file, INTO_DATA, IGNORE));
ROW(own_file, succeeds_or_fails, MPI_File_read_at(c->file, 0, INTO_DATA, IGNORE));
ROW(own_file, succeeds_or_fails, WAIT(MPI_File_iread(c->file, INTO_DATA, &c->request)));
ROW(own_file, succeeds_or_fails, WAIT(MPI_File_iread_at(c->file, 0, INTO_DATA, &c->request)));
ROW(file, succeeds_or_fails, WAIT(MPI_File_iread_all(c->file, INTO_DATA, &c->request)));
ROW(file, succeeds_or_fails, WAIT(MPI_File_iread_at_all(c->file, 0, INTO_DATA, &c->request)));
ROW(file, succeeds_or_fails, MPI_File_read_all(c->file, INTO_DATA, IGNORE));
ROW(file, succeeds_or_fails, MPI_File_read_at_all(c->file, 0, INTO_DATA, IGNORE));
ROW(file, succeeds_or_fails,
    THEN(MPI_File_read_all_begin(c->file, INTO_DATA), MPI_File_read_all_end(c->file, c->data, IGNORE)));
ROW(file, succeeds_or_fails,
    THEN(MPI_File_read_at_all_begin(c->file, 0, INTO_DATA),
         MPI_File_read_at_all_end(c->file, c->data, IGNORE)));
ROW(own_file, fails_if_it_is_late, MPI_File_read_shared(c->file, INTO_DATA, IGNORE));
ROW(own_file, fails_if_it_is_late, WAIT(MPI_File_iread_shared(c->file, INTO_DATA, &c->request)));
ROW(file, waits_and_fails, MPI_File_read_ordered(c->file, INTO_DATA, IGNORE));
ROW(file, waits_and_fails,
    THEN(MPI_File_read_ordered_begin(c->file, INTO_DATA),
         MPI_File_read_ordered_end(c->file, c->data, IGNORE)));

ROW(own_file, succeeds_or_fails, MPI_File_write(c->file, FROM_SOURCE, IGNORE));
ROW(own_file, succeeds_or_fails, MPI_File_write_at(c->file, 0, FROM_SOURCE, IGNORE));
ROW(own_file, succeeds_or_fails, WAIT(MPI_File_iwrite(c->file, FROM_SOURCE, &c->request)));
ROW(own_file, succeeds_or_fails, WAIT(MPI_File_iwrite_at(c->file, 0, FROM_SOURCE, &c->request)));
ROW(file, succeeds_or_fails, WAIT(MPI_File_iwrite_all(c->file, FROM_SOURCE, &c->request)));
ROW(file, succeeds_or_fails, WAIT(MPI_File_iwrite_at_all(c->file, 0, FROM_SOURCE, &c->request)));
ROW(file, waits_and_fails, MPI_File_write_all(c->file, FROM_SOURCE, IGNORE));
ROW(file, waits_and_fails, MPI_File_write_at_all(c->file, 0, FROM_SOURCE, IGNORE));
ROW(file, waits_and_fails,
    THEN(MPI_File_write_all_begin(c->file, FROM_SOURCE),
         MPI_File_write_all_end(c->file, source_data, IGNORE)));
ROW(file, waits_and_fails,
    THEN(MPI_File_write_at_all_begin(c->file, 0, FROM_SOURCE),
         MPI_File_write_at_all_end(c->file, source_data, IGNORE)));
ROW(own_file, fails_if_it_is_late, MPI_File_write_shared(c->file, FROM_SOURCE, IGNORE));
ROW(own_file, fails_if_it_is_late, WAIT(MPI_File_iwrite_shared(c->file, FROM_SOURCE, &c->request)));
ROW(file, waits_and_fails, MPI_File_write_ordered(c->file, FROM_SOURCE, IGNORE));
ROW(file, waits_and_fails,
    THEN(MPI_File_write_ordered_begin(c->file, FROM_SOURCE),
         MPI_File_write_ordered_end(c->file, source_data, IGNORE)));

REQUEST_ROW(own_file, succeeds, MPI_File_iwrite_at(c->file, 0, FROM_SOURCE, &c->request));

/* In atomic mode an access takes a lock of the kernel. The victim holds one, as if it had stopped in a write.
 */
static void let_victim_lock_file(struct cell *c)
{
    MUST(MPI_File_open(c->comm, "locked", MODE, MPI_INFO_NULL, &c->file));
    MUST(MPI_File_set_atomicity(c->file, true));
    if (rank == VICTIM)
        REQUIRE(fcntl(open("locked", O_RDWR), F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0);
}
static const struct setup locked_file = {.prepare = let_victim_lock_file};
static const struct expectation gets_the_lock = {.classes = {MPI_SUCCESS, MPI_SUCCESS, NOT_APPLICABLE}};

ROW(locked_file, gets_the_lock, MPI_File_write_at(c->file, 0, FROM_SOURCE, IGNORE));
