#include "transport/fabric/handshake.h"

#include <sodium.h>
#include <string.h>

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
                     uint32_t admitted_before, struct greeting *greeting, struct welcome *expected)
{
    *greeting =
        (struct greeting){.version = HANDSHAKE_VERSION, .admitted_before = admitted_before, .caller = caller};
    randombytes_buf(&greeting->nonce, sizeof greeting->nonce);
    prove(greeting_purpose, greeting, called, key, greeting->proof);
    prove(welcome_purpose, greeting, called, key, expected->proof);
}

bool handshake_is_welcome(const struct welcome *expected, const void *bytes, size_t length)
{
    return length >= sizeof *expected && sodium_memcmp(expected, bytes, sizeof *expected) == 0;
}

bool handshake_read_refusal(const void *bytes, size_t length, uint32_t *admitted_before)
{
    struct refusal refusal;
    if (length < sizeof refusal)
        return false;
    memcpy(&refusal, bytes, sizeof refusal);
    if (refusal.admitted <= *admitted_before)
        return false;
    *admitted_before = refusal.admitted;
    return true;
}

enum admission handshake_admit(struct doorman *doorman, const void *bytes, size_t length,
                               struct process_id *caller, struct welcome *welcome)
{
    struct greeting greeting;
    if (length < sizeof greeting)
        return ADMISSION_DENIED;
    memcpy(&greeting, bytes, sizeof greeting);
    uint8_t proof[HANDSHAKE_PROOF_BYTES];
    prove(greeting_purpose, &greeting, doorman->self, &doorman->key, proof);
    if (sodium_memcmp(proof, greeting.proof, sizeof proof) != 0 || greeting.version != HANDSHAKE_VERSION)
        return ADMISSION_DENIED;
    if (greeting.admitted_before > doorman->admitted)
        return ADMISSION_DENIED;
    if (doorman->admitted - greeting.admitted_before > HANDSHAKE_NONCES_KEPT)
        return ADMISSION_STALE;
    for (uint32_t i = greeting.admitted_before; i < doorman->admitted; i++)
        if (doorman->nonces[i % HANDSHAKE_NONCES_KEPT] == greeting.nonce)
            return ADMISSION_DENIED;
    doorman->nonces[doorman->admitted++ % HANDSHAKE_NONCES_KEPT] = greeting.nonce;

    *caller = greeting.caller;
    prove(welcome_purpose, &greeting, doorman->self, &doorman->key, welcome->proof);
    return ADMISSION_GRANTED;
}

void handshake_dismiss(struct doorman *doorman)
{
    sodium_memzero(&doorman->key, sizeof doorman->key);
}
