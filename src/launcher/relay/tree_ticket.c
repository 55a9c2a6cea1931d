#include "launcher/relay/tree_ticket.h"

#include "launcher/common/token_listener.h"

#include <string.h>

_Static_assert(sizeof(struct tree_hello) == TOKEN_LISTENER_TOKEN_BYTES, "a hello is read as a token");

enum purpose { FOR_SIGNATURE, FOR_UPWARD_KEY, FOR_DOWNWARD_KEY };

static void derive(uint8_t *result, size_t bytes, enum purpose purpose, const struct tree_hello *hello,
                   const uint8_t *secret)
{
    uint8_t text[1 + offsetof(struct tree_hello, signature)] = {(uint8_t)purpose};
    memcpy(text + 1, hello, sizeof text - 1);
    crypto_generichash(result, bytes, text, sizeof text, secret, crypto_generichash_KEYBYTES);
}

void tree_ticket_sign(struct tree_ticket *ticket, const uint8_t secret[crypto_generichash_KEYBYTES])
{
    struct tree_hello *hello = &ticket->hello;
    derive(hello->signature, sizeof hello->signature, FOR_SIGNATURE, hello, secret);
    derive(ticket->keys.sending, sizeof ticket->keys.sending, FOR_UPWARD_KEY, hello, secret);
    derive(ticket->keys.receiving, sizeof ticket->keys.receiving, FOR_DOWNWARD_KEY, hello, secret);
}

bool tree_ticket_check(const struct tree_hello *hello, const uint8_t secret[crypto_generichash_KEYBYTES],
                       struct message_stream_keys *keys)
{
    struct tree_ticket genuine = {.hello = *hello};
    tree_ticket_sign(&genuine, secret);
    if (sodium_memcmp(genuine.hello.signature, hello->signature, sizeof hello->signature) != 0)
        return false;
    memcpy(keys->sending, genuine.keys.receiving, sizeof keys->sending);
    memcpy(keys->receiving, genuine.keys.sending, sizeof keys->receiving);
    return true;
}
