#include "launcher/tree/tree_frame.h"

#include "base/memory.h"

#include <stdlib.h>

struct tree_piece *tree_piece_create(size_t length)
{
    struct tree_piece *piece = memory_allocate(sizeof *piece + length);
    *piece = (struct tree_piece){.references = 1, .length = length};
    return piece;
}

struct tree_piece *tree_piece_hold(struct tree_piece *piece)
{
    if (piece)
        piece->references++;
    return piece;
}

void tree_piece_release(struct tree_piece *piece)
{
    if (piece && --piece->references == 0)
        free(piece);
}
