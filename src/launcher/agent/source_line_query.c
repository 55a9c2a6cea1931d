#include "launcher/agent/source_line_query.h"

#include "base/termination.h"
#include "launcher/agent/source_location.h"
#include "launcher/common/fatal_error.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

int source_line_query_run(const char *path, const char *offset)
{
    char *end;
    uint64_t number = strtoull(offset, &end, 0);
    if (end == offset || *end)
        startup_error(STATUS_USAGE, SOURCE_LINE_OPTION " needs an offset, not '%.60s'", offset);
    const struct object_file *file = source_location_add_file(path, open(path, O_RDONLY | O_CLOEXEC), true);
    return puts(source_location_describe(file, number)) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
