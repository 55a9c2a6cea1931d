// A quit from C++ runs static destructors and flushes streams.
#include <fstream>
#include <mpix_quit.h>

namespace
{
struct Result {
    std::ofstream file; // NOLINT(misc-non-private-member-variables-in-classes)
    ~Result()
    {
        file << "destroyed\n";
    }
};
} // namespace

int main()
{
    static Result result;
    int rank = 0;
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    result.file.open(rank == 1 ? "result" : "other");
    result.file << "buffered\n";
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1)
        MPIX_Quit(MPI_COMM_WORLD, 0);
    MPI_Barrier(MPI_COMM_WORLD);
    return 1;
}
