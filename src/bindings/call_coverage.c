#include "bindings/call_coverage.h"

#ifdef CALL_RECORD

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

static _Atomic char *marks;

/* A process that cannot reach the file, as in a test that changes the user, records nothing. That can only
 * make the check fail, never pass. */
__attribute__((constructor)) static void map_record(void)
{
    int file = open(CALL_RECORD, O_RDWR | O_CLOEXEC);
    if (file < 0)
        return;
    if (lseek(file, 0, SEEK_END) == CALL_COUNT || ftruncate(file, CALL_COUNT) == 0) {
        void *mapping = mmap(NULL, CALL_COUNT, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        marks = mapping == MAP_FAILED ? NULL : mapping;
    }
    close(file);
}

void call_record_mark(enum call call)
{
    if (marks && !atomic_load_explicit(&marks[call], memory_order_relaxed))
        atomic_store_explicit(&marks[call], 1, memory_order_relaxed);
}

#endif
