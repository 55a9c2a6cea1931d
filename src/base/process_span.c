#include "base/process_span.h"

#include <stdlib.h>

static int compare_spans(const void *first, const void *second)
{
    const struct process_span *a = first;
    const struct process_span *b = second;
    if (a->world != b->world)
        return a->world < b->world ? -1 : 1;
    return (a->first > b->first) - (a->first < b->first);
}

size_t process_spans_join(struct process_span *spans, size_t count)
{
    qsort(spans, count, sizeof *spans, compare_spans);
    size_t joined = 0;
    for (size_t i = 0; i < count; i++) {
        struct process_span *last = joined ? &spans[joined - 1] : NULL;
        uint32_t end = spans[i].first + spans[i].count;
        if (!last || last->world != spans[i].world || last->first + last->count < spans[i].first)
            spans[joined++] = spans[i];
        else if (end > last->first + last->count)
            last->count = end - last->first;
    }
    return joined;
}
