#include "core/pmi/pmi1_wire.h"

#include "base/clock.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum { LONGEST_POLL_MILLISECONDS = 60000 };

int pmi1_send(int socket, const char *request)
{
    /* In one piece, since Slurm takes whatever one read gives it for a whole line. */
    char line[PMI1_LINE_BYTES];
    int length = snprintf(line, sizeof line, "%s\n", request);
    if (length >= (int)sizeof line)
        return EMSGSIZE;
    for (ssize_t done = 0; done < length;) {
        ssize_t sent = send(socket, line + done, (size_t)(length - done), MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return errno == ECONNRESET ? EPIPE : errno;
        if (sent > 0)
            done += sent;
    }
    return 0;
}

static int wait_until_readable(int socket, int64_t deadline)
{
    int64_t left = deadline - clock_now();
    if (left <= 0)
        return ETIMEDOUT;
    int64_t milliseconds = left / MILLISECOND + 1;
    if (milliseconds > LONGEST_POLL_MILLISECONDS)
        milliseconds = LONGEST_POLL_MILLISECONDS;
    if (poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, (int)milliseconds) < 0 && errno != EINTR)
        return errno;
    return 0;
}

/* The launcher sends nothing unasked, so no read takes a part of a later line. */
static int receive_line(int socket, int64_t deadline, struct pmi1_line *line)
{
    *line = (struct pmi1_line){0};
    for (size_t used = 0; used < sizeof line->text - 1;) {
        ssize_t bytes = recv(socket, line->text + used, sizeof line->text - 1 - used, MSG_DONTWAIT);
        if (bytes == 0 || (bytes < 0 && errno == ECONNRESET))
            return EPIPE;
        if (bytes < 0) {
            int error = errno == EAGAIN || errno == EINTR ? wait_until_readable(socket, deadline) : errno;
            if (error)
                return error;
            continue;
        }
        used += (size_t)bytes;
        char *end = strchr(line->text, '\n');
        if (end) {
            *end = '\0';
            return 0;
        }
    }
    return EPROTO;
}

int pmi1_call(int socket, const char *request, const char *command, int64_t deadline,
              struct pmi1_line *answer)
{
    int error = pmi1_send(socket, request);
    if (!error)
        error = receive_line(socket, deadline, answer);
    if (error)
        return error;
    size_t length = 0;
    const char *found = pmi1_find(answer, "cmd", &length);
    bool is_expected = found && length == strlen(command) && strncmp(found, command, length) == 0;
    return is_expected && pmi1_number(answer, "rc", 0) == 0 ? 0 : EPROTO;
}

const char *pmi1_find(const struct pmi1_line *line, const char *key, size_t *length)
{
    size_t key_length = strlen(key);
    for (const char *word = line->text; *word; word += strspn(word, " ")) {
        size_t word_length = strcspn(word, " ");
        if (strncmp(word, key, key_length) == 0 && word[key_length] == '=') {
            *length = word_length - key_length - 1;
            return word + key_length + 1;
        }
        word += word_length;
    }
    return NULL;
}

long pmi1_number(const struct pmi1_line *line, const char *key, long otherwise)
{
    size_t length;
    const char *value = pmi1_find(line, key, &length);
    return value ? strtol(value, NULL, 10) : otherwise;
}
