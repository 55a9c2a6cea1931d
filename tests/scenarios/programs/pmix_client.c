/* Not an MPI program: it uses mpiexec's PMIx server directly. */
#include <pmix.h>
#include <stdio.h>

int main(void)
{
    pmix_proc_t self, other;
    pmix_value_t *size, *value;
    pmix_info_t collect;
    if (PMIx_Init(&self, NULL, 0) != PMIX_SUCCESS)
        return 1;
    PMIX_LOAD_PROCID(&other, self.nspace, PMIX_RANK_WILDCARD);
    PMIx_Info_load(&collect, PMIX_COLLECT_DATA, &(bool){true}, PMIX_BOOL);
    if (PMIx_Get(&other, PMIX_JOB_SIZE, NULL, 0, &size) != PMIX_SUCCESS ||
        PMIx_Put(PMIX_GLOBAL, "own", &(pmix_value_t){.type = PMIX_UINT32, .data.uint32 = self.rank}) !=
            PMIX_SUCCESS ||
        PMIx_Commit() != PMIX_SUCCESS || PMIx_Fence(NULL, 0, &collect, 1) != PMIX_SUCCESS)
        return 2;
    other.rank = (self.rank + 2) % size->data.uint32;
    if (PMIx_Get(&other, "own", NULL, 0, &value) != PMIX_SUCCESS)
        return 3;
    printf("%u of %u got %u\n", self.rank, size->data.uint32, value->data.uint32);
    return PMIx_Finalize(NULL, 0) != PMIX_SUCCESS;
}
