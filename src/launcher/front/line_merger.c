#include "launcher/front/line_merger.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum { MAX_HELD_BYTES = 256 << 20 };

struct held_piece {
    struct output_piece piece;
    struct held_piece *prev, *next;
    char text[]; /* the bytes, and then the prefix */
};

/* `previous` is the byte that the text follows. A carriage return would draw over the prefix, so it gets a
 * new one. */
static void append_with_prefix(struct byte_buffer *output, const struct output_piece *piece, char previous)
{
    size_t start = 0, prefix_length = strlen(piece->prefix);
    for (size_t i = 0; prefix_length && i < piece->count; previous = piece->bytes[i++]) {
        bool redraws = previous == '\r' && piece->bytes[i] != '\r' && piece->bytes[i] != '\n';
        if (previous != '\n' && !redraws)
            continue;
        byte_buffer_append(output, piece->bytes + start, i - start);
        byte_buffer_append(output, piece->prefix, prefix_length);
        start = i;
    }
    byte_buffer_append(output, piece->bytes + start, piece->count - start);
}

static void write_piece(struct line_merger *merger, const struct output_piece *piece)
{
    struct unfinished_line *line = &merger->line;
    struct byte_buffer output = {0};
    bool is_same_writer = process_id_equal(line->writer, piece->writer);
    if (!piece->count) {
        line->is_long = false;
        output_writer_queue(&merger->file, output, piece->agent, 0); /* so that the file exists */
        return;
    }
    char last_byte = piece->bytes[piece->count - 1];
    bool is_redrawn = last_byte != '\n' && memchr(piece->bytes, '\r', piece->count);
    /* The progress bars of several ranks would otherwise scroll the terminal. */
    bool draws_over = merger->is_terminal && line->is_redrawn && is_redrawn &&
                      (line->last_byte == '\r' || piece->bytes[0] == '\r');
    bool continues_line = is_same_writer || draws_over;
    if (line->writer.world && !continues_line)
        byte_buffer_append(&output, "\n", 1);
    append_with_prefix(&output, piece, (char)(continues_line ? line->last_byte : '\n'));
    output_writer_queue(&merger->file, output, piece->agent, piece->credit);
    if (last_byte == '\n')
        *line = (struct unfinished_line){0};
    else
        *line = (struct unfinished_line){.writer = piece->writer,
                                         .last_byte = last_byte,
                                         .is_redrawn = is_redrawn || (is_same_writer && line->is_redrawn),
                                         .is_long = piece->count >= LONG_LINE_BYTES || line->is_long};
}

static bool must_wait(const struct line_merger *merger, const struct output_piece *piece)
{
    return merger->line.is_long && !process_id_equal(merger->line.writer, piece->writer);
}

static size_t size_when_held(const struct output_piece *piece)
{
    return sizeof(struct held_piece) + piece->count + strlen(piece->prefix) + 1;
}

/* The credit goes back at once: the long line's writer may be on the same host, or wait for this one. */
static void hold(struct line_merger *merger, const struct output_piece *piece)
{
    struct held_piece *held = memory_allocate(size_when_held(piece));
    held->piece = *piece;
    held->piece.bytes = memcpy(held->text, piece->bytes, piece->count);
    held->piece.prefix = memcpy(held->text + piece->count, piece->prefix, strlen(piece->prefix) + 1);
    held->piece.credit = 0;
    output_writer_return_credit(piece->agent, piece->credit);
    DL_APPEND(merger->held, held);
    merger->held_bytes += size_when_held(piece);
}

static void release_held(struct line_merger *merger)
{
    for (struct held_piece *held = merger->held, *next; held; held = next) {
        next = held->next;
        if (must_wait(merger, &held->piece))
            continue;
        DL_DELETE(merger->held, held);
        merger->held_bytes -= size_when_held(&held->piece);
        write_piece(merger, &held->piece);
        free(held);
        if (!merger->line.is_long)
            next = merger->held;
    }
}

void line_merger_add(struct line_merger *merger, const struct output_piece *piece)
{
    if (must_wait(merger, piece) && merger->held_bytes + size_when_held(piece) > MAX_HELD_BYTES)
        line_merger_flush(merger);
    if (must_wait(merger, piece)) {
        hold(merger, piece);
        return;
    }
    write_piece(merger, piece);
    if (!merger->line.is_long)
        release_held(merger);
}

void line_merger_flush(struct line_merger *merger)
{
    while (merger->line.is_long) {
        merger->line.is_long = false;
        release_held(merger);
    }
}
