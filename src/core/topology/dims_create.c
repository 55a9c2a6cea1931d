#include "core/topology/dims_create.h"

#include "core/runtime/error_detail.h"

/* No int has more factors above 1, or more divisors. */
enum { MAX_FACTORS = 31, MAX_DIVISORS = 1600 };

struct factor_search {
    int divisors[MAX_DIVISORS], divisor_count; /* ascending */
    int count;
    int trial[MAX_FACTORS], best[MAX_FACTORS]; /* descending */
    int best_spread;
};

static void list_divisors(struct factor_search *search, int number)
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
    if (power == number)
        return 0;
    return power > number ? 1 : -1;
}

static bool wins_tie(const struct factor_search *search)
{
    int place = search->count - 1;
    while (place > 0 && search->trial[place] == search->best[place])
        place--;
    return search->trial[place] > search->best[place];
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_FACTORS deep */
static void factor(struct factor_search *search, int place, int rest)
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
        int min_factor = search->trial[0] - search->best_spread;
        if (min_factor > 1 && compare_power(min_factor, left - 1, rest / divisor) > 0)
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
    int rest = nodes;
    int open = 0; /* how many dims are left to choose */
    for (int i = 0; i < count; i++) {
        if (dims[i] < 0)
            return error_detail(MPI_ERR_DIMS, "dims[%d] is %d, but must not be negative", i, dims[i]);
        if (dims[i] && rest % dims[i])
            return error_detail(MPI_ERR_DIMS,
                                "nnodes is %d, which the dims up to dims[%d] = %d do not divide", nodes, i,
                                dims[i]);
        if (dims[i])
            rest /= dims[i];
        else
            open++;
    }
    if (!open)
        return rest == 1 ? MPI_SUCCESS
                         : error_detail(MPI_ERR_DIMS, "nnodes is %d, but dims are all given and make %d",
                                        nodes, nodes / rest);
    struct factor_search search = {.count = open < MAX_FACTORS ? open : MAX_FACTORS, .best_spread = INT_MAX};
    list_divisors(&search, rest);
    factor(&search, 0, rest);
    for (int i = 0, place = 0; i < count; i++)
        if (!dims[i])
            dims[i] = place < search.count ? search.best[place++] : 1;
    return MPI_SUCCESS;
}
