/* The ranks of a host have mapped one and the same table of addresses. */
#include "check.h"

static unsigned long find_inode_of_table(void)
{
    char line[512];
    unsigned long inode = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps);
    while (fgets(line, sizeof line, maps)) {
        int skipped = 0;
        if (strstr(line, "memfd:exeunt-addresses") && sscanf(line, "%*s %*s %*s %*s %n", &skipped) == 0)
            inode = strtoul(line + skipped, NULL, 10);
    }
    fclose(maps);
    return inode;
}

int main(void)
{
    MPI_Comm host;
    MPI_Init(NULL, NULL);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    unsigned long own = find_inode_of_table(), first = own;
    MPI_Bcast(&first, 1, MPI_UNSIGNED_LONG, 0, host);
    CHECK(own && own == first);
    MPI_Comm_free(&host);
    return MPI_Finalize();
}
