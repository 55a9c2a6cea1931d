#include "transport/fabric/handshake.h"

#include "base/memory.h"

#include <sodium.h>
#include <uthash.h>

struct visitor {
    uint8_t nonce[HANDSHAKE_NONCE_BYTES];
    UT_hash_handle hh;
};

/* The purpose keeps one proof from standing in for the other, or for another use of the world's key. */
static void prove(const char *purpose, const struct greeting *greeting, struct process_id called,
                  const struct world_key *key, uint8_t *proof)
{
    crypto_generichash_state state;
    crypto_generichash_init(&state, key->bytes, sizeof key->bytes, HANDSHAKE_PROOF_BYTES);
    crypto_generichash_update(&state, (const uint8_t *)purpose, strlen(purpose) + 1);
    crypto_generichash_update(&state, (const uint8_t *)greeting, offsetof(struct greeting, proof));
    crypto_generichash_update(&state, (const uint8_t *)&called, sizeof called);
    crypto_generichash_final(&state, proof, HANDSHAKE_PROOF_BYTES);
}

static const char greeting_purpose[] = "exeunt fabric greeting", welcome_purpose[] = "exeunt fabric welcome";

void handshake_greet(struct process_id caller, struct process_id called, const struct world_key *key,
                     struct greeting *greeting, struct welcome *expected)
{
    *greeting = (struct greeting){.version = HANDSHAKE_VERSION, .caller = caller};
    randombytes_buf(greeting->nonce, sizeof greeting->nonce);
    prove(greeting_purpose, greeting, called, key, greeting->proof);
    prove(welcome_purpose, greeting, called, key, expected->proof);
}

bool handshake_is_welcome(const struct welcome *expected, const void *bytes, size_t length)
{
    return length >= sizeof *expected && sodium_memcmp(expected, bytes, sizeof *expected) == 0;
}

bool handshake_admit(struct doorman *doorman, const void *bytes, size_t length, struct process_id *caller,
                     struct welcome *welcome)
{
    struct greeting greeting;
    if (length < sizeof greeting)
        return false;
    memcpy(&greeting, bytes, sizeof greeting);
    uint8_t proof[HANDSHAKE_PROOF_BYTES];
    prove(greeting_purpose, &greeting, doorman->self, &doorman->key, proof);
    if (sodium_memcmp(proof, greeting.proof, sizeof proof) != 0 || greeting.version != HANDSHAKE_VERSION)
        return false;

    struct visitor *visitor;
    HASH_FIND(hh, doorman->visitors, greeting.nonce, sizeof greeting.nonce, visitor);
    if (visitor)
        return false;
    visitor = memory_zeroed(1, sizeof *visitor);
    memcpy(visitor->nonce, greeting.nonce, sizeof visitor->nonce);
    HASH_ADD(hh, doorman->visitors, nonce, sizeof visitor->nonce, visitor);

    *caller = greeting.caller;
    prove(welcome_purpose, &greeting, doorman->self, &doorman->key, welcome->proof);
    return true;
}

void handshake_dismiss(struct doorman *doorman)
{
    struct visitor *visitor = doorman->visitors;
    HASH_CLEAR(hh, doorman->visitors);
    while (visitor) {
        struct visitor *next = visitor->hh.next;
        free(visitor);
        visitor = next;
    }
    sodium_memzero(&doorman->key, sizeof doorman->key);
}
