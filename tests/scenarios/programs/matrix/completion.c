/* The twelve ways to complete a request. */
#include "matrix.h"

const char *const way_names[WAYS] = {"MPI_Wait()",
                                     "MPI_Waitany()",
                                     "MPI_Waitall()",
                                     "MPI_Waitsome()",
                                     "MPI_Test()",
                                     "MPI_Testany()",
                                     "MPI_Testall()",
                                     "MPI_Testsome()",
                                     "MPI_Request_get_status()",
                                     "MPI_Request_get_status_any()",
                                     "MPI_Request_get_status_all()",
                                     "MPI_Request_get_status_some()"};

/* The calls for some requests give a count that is not 0, which serves as the flag. */
static int complete_in_some_way(struct cell *c, int way, MPI_Status *status)
{
    int index;
    switch (way) {
    case 0:
        return MPI_Wait(&c->request, status);
    case 1:
        return MPI_Waitany(1, &c->request, &index, status);
    case 2:
        return MPI_Waitall(1, &c->request, status);
    case 3:
        return MPI_Waitsome(1, &c->request, &c->flag, &index, status);
    case 4:
        return POLL(MPI_Test(&c->request, &c->flag, status));
    case 5:
        return POLL(MPI_Testany(1, &c->request, &index, &c->flag, status));
    case 6:
        return POLL(MPI_Testall(1, &c->request, &c->flag, status));
    case 7:
        return POLL(MPI_Testsome(1, &c->request, &c->flag, &index, status));
    case 8:
        return POLL(MPI_Request_get_status(c->request, &c->flag, status));
    case 9:
        return POLL(MPI_Request_get_status_any(1, &c->request, &index, &c->flag, status));
    case 10:
        return POLL(MPI_Request_get_status_all(1, &c->request, &c->flag, status));
    default:
        return POLL(MPI_Request_get_status_some(1, &c->request, &c->flag, &index, status));
    }
}

int complete(struct cell *cell, int way)
{
    MPI_Status status = {0};
    int code = complete_in_some_way(cell, way, &status), error_class;
    MPI_Error_class(code, &error_class);
    /* Of each four ways, the last two are for several requests. */
    bool reports_in_status = way % 4 >= 2;
    REQUIRE(code == MPI_SUCCESS || reports_in_status == (error_class == MPI_ERR_IN_STATUS));
    return error_class == MPI_ERR_IN_STATUS ? status.MPI_ERROR : code;
}
