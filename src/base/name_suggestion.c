#include "base/name_suggestion.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>
#include <sys/param.h>

enum { MAX_NAME_LENGTH = 64, LETTERS_PER_MISTAKE = 3 };

/* Insertions, deletions, changes and swaps of neighbours, ignoring case. It gives up beyond the limit, since
 * every rank compares each of its EXEUNT_ variables with every setting. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length, size_t limit)
{
    if (MAX(a_length, b_length) - MIN(a_length, b_length) > limit)
        return limit + 1;
    for (; a_length && b_length && *a == *b; a_length--, b_length--) {
        a++;
        b++;
    }
    unsigned char cost[MAX_NAME_LENGTH + 1][MAX_NAME_LENGTH + 1] = {{0}};
    for (size_t i = 0; i <= a_length; i++) {
        size_t least_in_row = i;
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = (unsigned char)(i + j);
                continue;
            }
            int change_cost = tolower((unsigned char)a[i - 1]) == tolower((unsigned char)b[j - 1]) ? 0 : 1;
            int best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = MIN(best, cost[i - 1][j - 1] + change_cost);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (unsigned char)best;
            least_in_row = MIN(least_in_row, (size_t)best);
        }
        if (least_in_row > limit)
            return least_in_row;
    }
    return cost[a_length][b_length];
}

void suggestion_consider(struct suggestion *suggestion, const char *name)
{
    size_t typed_length = strlen(suggestion->typed);
    size_t length = strlen(name);
    if (typed_length > MAX_NAME_LENGTH || length > MAX_NAME_LENGTH)
        return;
    size_t limit = length / LETTERS_PER_MISTAKE;
    size_t distance = edit_distance(suggestion->typed, typed_length, name, length, limit);
    bool is_near = distance <= limit;
    if (is_near && (!suggestion->nearest || distance < suggestion->distance)) {
        suggestion->nearest = name;
        suggestion->distance = distance;
    }
}
