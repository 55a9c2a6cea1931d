/* MPI_Dims_create: of all ways to factor a number, the one whose largest and smallest factors are closest. Of
 * equals, it takes the one whose smaller factors are largest, as MPICH does. */
#include "core/runtime/error_detail.h"
#include "core/topology/topology.h"

/* No int has more factors above 1, or more divisors. */
enum { MOST_FACTORS = 31, MOST_DIVISORS = 1600 };

struct search {
    int divisors[MOST_DIVISORS], divisor_count; /* ascending */
    int count;
    int trial[MOST_FACTORS], best[MOST_FACTORS]; /* descending */
    int best_spread;
};

static void list_divisors(struct search *search, int number)
{
    for (int divisor = 1; divisor <= number / divisor; divisor++)
        if (number % divisor == 0)
            search->divisors[search->divisor_count++] = divisor;
    for (int i = search->divisor_count - 1; i >= 0; i--)
        if (number / search->divisors[i] != search->divisors[i])
            search->divisors[search->divisor_count++] = number / search->divisors[i];
}

/* The sign of base^exponent - number. */
static int compare_power(int base, int exponent, int number)
{
    long long power = 1;
    while (exponent-- > 0 && power <= number)
        power *= base;
    return (power > number) - (power < number);
}

static bool wins_tie(const struct search *search)
{
    int place = search->count - 1;
    while (place > 0 && search->trial[place] == search->best[place])
        place--;
    return search->trial[place] > search->best[place];
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MOST_FACTORS deep */
static void factor(struct search *search, int place, int rest)
{
    if (place == search->count) {
        int spread = search->trial[0] - search->trial[place - 1];
        if (spread < search->best_spread || (spread == search->best_spread && wins_tie(search))) {
            search->best_spread = spread;
            memcpy(search->best, search->trial, sizeof search->best);
        }
        return;
    }
    int left = search->count - place;
    for (int i = 0; i < search->divisor_count; i++) {
        int divisor = search->divisors[i];
        if (divisor > rest || (place && divisor > search->trial[place - 1]))
            return;
        if (rest % divisor || compare_power(divisor, left, rest) < 0)
            continue;
        search->trial[place] = divisor;
        /* To be as good, every later factor must be at least this; a larger divisor leaves still less. */
        int least = search->trial[0] - search->best_spread;
        if (least > 1 && compare_power(least, left - 1, rest / divisor) > 0)
            return;
        factor(search, place + 1, rest / divisor);
    }
}

int dimensions_create(int nodes, int count, int *dims)
{
    if (nodes <= 0)
        return error_detail(MPI_ERR_ARG, "nnodes is %d, but must be positive", nodes);
    if (count < 0)
        return error_detail(MPI_ERR_DIMS, "ndims is %d, but must not be negative", count);
    int rest = nodes, open = 0;
    for (int i = 0; i < count; i++) {
        if (dims[i] < 0)
            return error_detail(MPI_ERR_DIMS, "dims[%d] is %d, but must not be negative", i, dims[i]);
        if (dims[i] && rest % dims[i])
            return error_detail(MPI_ERR_DIMS,
                                "nnodes is %d, which the dims up to dims[%d] = %d do not divide", nodes, i,
                                dims[i]);
        rest /= dims[i] ? dims[i] : 1;
        open += !dims[i];
    }
    if (!open)
        return rest == 1 ? MPI_SUCCESS
                         : error_detail(MPI_ERR_DIMS, "nnodes is %d, but dims are all given and make %d",
                                        nodes, nodes / rest);
    struct search search = {.count = open < MOST_FACTORS ? open : MOST_FACTORS, .best_spread = INT_MAX};
    list_divisors(&search, rest);
    factor(&search, 0, rest);
    for (int i = 0, place = 0; i < count; i++)
        if (!dims[i])
            dims[i] = place < search.count ? search.best[place++] : 1;
    return MPI_SUCCESS;
}
